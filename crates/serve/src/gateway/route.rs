//! Which sandbox and port a request names.

use abx_wire::ENVD_PORT;

use crate::{
    failure::{Failure, Result},
    message::{self, Request},
    sandbox::Sandbox,
};

pub const ID_HEADER: &str = "e2b-sandbox-id";
pub const PORT_HEADER: &str = "e2b-sandbox-port";

pub struct Route {
    /// `None` for a signed URL, which names no sandbox.
    pub id: Option<String>,
    pub port: u16,
    /// The secret part of the host name, if it was routed by that.
    pub label: Option<String>,
}

/// What the SDKs put after `<port>-<id>.` to make a host.
pub fn domain(sandbox: &Sandbox, server_port: u16) -> String {
    format!("{}.localhost:{server_port}", sandbox.tokens.label.reveal())
}

impl Route {
    pub fn from_host(host: &str) -> Option<Self> {
        let (target, label) = host.strip_suffix(".localhost")?.split_once('.')?;
        let (port, id) = target.split_once('-')?;
        Some(Self { id: Some(id.into()), port: port.parse().ok()?, label: Some(label.into()) })
    }

    /// `None` if the request is not for a sandbox.
    pub fn from_request(request: &Request) -> Result<Option<Self>> {
        let header = |name| message::header(request.headers(), name);
        match (header(ID_HEADER), header(PORT_HEADER).map(str::parse)) {
            (Some(id), Some(Ok(port))) => Ok(Some(Self { id: Some(id.into()), port, label: None })),
            (None, None) => {
                Ok((request.uri().path() == "/files").then_some(Self { id: None, port: ENVD_PORT, label: None }))
            }
            _ => Err(Failure::invalid("E2b-Sandbox-Id and E2b-Sandbox-Port go together, and the port is a number")),
        }
    }

    /// Whether it is for the user's own server in a sandbox, by the URL that is meant for a browser.
    pub fn is_preview(&self) -> bool {
        self.label.is_some() && self.port != ENVD_PORT
    }
}
