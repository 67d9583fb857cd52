//! One HTTP exchange, with no opinion on its meaning. This is the seam that tests replace.

mod body;
mod connector;
mod network;
mod replay;
mod tls;
mod upload;

use async_trait::async_trait;
pub use body::{Body, ByteStream, OnProgress};
pub use connector::UnixSocket;
use http::{HeaderMap, HeaderValue, Method};
pub use network::Network;
pub use replay::Replay;
use url::Url;

use crate::{Error, Kind, Result, Seconds};

const AGENT: HeaderValue = HeaderValue::from_static(concat!("abx-native/", env!("CARGO_PKG_VERSION")));

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: Request) -> Result<Response>;

    /// Lets go of idle connections. A later request connects again.
    fn close(&self);
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
    /// Limits each stall (connecting, writing, reading), not the total.
    pub timeout: Seconds,
    /// The reply may go on for long, so it gets a connection to itself.
    pub streaming: bool,
}

impl Request {
    fn with_body(&self, body: Body) -> Self {
        Self { method: self.method.clone(), url: self.url.clone(), headers: self.headers.clone(), body, ..*self }
    }
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Body,
}

/// How an exchange failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Fault {
    ConnectTimeout,
    ReadTimeout,
    WriteTimeout,
    PoolTimeout,
    /// A timeout that names no phase.
    TimeoutException,
    ConnectError,
    ReadError,
    WriteError,
    RemoteProtocolError,
}

impl Fault {
    pub fn error(self, message: impl Into<String>) -> Error {
        Kind::Transport(self).error(message)
    }

    pub fn is_timeout(self) -> bool {
        use Fault::*;
        matches!(self, ConnectTimeout | ReadTimeout | WriteTimeout | PoolTimeout | TimeoutException)
    }

    fn after(self, timeout: Seconds) -> Error {
        self.error(match self {
            Self::ConnectTimeout => format!("no connection within {timeout}"),
            Self::WriteTimeout => format!("the server took no data for {timeout}"),
            _ => format!("the server sent nothing for {timeout}"),
        })
    }
}
