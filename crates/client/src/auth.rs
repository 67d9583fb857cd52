//! The headers that say who is calling: to a platform, and to a sandbox's envd.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};

use crate::{Kind, Result, config::TransportConfig, lock};

pub const ACCESS_TOKEN: HeaderName = HeaderName::from_static("x-access-token");
pub const API_KEY: HeaderName = HeaderName::from_static("x-api-key");
pub const SANDBOX_ID: HeaderName = HeaderName::from_static("e2b-sandbox-id");
pub const SANDBOX_PORT: HeaderName = HeaderName::from_static("e2b-sandbox-port");

#[async_trait]
pub trait Auth: Send + Sync {
    async fn headers(&self) -> Result<HeaderMap>;

    /// What to suggest after a 401, if not Alibaba's variables.
    fn advice(&self) -> Option<&'static str> {
        None
    }

    /// Decides which error a 401 is.
    fn is_ak_sk(&self) -> bool {
        false
    }
}

#[async_trait]
impl Auth for HeaderMap {
    async fn headers(&self) -> Result<HeaderMap> {
        Ok(self.clone())
    }
}

/// The error does not show `text`, which may be a secret.
pub fn header_value(name: &str, text: &str) -> Result<HeaderValue> {
    let problem = || Kind::Value.error(format!("{name} holds a character that cannot go in an HTTP header"));
    HeaderValue::from_str(text).map_err(|_| problem())
}

fn secret(kind: Kind, what: &str, prefix: &str, text: &str) -> Result<HeaderValue> {
    let text = text.trim();
    if text.is_empty() {
        return Err(kind.error(format!("{what} must not be empty")));
    }
    let mut value = HeaderValue::from_str(&format!("{prefix}{text}"))
        .ok()
        .filter(|_| text.is_ascii())
        .ok_or_else(|| kind.error(format!("{what} holds a line break or a character outside ASCII")))?;
    value.set_sensitive(true);
    Ok(value)
}

pub fn bearer_key(key: &str) -> Result<HeaderMap> {
    Ok(HeaderMap::from_iter([(AUTHORIZATION, secret(Kind::InvalidApiKey, "API key", "Bearer ", key)?)]))
}

pub fn e2b_key(key: &str) -> Result<HeaderMap> {
    Ok(HeaderMap::from_iter([(API_KEY, secret(Kind::InvalidApiKey, "API key", "", key)?)]))
}

