//! Reaching a server that runs inside a sandbox.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderName, Method};

use super::{Command, Commands, Process, RunOptions};
use crate::{
    Error, Kind, Result, Seconds,
    auth::{SANDBOX_ID, SANDBOX_PORT, header_value},
    http::{EnvdCall, Http, Target, content_type, json_object},
    protocol::{Behaviour, SandboxProtocol},
    transport::{Body, Response},
};

const PORT_TIMEOUT: Seconds = Seconds(60.0);

/// As Node's own `fetch` allows.
const FETCH_TIMEOUT: Seconds = Seconds(300.0);

/// Looks in the kernel's table, so it needs no client inside, sends the server nothing, and suits any protocol.
/// It gives up after `$2` looks, so that it ends even if its caller has died.
const AWAIT_LISTENER: &str = r#"command -v grep >/dev/null || exit 127; left=$2
until grep -qsE "^ *[0-9]+: [0-9A-F]+:$1 [0-9A-F]+:0000 0A" /proc/net/tcp /proc/net/tcp6
do [ $((left -= 1)) -gt 0 ] && sleep 0.02 || exit 1; done"#;
const LOOKS_PER_SECOND: u64 = 50;

pub fn port(number: f64) -> Result<u16> {
    let valid = number.fract() == 0.0 && (1.0..=65535.0).contains(&number);
    valid
        .then_some(number as u16)
        .ok_or_else(|| Kind::Value.error(format!("port must be from 1 to 65535, got {number}")))
}

/// Where a sandbox's ports are.
#[derive(Clone)]
pub struct Address {
    sandbox_id: String,
    /// Unset for a sandbox that has no public names.
    domain: Option<String>,
    secure: bool,
    /// The header that a request must carry, and its token.
    pub access: Option<(&'static str, String)>,
    /// One URL for all ports, which routes by header.
    pub gateway: Option<String>,
}

impl Address {
    pub fn new(sandbox_id: String, domain: String, secure: bool, access_token: Option<String>) -> Self {
        let access = access_token.filter(|token| secure && !token.is_empty()).map(|token| ("X-Access-Token", token));
        Self { sandbox_id, domain: Some(domain), secure, access, gateway: None }
    }

    pub fn behind(gateway: &str, sandbox_id: String) -> Self {
        Self { sandbox_id, domain: None, secure: false, access: None, gateway: Some(gateway.into()) }
    }

    pub fn host(&self, port: u16) -> Result<String> {
        let nameless = || Error::unsupported("host names", "a local sandbox has none; use await network.expose(port)");
        Ok(format!("{port}-{}.{}", self.sandbox_id, self.domain.as_ref().ok_or_else(nameless)?))
    }

    pub fn url(&self, port: u16) -> Result<String> {
        Ok(format!("{}://{}", if self.secure { "https" } else { "http" }, self.host(port)?))
    }

    fn target(&self, port: u16) -> Result<Target> {
        let mut headers = HeaderMap::new();
        if let Some((name, token)) = &self.access {
            headers.insert(
                HeaderName::try_from(*name).map_err(Error::internal)?,
                header_value("The access token", token)?,
            );
        }
        if self.gateway.is_some() {
            headers.insert(SANDBOX_ID, header_value("The sandbox id", &self.sandbox_id)?);
            headers.insert(SANDBOX_PORT, port.into());
        }
        Ok(Target { url: self.gateway.clone().map_or_else(|| self.url(port), Ok)?, token: Arc::new(headers) })
    }
}

#[derive(Default)]
pub struct Fetch {
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Body,
}

#[derive(Clone)]
pub struct Network {
    pub address: Address,
    pub(super) http: Arc<dyn Http>,
    pub(super) commands: Commands,
    pub(super) lifecycle: Arc<dyn SandboxProtocol>,
}

impl Network {
    /// A URL that this machine can open.
    pub async fn expose(&self, port: u16) -> Result<String> {
        self.lifecycle.expose(&self.address.sandbox_id, port).await?.map_or_else(|| self.address.url(port), Ok)
    }

    /// The server's reply, of any status. The gateway's own refusals are errors.
    pub async fn fetch(&self, port: u16, request: Fetch) -> Result<Response> {
        let Fetch { method, path, headers, body: content } = request;
        let call = EnvdCall {
            method,
            path,
            headers,
            content,
            timeout: Some(FETCH_TIMEOUT),
            any_status: true,
            ..EnvdCall::default()
        };
        let lost = move |error| Behaviour::Corrected.connection_error(&format!("port {port} of the sandbox"), error);
        let mut response = self.http.envd_http_request(&self.address.target(port)?, call).await.map_err(lost)?;
        if response.status == 502 && content_type(&response.headers).starts_with("application/json") {
            let (length, mut chunks) = (response.body.length(), response.body.into_stream());
            let first = chunks.try_next().await.map_err(lost)?.unwrap_or_default();
            match json_object(&first).as_ref().and_then(|json| json["message"].as_str()) {
                Some("The sandbox was not found") => return Err(Error::sandbox_not_found(&self.address.sandbox_id)),
                Some("The sandbox is running but port is not open") => {
                    return Err(Kind::Connection
                        .error(format!("Nothing listens on port {port} in the sandbox."))
                        .suggest("Start the server, and await network.waitForPort(port)."));
                }
                _ => response.body = Body::Stream { chunks: stream::iter([Ok(first)]).chain(chunks).boxed(), length },
            }
        }
        if !(200..600).contains(&response.status) {
            return Err(Error::malformed(
                &format!("port {port}"),
                format!("{} is not an HTTP status", response.status),
            ));
        }
        Ok(Response { body: response.body.map_err(lost), ..response })
    }

    /// Resolves once something listens on `port`. Fails early if `server` exits first.
    pub async fn wait_for_port(&self, port: u16, timeout: Option<Seconds>, server: Option<&Process>) -> Result<()> {
        let timeout = timeout.unwrap_or(PORT_TIMEOUT);
        let looks = (timeout.duration().as_secs() + 2) * LOOKS_PER_SECOND;
        let probe = Command::script(AWAIT_LISTENER, [&*format!("{port:04X}"), &looks.to_string()]);
        let listening = self.commands.run(probe, RunOptions { deadline: Some(timeout), ..RunOptions::default() });
        let server_ended = async {
            let Some(server) = server else { return std::future::pending().await };
            server.wait().await
        };
        let probe = tokio::select! {
            probe = listening => probe,
            ended = server_ended => {
                let super::Finished { exit, output, .. } = ended?;
                let said = [&output.stderr, &output.stdout].into_iter().map(|bytes| bytes.trim_ascii()).find(|b| !b.is_empty());
                let said = said.map(|bytes| format!(": {}", String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(500)..])));
                let message = format!("The process exited with {} before port {port} opened{}", exit.code(), said.unwrap_or_default());
                return Err(Kind::Process { exit_code: exit.code() }.error(message).with_output(Arc::new(output)));
            }
        };
        match probe {
            Ok(probe) if probe.exit.code() == 0 => Ok(()),
            Ok(probe) if probe.exit.code() == 127 => {
                Err(Error::unsupported("waitForPort", "the sandbox has no grep program"))
            }
            Ok(probe) => {
                Err(Kind::Execution.error(format!("The check of port {port} was ended (exit {}).", probe.exit.code())))
            }
            Err(error) if matches!(error.kind, Kind::CommandTimeout) => {
                Err(Kind::CommandTimeout.error(format!("Nothing listened on port {port} within {timeout}.")))
            }
            Err(error) => Err(error),
        }
    }
}
