//! URLs through which someone else can move a file.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use sha2::{Digest, Sha256};

use crate::{Error, Result, Seconds, http::with_query};

#[derive(Clone)]
pub enum FileLinks {
    /// Whoever uses one still has to send the access token.
    Plain {
        envd_url: String,
    },
    /// Signed, if the sandbox has a token.
    Signed {
        envd_url: String,
        token: Option<String>,
        username: Option<&'static str>,
    },
    Unavailable,
}

impl FileLinks {
    pub fn upload_url(&self, path: &str, expires_in: Option<Seconds>) -> Result<String> {
        self.url(path, "write", expires_in)
    }

    pub fn download_url(&self, path: &str, expires_in: Option<Seconds>) -> Result<String> {
        self.url(path, "read", expires_in)
    }

    fn url(&self, path: &str, operation: &str, expires_in: Option<Seconds>) -> Result<String> {
        let (base, token, username) = match self {
            Self::Plain { envd_url } => (envd_url, None, Some("user")),
            Self::Signed { envd_url, token, username } => (envd_url, token.as_ref(), *username),
            Self::Unavailable => return Err(Error::unsupported("file URLs", "a local sandbox has no network address")),
        };
        let mut params = vec![("path".into(), super::checked(path)?.into())];
        params.extend(username.map(|name| ("username".into(), name.into())));
        let Some(token) = token else {
            return match expires_in {
                Some(_) => Err(Error::unsupported("expires_in", "this sandbox's URLs are not signed")),
                None => Ok(with_query(base, "/files", &params)),
            };
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let expiry = expires_in.map(|span| (now + span.duration()).as_secs_f64().ceil().to_string());
        let signed: Vec<_> =
            [path, operation, username.unwrap_or_default(), token].into_iter().chain(expiry.as_deref()).collect();
        params.push((
            "signature".into(),
            format!("v1_{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(signed.join(":")))).into(),
        ));
        params.extend(expiry.map(|expiry| ("signature_expiration".into(), expiry.into())));
        Ok(with_query(base, "/files", &params))
    }
}
