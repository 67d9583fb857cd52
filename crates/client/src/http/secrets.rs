//! Some servers echo the credential that they refuse.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};

use crate::auth::{ACCESS_TOKEN, API_KEY};

/// Anything shorter is no real secret, and would match ordinary words.
const SHORTEST_SECRET: usize = 8;

/// The credentials that one request carried.
pub struct Secrets([Option<HeaderValue>; 3]);

impl Secrets {
    pub fn of(headers: &HeaderMap) -> Self {
        Self([AUTHORIZATION, API_KEY, ACCESS_TOKEN].map(|name| headers.get(name).cloned()))
    }

    /// For a body that an error may quote.
    pub fn scrub(&self, body: impl Into<Bytes>) -> Bytes {
        let mut body = body.into();
        let secrets = self.0.iter().flatten().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        for secret in secrets.filter(|secret| secret.len() >= SHORTEST_SECRET) {
            let text = String::from_utf8_lossy(&body);
            if text.contains(secret) {
                body = text.replace(secret, "[redacted]").into();
            }
        }
        body
    }
}
