//! The named commands that a `SandboxServer` inside the sandbox offers over HTTP.

use std::time::Instant;

use http::{HeaderMap, HeaderValue, Method, header::CONTENT_TYPE};
use serde_json::{Map, Value};

use super::{Fetch, Network};
use crate::{
    Kind, Result,
    http::{json_object, segment},
    limits::MAX_BUFFERED_BYTES,
    model::CommandResult,
    transport::Body,
};

pub const DEFAULT_SERVER_PORT: u16 = 9000;

impl Network {
    async fn ask_server(&self, port: u16, request: Fetch) -> Result<(u16, Value)> {
        let unreachable = |why: &dyn std::fmt::Display| {
            Kind::Connection
                .error(format!("No SandboxServer reachable on port {port} of the sandbox: {why}"))
                .suggest("Check that the template starts a SandboxServer, and that server_port is its port.")
        };
        let exchange = async {
            let response = self.fetch(port, request).await?;
            Ok::<_, crate::Error>((response.status, response.body.collect(MAX_BUFFERED_BYTES).await?))
        };
        let (status, body) = exchange.await.map_err(|error| match error.kind {
            Kind::Connection | Kind::Transport(_) => unreachable(&error).caused_by(error),
            _ => error,
        })?;
        let json = body.as_deref().and_then(json_object);
        Ok((status, json.ok_or_else(|| unreachable(&format_args!("its reply (HTTP {status}) is not JSON")))?))
    }

    pub async fn list_commands(&self, port: u16) -> Result<Vec<Value>> {
        let (status, mut reply) = self.ask_server(port, Fetch { path: "/commands".into(), ..Fetch::default() }).await?;
        if !(200..300).contains(&status) {
            return Err(Kind::Connection
                .error(format!("No SandboxServer reachable on port {port} of the sandbox: HTTP {status}")));
        }
        Ok(if let Value::Array(commands) = reply["commands"].take() { commands } else { Vec::new() })
    }

    pub async fn run_command(&self, port: u16, name: &str, arguments: Map<String, Value>) -> Result<CommandResult> {
        let began = Instant::now();
        let request = Fetch {
            method: Method::POST,
            path: format!("/commands/{}", segment("The command's name", name)?),
            headers: HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]),
            body: Body::Whole(Value::from(arguments).to_string().into()),
        };
        let (status, mut reply) = self.ask_server(port, request).await?;
        let text = |key: &str, default: &str| reply[key].as_str().unwrap_or(default).to_owned();
        let (exit_code, stderr, value) = match status {
            200..300 => (0, String::new(), reply["result"].take()),
            404 => {
                let message = format!("Command '{name}' was not found on the SandboxServer.");
                return Err(Kind::CommandNotFound { command_name: name.into() }.error(message));
            }
            _ => (1, format!("{}: {}", text("type", "Error"), text("error", &format!("HTTP {status}"))), Value::Null),
        };
        Ok(CommandResult {
            stdout: String::new(),
            stderr,
            exit_code,
            execution_time: began.elapsed().as_secs_f64(),
            value,
        })
    }
}