/// How envd is told which user to act as.
pub fn as_user(user: &str) -> Result<HeaderValue> {
    if user.contains([':', '\0', '\r', '\n']) {
        return Err(Kind::Value.error(format!("user must not contain ':', NUL, CR or LF, got {user:?}")));
    }
    header_value("user", &format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:"))))
}

pub enum Credentials {
    ApiKey(String),
    AkSk { id: String, secret: String },
}

impl Credentials {
    /// The key, else the one in the environment, else the pair.
    pub fn choose(config: &TransportConfig, key_in_environment: Option<&str>) -> Result<Self> {
        let given = |value: Option<&str>| value.filter(|text| !text.trim().is_empty()).map(String::from);
        let key = given(config.api_key.as_deref()).or_else(|| given(key_in_environment));
        match (key, given(config.access_key_id.as_deref()), given(config.access_key_secret.as_deref())) {
            (Some(key), ..) => Ok(Self::ApiKey(key)),
            (None, Some(id), Some(secret)) => Ok(Self::AkSk { id, secret }),
            _ => Err(Kind::InvalidApiKey.error(
                "No authentication credentials provided. Set ABX_SANDBOX_API_KEY or pass api_key; or pass \
                 provider: \"local\" to run on this machine with no account.",
            )),
        }
    }

    pub fn into_auth(self) -> Result<Arc<dyn Auth>> {
        Ok(match self {
            Self::ApiKey(key) => Arc::new(bearer_key(&key)?),
            Self::AkSk { id, secret } => Arc::new(AkSkAuth::new(id, secret)?),
        })
    }
}

/// Trades an access key's id and secret for a bearer token.
pub type Exchange = Arc<dyn Fn(String, String) -> BoxFuture<'static, Result<String>> + Send + Sync>;

pub struct AkSkAuth {
    id: String,
    secret: String,
    exchange: Mutex<Option<Exchange>>,
    /// Held during an exchange, so that concurrent calls share one.
    token: tokio::sync::Mutex<Option<(HeaderValue, SystemTime)>>,
}

impl AkSkAuth {
    /// A token lasts an hour, and is renewed five minutes early.
    const RENEW_AFTER: Duration = Duration::from_secs(3600 - 300);

    pub fn new(id: String, secret: String) -> Result<Self> {
        if id.trim().is_empty() || secret.trim().is_empty() {
            return Err(Kind::InvalidCredentials.error("Access key ID and secret must not be empty"));
        }
        Ok(Self { id, secret, exchange: Mutex::default(), token: tokio::sync::Mutex::default() })
    }

    pub fn set_exchange(&self, exchange: Exchange) {
        *lock(&self.exchange) = Some(exchange);
    }

    /// The headers as of `now`, from a new token if the old one is due or `renew` is set.
    pub async fn headers_at(&self, now: SystemTime, renew: bool) -> Result<HeaderMap> {
        let mut token = self.token.lock().await;
        let value = match &*token {
            Some((value, due)) if !renew && now < *due => value.clone(),
            _ => token.insert((self.exchange().await?, now + Self::RENEW_AFTER)).0.clone(),
        };
        Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
    }

    async fn exchange(&self) -> Result<HeaderValue> {
        let exchange = lock(&self.exchange).clone().ok_or_else(|| {
            Kind::InvalidCredentials
                .error("AK/SK token exchange function not configured")
                .suggest("Use an API key, or call setExchangeFunc() on an AkSkAuth and pass that as the auth option.")
        })?;
        let token = exchange(self.id.clone(), self.secret.clone()).await?;
        secret(Kind::TokenExchange, "The exchanged token", "Bearer ", &token)
    }
}

#[async_trait]
impl Auth for AkSkAuth {
    async fn headers(&self) -> Result<HeaderMap> {
        self.headers_at(SystemTime::now(), false).await
    }

    fn is_ak_sk(&self) -> bool {
        true
    }
}

/// What lets a request through a gateway to one sandbox's envd.
#[derive(Clone, Default)]
pub struct EnvdToken {
    pub token: Option<String>,
    pub sandbox_id: Option<String>,
}

impl EnvdToken {
    /// With no `user`, envd acts as its template's default.
    pub fn headers(&self, user: Option<&str>) -> Result<HeaderMap> {
        let mut headers = HeaderMap::with_capacity(8);
        if let Some(token) = self.token.as_ref().filter(|token| !token.is_empty()) {
            headers.insert(ACCESS_TOKEN, secret(Kind::TokenExpired, "The envd access token", "", token)?);
        }
        if let Some(user) = user {
            headers.insert(AUTHORIZATION, as_user(user)?);
        }
        headers.insert(SANDBOX_PORT, abx_wire::ENVD_PORT.into());
        if let Some(id) = &self.sandbox_id {
            headers.insert(SANDBOX_ID, header_value("The sandbox id", id)?);
        }
        Ok(headers)
    }
}

/// An [`EnvdToken`] that its owner can change, and that must be set.
#[derive(Default)]
pub struct EnvdTokenManager(pub Mutex<EnvdToken>);

impl EnvdTokenManager {
    pub fn current_headers(&self) -> Result<HeaderMap> {
        let headers = lock(&self.0).headers(Some("user"))?;
        if !headers.contains_key(ACCESS_TOKEN) {
            return Err(
                Kind::TokenExpired.error("No envd access token available. Create or connect to a sandbox first.")
            );
        }
        Ok(headers)
    }
}

#[async_trait]
impl Auth for EnvdTokenManager {
    async fn headers(&self) -> Result<HeaderMap> {
        self.current_headers()
    }
}
