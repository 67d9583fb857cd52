//! A server's JSON. Its size in bytes does not bound what it parses into, so its values are counted first.

use serde_json::Value;

use crate::{Error, limits::MAX_JSON_VALUES};

/// Whether `json` holds more than `max_values` values, or more than `max_objects` objects.
pub fn is_too_dense(json: &[u8], max_values: usize, max_objects: usize) -> bool {
    if json.len() <= max_values.min(max_objects) {
        return false;
    }
    let (mut values, mut objects, mut bytes) = (0, 0, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b',' | b'[' => values += 1,
            b'{' => (values, objects) = (values + 1, objects + 1),
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    values > max_values || objects > max_objects
}

pub fn parse(json: &[u8]) -> Option<Value> {
    if is_too_dense(json, MAX_JSON_VALUES, MAX_JSON_VALUES) { None } else { serde_json::from_slice(json).ok() }
}

pub fn json_object(json: &[u8]) -> Option<Value> {
    parse(json).filter(Value::is_object)
}

/// Describes the body and does not quote it: a reply that was cut short can hold a token.
pub fn not_json(source: &str, expected: &str, body: &[u8]) -> Error {
    let got = match (body.trim_ascii_start().first(), serde_json::from_slice::<serde::de::IgnoredAny>(body)) {
        (None, _) => "an empty body".into(),
        (Some(b'<'), _) => "an HTML page".into(),
        (_, Err(error)) => format!("invalid JSON ({error})"),
        _ if is_too_dense(body, MAX_JSON_VALUES, MAX_JSON_VALUES) => {
            format!("JSON that is over the limit of {MAX_JSON_VALUES} values")
        }
        (_, Ok(_)) => "JSON of another shape".into(),
    };
    Error::malformed(source, format!("expected {expected}, got {got}"))
}
