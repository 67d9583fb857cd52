//! One sandbox's envd, on which the process, filesystem and code protocols are implemented.

use std::{fmt, sync::Arc};

use abx_wire::{Code, envelope::Frame};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::{Behaviour, unwrap_result};
use crate::{
    Error, Kind, Result,
    http::{Dialect, EnvdCall, Http, Payload, Rpc, Target, json_object, refuse_disguised_error, rpc_error},
    model::Metrics,
    transport::Response,
};

pub struct Envd {
    pub http: Arc<dyn Http>,
    pub target: Target,
    pub behaviour: Behaviour,
    pub server: Server,
}

/// What is known of the envd at the other end.
#[derive(Clone, Default)]
pub struct Server {
    pub sandbox_id: Option<String>,
    pub version: Option<Version>,
    /// It picks the user when none is named.
    pub has_default_user: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    pub const RECURSIVE_WATCH: Self = Self(0, 1, 4);
    pub const METRICS: Self = Self(0, 1, 5);
    pub const LIST_DEPTH: Self = Self(0, 1, 6);
    pub const DEFAULT_USER: Self = Self(0, 4, 0);
    pub const CLOSE_STDIN: Self = Self(0, 5, 2);
    pub const RAW_UPLOAD: Self = Self(0, 5, 7);
    pub const ALIBABA_GENERATION_2: Self = Self(0, 6, 0);

    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().trim_start_matches(['v', 'V']).split(['.', '-', '+']).map(|n| n.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl Envd {
    pub(super) fn corrected(&self) -> bool {
        self.behaviour == Behaviour::Corrected
    }

    pub(super) fn is_standard(&self) -> bool {
        self.http.dialect() == Dialect::Standard
    }

    /// An envd of unknown version is taken to be recent.
    pub(super) fn require(&self, needed: Version, capability: &str) -> Result<()> {
        match self.server.version {
            Some(version) if version < needed => {
                Err(Error::unsupported(capability, format!("it needs envd {needed}, and this sandbox has {version}")))
            }
            _ => Ok(()),
        }
    }

    /// Tells a sandbox that is gone, and a lost connection, from a failure of the call itself.
    pub(super) fn refine(&self, error: Error) -> Error {
        let said = match &error.kind {
            Kind::HttpStatus(reply) if reply.status == 502 => &reply.body[..],
            Kind::EnvdRpc(failure) if failure.status_code == 502 => failure.body_text.as_bytes(),
            _ => return self.behaviour.connection_error("sandbox envd", error),
        };
        if !self.corrected() || !crate::http::says_sandbox_is_gone(said) {
            return error;
        }
        match &self.server.sandbox_id {
            Some(id) => Error::sandbox_not_found(id),
            None => Kind::SandboxNotFound.error("The sandbox was not found."),
        }
    }

    pub(super) async fn call(&self, rpc: Rpc) -> Result<Payload> {
        let reply = self.http.envd_request(&self.target, rpc).await.map_err(|error| self.refine(error))?;
        if self.corrected() {
            refuse_disguised_error("sandbox envd", &reply.bytes)?;
        }
        Ok(reply)
    }

    pub(super) async fn call_json(&self, rpc: Rpc) -> Result<Value> {
        let path = rpc.path.clone();
        Ok(unwrap_result(self.call(rpc).await?.object(&path)?))
    }

    pub(super) async fn get(&self, path: &str) -> Result<Response> {
        let call = EnvdCall { path: path.into(), ..EnvdCall::default() };
        self.http.envd_http_request(&self.target, call).await.map_err(|error| self.refine(error))
    }

    /// A stream's message, or `None` for a trailer that reports no error.
    pub(super) fn message_of(&self, rpc_path: &str, frame: Frame) -> Result<Option<Bytes>> {
        let trailer = match frame {
            Frame::Message(bytes) => return Ok(Some(bytes)),
            Frame::Trailer(bytes) => bytes,
        };
        let Some(json) = json_object(&trailer).filter(|json| !json["error"].is_null()) else { return Ok(None) };
        // An error in a shape that is not Connect's is still an error.
        let code = Code::deserialize(&json["error"]["code"]).unwrap_or_default();
        let error = rpc_error(rpc_path, code.http_status(), &trailer);
        if self.corrected() {
            return Err(error);
        }
        log::warn!("{error}");
        Ok(None)
    }

    pub async fn metrics(&self) -> Result<Metrics> {
        const PATH: &str = "/metrics";
        self.require(Version::METRICS, "metrics")?;
        let response = self.get(PATH).await.map_err(|error| match error.status() {
            Some(404 | 501) => Error::unsupported("metrics", "this sandbox's envd does not report them"),
            _ => crate::http::envd_status_error(error, PATH),
        })?;
        let body = response.body.prefix(crate::limits::MAX_ERROR_BODY_BYTES).await;
        let json = serde_json::from_slice(&body).map_err(|_| crate::http::not_json(PATH, "JSON", &body))?;
        Metrics::from_json(&json)
    }
}
