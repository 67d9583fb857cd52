//! JSON calls to one provider, over the client's transport.

use std::{sync::Arc, time::Duration};

use abx_client::{
    Host, Kind, Result, Seconds,
    auth::{API_KEY, bearer_key, header_value},
    config::TransportConfig,
    http::retry_after,
    limits::{MAX_BUFFERED_BYTES, MAX_ERROR_BODY_BYTES},
    transport::{Body, Network, Request, Response, Transport},
};
use http::{HeaderMap, HeaderValue, Method, header};
use serde_json::{Value, json};
use url::Url;

use crate::Provider;

/// Before each retry of a 429 or a 5xx, unless the server names its own time.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(100)];
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A model sends nothing while it thinks.
const PATIENCE_SECONDS: f64 = 300.0;
const SHOWN_CHARACTERS: usize = 300;

pub struct Service {
    root: Url,
    key: Option<String>,
    headers: HeaderMap,
    transport: Arc<dyn Transport>,
}

impl Service {
    pub fn new(provider: Provider, root: Url, key: Option<String>, host: &Host) -> Result<Self> {
        let mut headers = match (&key, provider) {
            (Some(key), Provider::Anthropic) => HeaderMap::from_iter([(API_KEY, header_value("apiKey", key)?)]),
            (Some(key), _) => bearer_key(key)?,
            (None, _) => HeaderMap::new(),
        };
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if provider == Provider::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let transport = Arc::new(Network::internet(&TransportConfig::from_json(&json!({}))?, host));
        Ok(Self { root, key, headers, transport })
    }

    /// The body of the reply. `path` follows `/v1/`.
    pub async fn post(&self, path: &str, body: &Value) -> Result<Vec<u8>> {
        let url = self.root.join(path).map_err(abx_client::Error::internal)?;
        let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let failed = |problem: String| Kind::Network.error(format!("POST {place}: {problem}"));
        let mut pauses = PAUSES.into_iter();
        loop {
            let request = Request {
                method: Method::POST,
                url: url.clone(),
                headers: self.headers.clone(),
                body: Body::Whole(body.to_string().into()),
                timeout: Seconds::positive("timeout", PATIENCE_SECONDS)?,
                streaming: false,
            };
            let sent = self.transport.send(request).await.map_err(|error| failed(error.to_string()));
            let Response { status, headers, body } = sent?;
            if (200..300).contains(&status) {
                let body = body.collect(MAX_BUFFERED_BYTES).await.map_err(|error| failed(error.to_string()))?;
                return body.map(Vec::from).ok_or_else(|| failed("the reply is too large".into()));
            }
            let complaint = self.complaint(&body.prefix(MAX_ERROR_BODY_BYTES).await);
            let pause = pauses.next().map(|pause| retry_after(&headers).unwrap_or(pause));
            match pause.filter(|&pause| (status == 429 || status >= 500) && pause <= LONGEST_PAUSE) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(failed(format!("HTTP {status} {complaint}").trim_end().into())),
            }
        }
    }

    /// What a reply says went wrong. It ends up in result files, and some servers echo the key that they refuse.
    pub fn complaint(&self, body: &[u8]) -> String {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = String::from_utf8_lossy(body);
        let said = json["error"]["message"].as_str().unwrap_or(text.trim());
        let said = self.key.as_ref().map_or_else(|| said.into(), |key| said.replace(key, "[redacted]"));
        said.chars().take(SHOWN_CHARACTERS).collect()
    }
}
