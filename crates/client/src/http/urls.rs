//! Puts callers' text into URLs so that it stays text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Kind, Result};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const QUERY: &AsciiSet = &SEGMENT.remove(b'/');

/// `id` as one segment of a path.
pub fn segment(name: &str, id: &str) -> Result<String> {
    // No escape protects these: URL parsers resolve them, which would address the whole collection.
    if matches!(id.trim(), "" | "." | "..") {
        return Err(Kind::Value.error(format!("{name} must name something, got {id:?}")));
    }
    Ok(utf8_percent_encode(id, SEGMENT).to_string())
}

pub fn with_query(base: &str, path: &str, params: &super::Query) -> String {
    let mut url = [base.trim_end_matches('/'), if path.starts_with('/') { "" } else { "/" }, path].concat();
    for (key, value) in params {
        let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
        url.push(if url.contains('?') { '&' } else { '?' });
        url.extend(utf8_percent_encode(key, QUERY).chain(["="]).chain(utf8_percent_encode(&value, QUERY)));
    }
    url
}
