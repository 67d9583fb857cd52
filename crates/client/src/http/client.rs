use std::{sync::Arc, time::Instant};

use abx_wire::{Codec, envelope};
use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use http::{HeaderMap, HeaderValue, Method, header::CONTENT_TYPE};
use url::Url;

use super::{
    Dialect, EnvdCall, Frames, Http, Payload, PlatformCall, Reply, Rpc, Target, content_type, envd_status_error,
    frames, keepalive_interval, multipart,
    retry::{Repeat, Retry},
    secrets::Secrets,
    status::{is_only_an_error, status_error},
    with_query,
};
use crate::{
    Error, Host, Kind, Result, Seconds,
    auth::{Auth, SANDBOX_ID, header_value},
    config::{TransportConfig, base_url},
    limits::{MAX_BUFFERED_BYTES, MAX_ERROR_BODY_BYTES},
    transport::{Body, Fault, Network, Replay, Request, Response, Transport},
};

const PLATFORM: &str = "Platform API";
const ENVD: &str = "sandbox envd";

/// What an attempt must bring to count as made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wants {
    AnyReply,
    /// A status in 2xx.
    Success,
    /// That, and the body if it fits in memory.
    WholeSuccess,
}

#[derive(Clone)]
pub struct HttpClient {
    api_url: String,
    timeout: Seconds,
    auth: Arc<dyn Auth>,
    transport: Arc<dyn Transport>,
    dialect: Dialect,
    retry: Retry,
}

impl HttpClient {
    pub fn new(config: &TransportConfig, auth: Arc<dyn Auth>, host: &Host) -> Self {
        Self::over((host.intercept)(Arc::new(Network::internet(config, host))), config, auth)
    }

    pub fn over(transport: Arc<dyn Transport>, config: &TransportConfig, auth: Arc<dyn Auth>) -> Self {
        let (api_url, timeout) = (config.api_url.clone(), config.http_timeout.seconds());
        Self { api_url, timeout, auth, transport, dialect: Dialect::Generation1, retry: Retry::default() }
    }

    pub fn retrying(self, config: &TransportConfig) -> Self {
        Self { retry: Retry::of(config), ..self }
    }

    /// A client on the same connections, for an envd that speaks `dialect`.
    pub fn speaking(&self, dialect: Dialect) -> Self {
        Self { dialect, ..self.clone() }
    }

