//! Errors cross as data. `lib/bridge/failure.ts` builds the class.

use abx_client::{Kind, RpcFailure, catalog::CATALOG, http::Reply, transport::Fault};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::{Value, json};

use super::{Js, Json, Options, Text, arg::is_unset};
use crate::{bridge::Held, protocol::reply_to_js, stand_in::JsResponse};

#[napi]
pub fn error_catalog() -> Vec<(&'static str, &'static str, &'static str)> {
    CATALOG.to_vec()
}

/// The class and its own fields.
fn describe(error: &abx_client::Error) -> Value {
    let mut data = match &error.kind {
        Kind::Process { exit_code } => json!({ "exit_code": exit_code }),
        Kind::CapabilityNotSupported { capability: subject } | Kind::CommandNotFound { command_name: subject } => {
            json!({ "subject": subject })
        }
        Kind::EnvdRpc(RpcFailure { status_code, rpc_path, envd_error, body_text }) => {
            json!({ "status_code": status_code, "rpc_path": rpc_path, "envd_error": envd_error, "body_text": body_text })
        }
        _ => json!({}),
    };
    data["class"] = error.fault().map_or_else(|| json!(error.kind.class()), |fault| json!(fault));
    data["message"] = json!(error.message);
    data["suggestion"] = json!(error.suggestion);
    data
}

/// What a promise is rejected with.
pub fn rejection(error: abx_client::Error) -> Js {
    if let Some(held) = error.thrown.clone().and_then(|thrown| thrown.downcast::<Held>().ok()) {
        return Js::object([("thrown", Some(held.to_js()))]);
    }
    let output = error.output.as_deref();
    Js::object([
        ("data", Some(Js::of(Json(describe(&error))))),
        ("stdout", output.map(|output| Js::of(Text::new(&*output.stdout)))),
        ("stderr", output.map(|output| Js::of(Text::new(&*output.stderr)))),
        ("truncated", output.filter(|output| output.truncated).map(|_| Js::of(true))),
        ("reply", error.reply().cloned().map(reply_to_js)),
        ("cause", error.cause.clone().map(rejection)),
    ])
}

pub trait OrThrow<T> {
    /// For a sync failure, which napi can only throw as a message: it is the same data, as JSON.
    fn or_throw(self) -> Result<T>;
}

impl<T> OrThrow<T> for abx_client::Result<T> {
    fn or_throw(self) -> Result<T> {
        self.map_err(throw)
    }
}

fn throw(error: abx_client::Error) -> Error {
    Error::from_reason(format!("abx-native:{}", describe(&error)))
}

pub fn invalid(message: impl Into<String>) -> Error {
    throw(Kind::Value.error(message))
}

pub fn wrong_type(name: &str, expected: &str, value: Unknown) -> Error {
    let got = match value.get_type() {
        Ok(ValueType::Undefined) => "undefined".into(),
        Ok(ValueType::Null) => "null".into(),
        Ok(ValueType::Object) if value.is_array().unwrap_or(false) => "an array".into(),
        Ok(ValueType::Object) | Err(_) => "an object".into(),
        Ok(other) => format!("a {}", other.to_string().to_lowercase()),
    };
    throw(Kind::Type.error(format!("{name} must be {expected}, got {got}")))
}

/// What the user's JS threw. It acts as the failure that `meaning` describes, and otherwise comes back as itself.
pub fn thrown<'env>(error: Unknown, meaning: impl Into<Option<Unknown<'env>>>) -> Result<abx_client::Error> {
    let meant = match meaning.into() {
        Some(meaning) if !is_unset(meaning)? => Options::read("meaning", meaning, meant)?,
        _ => Kind::Other.error("an error from the caller's code"),
    };
    Ok(meant.thrown_as(std::sync::Arc::new(Held::new(error)?)))
}

fn meant(meaning: &mut Options) -> Result<abx_client::Error> {
    let (class, message): (Value, String) = (meaning.required("class")?, meaning.or_default("message")?);
    let response: Option<JsResponse> = meaning.get("response")?;
    let kind = match (class.as_str(), response.map(JsResponse::into_reply)) {
        (Some("HTTPStatusError"), Some(reply)) => Kind::HttpStatus(reply),
        (Some("EnvdRpcError"), Some(Reply { status, body, .. })) => Kind::EnvdRpc(RpcFailure {
            status_code: status,
            rpc_path: String::new(),
            envd_error: None,
            body_text: String::from_utf8_lossy(&body).into_owned(),
        }),
        (Some("SandboxNotFoundError"), _) => Kind::SandboxNotFound,
        (Some("CommandTimeoutError"), _) => Kind::CommandTimeout,
        _ => serde_json::from_value::<Fault>(class).map_or(Kind::Other, Kind::Transport),
    };
    Ok(kind.error(message))
}
