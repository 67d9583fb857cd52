//! Reads what a failed reply says.

use serde_json::Value;

use super::{Reply, json_object};
use crate::{Error, Kind, Result, RpcFailure, text::excerpt};

const EXAMINED_BYTES: usize = 8192;
const QUOTED_CHARS: usize = 500;

/// The most specific explanation in an error body, or nothing.
pub fn detail(body: &[u8]) -> String {
    let body = &body[..body.len().min(EXAMINED_BYTES)];
    let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(String::from);
    let within = |value: &Value| ["message", "msg", "detail", "code"].iter().find_map(|key| text(&value[key]));
    json_object(body)
        .and_then(|json| within(&json["error"]).or_else(|| text(&json["error"])).or_else(|| within(&json)))
        .unwrap_or_else(|| excerpt(body.trim_ascii(), QUOTED_CHARS))
}

/// Whether a body is an error and nothing else, as some gateways send under a success status.
pub fn is_only_an_error(body: &[u8]) -> bool {
    const KEYS: [&str; 7] = ["error", "code", "message", "requestid", "request_id", "hostid", "success"];
    let is_telling = |word: &[u8]| word.eq_ignore_ascii_case(b"error") || word.eq_ignore_ascii_case(b"code");
    // Nearly every reply has neither word, and is spared a second parse.
    if body.len() > EXAMINED_BYTES || !body.split(|&byte| byte == b'"').any(is_telling) {
        return false;
    }
    let Some(Value::Object(fields)) = json_object(body) else { return false };
    let field = |name: &str| {
        fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
    };
    let code = field("code").as_str().map_or_else(|| field("code").to_string(), str::to_lowercase);
    let failed = !matches!(code.as_str(), "null" | "0" | "200" | "ok" | "success") && !field("message").is_null();
    (failed || !field("error").is_null()) && fields.keys().all(|key| KEYS.contains(&&*key.to_lowercase()))
}

pub fn refuse_disguised_error(source: &str, body: &[u8]) -> Result<()> {
    if is_only_an_error(body) {
        return Err(Error::malformed(source, explained("a success status, with an error as its body".into(), body)));
    }
    Ok(())
}

fn explained(summary: String, body: &[u8]) -> String {
    match detail(body) {
        detail if detail.is_empty() => summary,
        detail => format!("{summary}: {detail}"),
    }
}

pub fn rpc_error(rpc_path: &str, status_code: u16, body: &[u8]) -> Error {
    let body = &body[..body.len().min(EXAMINED_BYTES)];
    let (envd_error, body_text) = (json_object(body), excerpt(body, QUOTED_CHARS));
    Kind::EnvdRpc(RpcFailure { status_code, rpc_path: rpc_path.into(), envd_error, body_text })
        .error(explained(format!("envd RPC {rpc_path} failed (HTTP {status_code})"), body))
}

/// An HTTP status as an RPC's error. Any other error is left as it is.
pub fn envd_status_error(error: Error, rpc_path: &str) -> Error {
    match error.reply() {
        Some(reply) => rpc_error(rpc_path, reply.status, &reply.body),
        None => error,
    }
}

pub fn status_error(path: &str, reply: Reply) -> Error {
    let message = explained(format!("{} {path} failed (HTTP {})", reply.method, reply.status), &reply.body);
    Kind::HttpStatus(reply).error(message)
}
