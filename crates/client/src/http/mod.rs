//! The four kinds of request that the protocols make, with credentials and framing added.

mod client;
mod frames;
mod json;
mod multipart;
mod retry;
mod secrets;
mod status;
mod urls;

use std::sync::Arc;

use abx_wire::{Codec, envelope::Frame};
use async_trait::async_trait;
use bytes::Bytes;
pub use client::HttpClient;
pub use frames::objects_in;
use http::{HeaderMap, Method, header::CONTENT_TYPE};
pub use json::json_object;
pub(crate) use json::{is_too_dense, not_json};
pub use multipart::Part;
pub use retry::{Repeat, Retry, retry_after};
use serde_json::Value;
pub use status::rpc_error;
pub(crate) use status::{envd_status_error, refuse_disguised_error};
pub(crate) use urls::{segment, with_query};

use crate::{
    Batches, Result, Seconds,
    auth::Auth,
    transport::{Body, Response},
};

#[async_trait]
pub trait Http: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// The limit on each stall, for a call that sets none.
    fn timeout(&self) -> Seconds;

    /// How often a failure may be followed by another try. A cut stream's reconnections count too.
    fn retry(&self) -> Retry {
        Retry::default()
    }

    /// Fails with [`crate::Kind::HttpStatus`] outside 2xx, as the two envd requests do.
    async fn platform_request(&self, call: PlatformCall) -> Result<Reply>;

    async fn envd_request(&self, target: &Target, rpc: Rpc) -> Result<Payload>;

    /// Fails with [`crate::Kind::EnvdRpc`] outside 2xx.
    async fn envd_stream(&self, target: &Target, rpc: Rpc) -> Result<Frames>;

    async fn envd_http_request(&self, target: &Target, call: EnvdCall) -> Result<Response>;

    /// The same, read whole.
    async fn envd_http_reply(&self, target: &Target, call: EnvdCall) -> Result<Reply> {
        let (method, path, url) =
            (call.method.clone(), call.path.clone(), with_query(&target.url, &call.path, &call.params));
        let Response { status, headers, body } = self.envd_http_request(target, call).await?;
        Ok(Reply { method, url, status, headers, body: client::whole(&path, body).await? })
    }

    async fn close(&self) -> Result<()>;
}

/// How an envd wants its RPCs. Its version alone does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Alibaba's before 0.6: bare JSON, labelled as a stream.
    Generation1,
    /// Alibaba's from 0.6: Connect, known to take only JSON.
    Generation2,
    /// E2B's and our own: Connect, in JSON or protobuf.
    Standard,
}

impl Dialect {
    /// For calls that are frequent or can be large.
    pub fn fastest_codec(self) -> Codec {
        if self == Self::Standard { Codec::Proto } else { Codec::Json }
    }
}

/// One sandbox's envd.
pub struct Target {
    pub url: String,
    pub token: Arc<dyn Auth>,
}

/// Values are strings, numbers or booleans.
pub type Query = Vec<(String, Value)>;

#[derive(Default)]
pub struct PlatformCall {
    pub method: Method,
    pub path: String,
    pub json: Option<Value>,
    pub params: Query,
    pub headers: HeaderMap,
    pub timeout: Option<Seconds>,
    pub repeat: Repeat,
}

impl PlatformCall {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        let repeat = if method.is_idempotent() { Repeat::Harmless } else { Repeat::Harmful };
        Self { method, path: path.into(), repeat, ..Self::default() }
    }

    pub fn json(self, json: Value) -> Self {
        Self { json: Some(json), ..self }
    }
}

pub struct Rpc {
    pub path: String,
    pub payload: Payload,
    pub headers: HeaderMap,
    pub timeout: Option<Seconds>,
    pub repeat: Repeat,
}

impl Rpc {
    pub fn new(path: impl Into<String>, payload: Payload) -> Self {
        Self { path: path.into(), payload, headers: HeaderMap::new(), timeout: None, repeat: Repeat::Harmful }
    }

    pub fn harmless(self) -> Self {
        Self { repeat: Repeat::Harmless, ..self }
    }
}

/// One encoded message.
pub struct Payload {
    pub codec: Codec,
    pub bytes: Bytes,
}

impl Payload {
    pub fn json(value: &Value) -> Self {
        Self { codec: Codec::Json, bytes: value.to_string().into() }
    }

    pub fn encode(codec: Codec, message: &impl abx_wire::Message) -> Self {
        Self { codec, bytes: codec.encode(message) }
    }

    /// The JSON object that it holds. An empty body is an empty object.
    pub fn object(&self, source: &str) -> Result<Value> {
        if self.bytes.trim_ascii().is_empty() {
            return Ok(Value::Object(Default::default()));
        }
        json_object(&self.bytes).ok_or_else(|| not_json(source, "a JSON object", &self.bytes))
    }
}

pub struct Frames {
    pub codec: Codec,
    pub batches: Batches<Frame>,
}

#[derive(Default)]
pub struct EnvdCall {
    pub method: Method,
    pub path: String,
    pub params: Query,
    pub headers: HeaderMap,
    pub content: Body,
    /// Sent as multipart, in place of `content`.
    pub files: Vec<Part>,
    pub timeout: Option<Seconds>,
    /// It is for the user's own server, so a reply of any status is handed back, and it is never sent twice.
    pub any_status: bool,
    /// The caller wants all of the body at once, so one that is cut short can be fetched again.
    pub read_whole: bool,
}

/// A response, read whole.
#[derive(Clone)]
pub struct Reply {
    pub method: Method,
    pub url: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl std::fmt::Debug for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HTTP {}", self.status)
    }
}

impl Reply {
    pub fn json(&self) -> Result<Value> {
        json::parse(&self.body).ok_or_else(|| not_json("the Platform API", "JSON", &self.body))
    }
}

/// Seconds between a quiet stream's keepalives: soon enough that no gateway takes it for an idle one.
fn keepalive_interval(timeout: Seconds) -> u32 {
    (timeout.0 / 2.0).clamp(1.0, 50.0) as u32
}

/// How long a stream may bring nothing at all, not even a keepalive, before it is taken for dead.
pub(crate) fn quiet_limit(timeout: Seconds) -> Seconds {
    Seconds(f64::from(keepalive_interval(timeout)) + timeout.0)
}

/// What a gateway's 502 says of a sandbox that has ended.
pub(crate) fn says_sandbox_is_gone(body: &[u8]) -> bool {
    let said = String::from_utf8_lossy(body).to_lowercase();
    said.contains("sandbox was not found") || said.contains("sandbox not found")
}

pub(crate) fn content_type(headers: &HeaderMap) -> &str {
    headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Catches a captive portal or a wrong URL where a success has no body to check.
pub(crate) fn refuse_web_page(source: &str, headers: &HeaderMap, body: &[u8]) -> Result<()> {
    if body.trim_ascii_start().starts_with(b"<") || (!body.is_empty() && content_type(headers).contains("html")) {
        return Err(not_json(source, "JSON", body));
    }
    Ok(())
}
