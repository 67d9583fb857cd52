//! What each request says and what its reply means: payloads, selectors, status mapping and timeouts.

mod code;
pub mod entries;
mod envd;
pub mod events;
mod filesystem;
mod platform;
mod process;
mod template;
pub mod watch;

pub use code::{CodeProtocol, CodeRequest};
pub use envd::{Envd, Server, Version};
pub use filesystem::{FilesystemProtocol, Transfer};
pub(crate) use platform::gone_is_killed;
pub use platform::{ListFilter, Platform, SandboxProtocol};
pub use process::{Inlet, ProcessProtocol, SILENCE_GRACE, Selector, Signal, Start};
use serde_json::Value;
pub use template::Templates;

use crate::{Error, Kind, transport::Fault};

/// Which results a protocol gives where the `abx` CLI's contract is wrong or unsafe. See `docs/parity.md`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    /// For a protocol that is called directly.
    Contract,
    /// For `Sandbox` and its modules.
    Corrected,
}

impl Behaviour {
    /// Gives every way of losing a connection the one class.
    pub(crate) fn connection_error(self, peer: &str, error: Error) -> Error {
        let summary = match error.fault().filter(|_| self == Self::Corrected) {
            Some(Fault::ConnectTimeout) => "Failed to connect to",
            Some(fault) if !fault.is_timeout() => "Lost the connection to",
            _ => return error,
        };
        Kind::Connection.error(format!("{summary} {peer}: {error}")).caused_by(error)
    }
}

/// Some servers wrap a payload in `result`.
fn unwrap_result(mut reply: Value) -> Value {
    if reply["result"].is_object() { reply["result"].take() } else { reply }
}

fn holds_items(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|fields| fields.values().any(holds_items))
}

/// A listing: the reply itself, or the array under one of `keys`.
fn items(source: &str, mut reply: Value, keys: &[&str]) -> crate::Result<Vec<Value>> {
    let list = match keys.iter().find(|key| !reply[key].is_null()) {
        Some(key) => reply[key].take(),
        None => reply,
    };
    match list {
        Value::Array(items) => Ok(items),
        // An empty list is left out. Items under a name that we do not know are not that.
        Value::Object(fields)
            if keys.iter().all(|key| fields.get(*key).is_none_or(Value::is_null))
                && !fields.values().any(holds_items) =>
        {
            Ok(Vec::new())
        }
        _ => Err(Error::malformed(source, "expected a list")),
    }
}
