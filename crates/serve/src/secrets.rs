//! The API key, and the tokens that follow from it. Nothing here has `Debug` or `Display`.

use std::io;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub const KEY_HEADER: &str = "x-api-key";

/// Compares digests, so that the time taken tells nothing, not even the length.
pub fn same(offered: &str, expected: &str) -> bool {
    Sha256::digest(offered).ct_eq(&Sha256::digest(expected)).into()
}

pub struct Secret(String);

impl Secret {
    pub fn is(&self, offered: Option<&str>) -> bool {
        offered.is_some_and(|offered| same(offered, &self.0))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

pub struct Tokens {
    /// For envd, and for signing URLs.
    pub access: Secret,
    /// For the other ports, when they are not public.
    pub traffic: Secret,
    /// Part of the host name of the other ports: an id is no secret on this machine.
    pub label: Secret,
}

pub struct ApiKey(Secret);

impl ApiKey {
    pub fn new(given: Option<String>) -> io::Result<Self> {
        let key = match given {
            Some(key) if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()) => key,
            Some(_) => {
                let problem = "--api-key must be printable ASCII with no spaces, and not empty";
                return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
            }
            None => {
                let mut random = [0; 20];
                getrandom::getrandom(&mut random)?;
                // Some of E2B's SDKs accept no other form.
                format!("e2b_{}", random.map(|byte| format!("{byte:02x}")).concat())
            }
        };
        Ok(Self(Secret(key)))
    }

    /// Derived and never stored: they outlast a restart with the same key, and a new key revokes them.
    pub fn tokens(&self, sandbox_id: &str) -> Tokens {
        let derive = |purpose| {
            let digest = Sha256::digest([purpose, sandbox_id, self.reveal()].join("\0"));
            Secret(format!("{digest:.32x}"))
        };
        Tokens { access: derive("access"), traffic: derive("traffic"), label: derive("label") }
    }
}

impl std::ops::Deref for ApiKey {
    type Target = Secret;

    fn deref(&self) -> &Secret {
        &self.0
    }
}