    /// A request with `auth`'s headers, which the caller's own override.
    async fn request(
        &self,
        base: &str,
        auth: &dyn Auth,
        content_type: Option<&str>,
        call: EnvdCall,
    ) -> Result<Request> {
        let url = Url::parse(&with_query(base, &call.path, &call.params))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Kind::Value.error(format!("The URL for {} is not an http(s) URL", call.path)))?;
        let mut headers = auth.headers().await?;
        if let Some(content_type) = content_type {
            headers.insert(CONTENT_TYPE, header_value("Content-Type", content_type)?);
        }
        headers.extend(call.headers);
        let timeout = call.timeout.unwrap_or(self.timeout);
        Ok(Request { method: call.method, url, headers, body: call.content, timeout, streaming: false })
    }

    async fn rpc_request(&self, target: &Target, rpc: Rpc, content_type: &str, body: Bytes) -> Result<Request> {
        let Rpc { path, headers, timeout, .. } = rpc;
        let content = Body::Whole(body);
        let call = EnvdCall { method: Method::POST, path, headers, content, timeout, ..EnvdCall::default() };
        self.request(&target.url, &*target.token, Some(content_type), call).await
    }

    /// Sends `request` as often as the policy allows.
    async fn exchange(&self, mut request: Request, repeat: Repeat, wants: Wants) -> Result<(Response, Secrets)> {
        let secrets = Secrets::of(&request.headers);
        let mut attempts = self.retry.begin(repeat);
        let replay = attempts.any_left().then(|| Replay::of(&mut request)).flatten();
        loop {
            let error = match self.attempt(request, wants, &secrets).await {
                Ok(response) => return Ok((response, secrets)),
                Err(error) if attempts.is_done_despite(&error) => {
                    return Ok((Response { status: 204, headers: HeaderMap::new(), body: Body::default() }, secrets));
                }
                Err(error) => error,
            };
            let Some((replay, delay)) = replay.as_ref().zip(attempts.after(&error)) else { return Err(error) };
            request = replay.request();
            log::info!("Retrying {} {} in {delay:.2?}: {error}", request.method, request.url.path());
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(&self, request: Request, wants: Wants, secrets: &Secrets) -> Result<Response> {
        let (method, url, began) = (request.method.clone(), request.url.clone(), Instant::now());
        let sandbox = log::log_enabled!(log::Level::Debug).then(|| request.headers.get(SANDBOX_ID).cloned()).flatten();
        let sent = self.transport.send(request).await;
        // No query: it can hold a signature.
        let (path, host) =
            (url.path(), sandbox.as_ref().and_then(|id| id.to_str().ok()).or(url.host_str()).unwrap_or_default());
        match &sent {
            Ok(response) => log::debug!("{method} {path} -> {} in {:.2?} at {host}", response.status, began.elapsed()),
            Err(error) => log::debug!("{method} {path} failed in {:.2?} at {host}: {error}", began.elapsed()),
        }
        let Response { status, headers, mut body } = sent?;
        if wants != Wants::AnyReply && !(200..300).contains(&status) {
            let body = secrets.scrub(body.prefix(MAX_ERROR_BODY_BYTES).await);
            return Err(status_error(url.path(), Reply { method, url: url.to_string(), status, headers, body }));
        }
        if wants == Wants::WholeSuccess {
            body = body.buffered(MAX_BUFFERED_BYTES).await?;
        }
        Ok(Response { status, headers, body })
    }
}

#[async_trait]
impl Http for HttpClient {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn timeout(&self) -> Seconds {
        self.timeout
    }

    fn retry(&self) -> Retry {
        self.retry
    }

    async fn platform_request(&self, call: PlatformCall) -> Result<Reply> {
        let PlatformCall { method, path, json, params, headers, timeout, repeat } = call;
        let content_type = json.as_ref().map(|_| Codec::Json.unary_type());
        let content = json.map(|json| Body::Whole(json.to_string().into())).unwrap_or_default();
        let call = EnvdCall { method, path: path.clone(), params, headers, content, timeout, ..EnvdCall::default() };
        let request = self.request(base_url("api_url", &self.api_url)?, &*self.auth, content_type, call).await?;
        let (method, url) = (request.method.clone(), request.url.to_string());
        match self.exchange(request, repeat, Wants::WholeSuccess).await.map_err(unreachable(PLATFORM)) {
            Ok((Response { status, headers, body }, secrets)) => {
                Ok(Reply { method, url, status, headers, body: answer(&path, body, &secrets).await? })
            }
            Err(error) if error.status() != Some(401) => Err(error),
            Err(_) if self.auth.is_ak_sk() => Err(Kind::InvalidCredentials
                .error(format!("The Platform API rejected the AK/SK credentials (HTTP 401) for {path}."))),
            Err(_) => {
                let why = "it is invalid, revoked or for another region";
                let error = Kind::InvalidApiKey
                    .error(format!("The Platform API rejected the API key (HTTP 401) for {path}: {why}."));
                Err(self.auth.advice().into_iter().fold(error, Error::suggest))
            }
        }
    }

    async fn envd_request(&self, target: &Target, rpc: Rpc) -> Result<Payload> {
        let (path, body) = (rpc.path.clone(), rpc.payload.bytes.clone());
        let sent_as = match self.dialect {
            Dialect::Generation1 => Codec::Json.stream_type(),
            _ => rpc.payload.codec.unary_type(),
        };
        let repeat = rpc.repeat;
        let request = self.rpc_request(target, rpc, sent_as, body).await?;
        let (response, secrets) =
            self.exchange(request, repeat, Wants::WholeSuccess).await.map_err(unreachable(ENVD))?;
        let codec = Codec::of_unary(content_type(&response.headers)).unwrap_or(Codec::Json);
        Ok(Payload { codec, bytes: answer(&path, response.body, &secrets).await? })
    }

    async fn envd_stream(&self, target: &Target, mut rpc: Rpc) -> Result<Frames> {
        let (path, codec, mut body) = (rpc.path.clone(), rpc.payload.codec, rpc.payload.bytes.clone());
        if self.dialect != Dialect::Generation1 {
            let mut frame = BytesMut::new();
            envelope::put_payload(&mut frame, &body);
            body = frame.freeze();
            let own = std::mem::replace(&mut rpc.headers, connect_headers(self.dialect, self.timeout));
            rpc.headers.extend(own);
        }
        let repeat = rpc.repeat;
        let request = Request { streaming: true, ..self.rpc_request(target, rpc, codec.stream_type(), body).await? };
        let peer = "sandbox envd for streaming";
        let (response, secrets) =
            self.exchange(request, repeat, Wants::Success).await.map_err(|error| match error.fault() {
                Some(Fault::ConnectError | Fault::ConnectTimeout) => cannot_connect(peer, error),
                _ => envd_status_error(error, &path),
            })?;
        let codec = Codec::of_stream(content_type(&response.headers)).unwrap_or(Codec::Json);
        Ok(Frames { codec, batches: frames::read(response.body, path, secrets) })
    }

    async fn envd_http_request(&self, target: &Target, mut call: EnvdCall) -> Result<Response> {
        let mut content_type = None;
        if !call.files.is_empty() {
            let (multipart, body) = multipart::encode(std::mem::take(&mut call.files));
            (content_type, call.content) = (Some(multipart), body);
        }
        let (repeat, wants) = match call {
            EnvdCall { any_status: true, .. } => (Repeat::Harmful, Wants::AnyReply),
            EnvdCall { read_whole: true, .. } => (Repeat::Harmless, Wants::WholeSuccess),
            _ => (Repeat::Harmless, Wants::Success),
        };
        // The caller paces a download and a streamed upload, so neither may hold up other calls.
        let streaming = call.any_status || call.method == Method::GET || call.content.length().is_none();
        let request = self.request(&target.url, &*target.token, content_type.as_deref(), call).await?;
        let request = Request { streaming, ..request };
        Ok(self.exchange(request, repeat, wants).await.map_err(unreachable(ENVD))?.0)
    }

    async fn close(&self) -> Result<()> {
        self.transport.close();
        Ok(())
    }
}

fn connect_headers(dialect: Dialect, timeout: Seconds) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("connect-protocol-version", 1.into());
    match dialect {
        Dialect::Standard => headers.insert("keepalive-ping-interval", keepalive_interval(timeout).into()),
        _ => headers.insert("connect-content-encoding", HeaderValue::from_static("identity")),
    };
    headers
}

fn unreachable(peer: &str) -> impl Fn(Error) -> Error {
    move |error| if error.fault() == Some(Fault::ConnectError) { cannot_connect(peer, error) } else { error }
}

fn cannot_connect(peer: &str, error: Error) -> Error {
    Kind::Connection.error(format!("Failed to connect to {peer}: {error}")).caused_by(error)
}

pub(super) async fn whole(path: &str, body: Body) -> Result<Bytes> {
    let too_large = || Error::malformed(path, format!("it is over the limit of {} MiB", MAX_BUFFERED_BYTES >> 20));
    body.collect(MAX_BUFFERED_BYTES).await?.ok_or_else(too_large)
}

/// The body of a success, which a protocol may yet report as an error.
async fn answer(path: &str, body: Body, secrets: &Secrets) -> Result<Bytes> {
    let bytes = whole(path, body).await?;
    Ok(if is_only_an_error(&bytes) { secrets.scrub(bytes) } else { bytes })
}
