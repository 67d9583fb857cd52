//! Some servers echo the credential that they refuse.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};

use crate::auth::{ACCESS_TOKEN, API_KEY};

/// Anything shorter is no real secret, and would match ordinary words.
const SHORTEST_SECRET: usize = 8;

/// The credentials that one request carried.
pub struct Secrets(Vec<HeaderValue>);

impl Secrets {
    pub fn of(headers: &HeaderMap) -> Self {
        let is_secret = |(name, value): &(&_, &HeaderValue)| {
            value.is_sensitive() || [AUTHORIZATION, API_KEY, ACCESS_TOKEN].contains(name)
        };
        Self(headers.iter().filter(is_secret).map(|(_, value)| value.clone()).collect())
    }

    /// For a body that an error may quote.
    pub fn scrub(&self, body: impl Into<Bytes>) -> Bytes {
        let mut body = body.into();
        let secrets = self.0.iter().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        for secret in secrets.filter(|secret| secret.len() >= SHORTEST_SECRET) {
            // JSON may hide it behind escapes, which writing it afresh undoes.
            let unescaped =
                body.contains(&b'\\').then(|| super::json::parse(&body)).flatten().map(|json| json.to_string());
            let text = unescaped.unwrap_or_else(|| String::from_utf8_lossy(&body).into_owned());
            if text.contains(secret) {
                body = text.replace(secret, "[redacted]").into();
            }
        }
        body
    }
}
