//! The model providers, and which key may go where.

use abx_client::{Host, Kind, Result};
use url::Url;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    OpenRouter,
    Anthropic,
    OpenAi,
}

/// What the caller set. The environment fills in the rest.
#[derive(Default)]
pub struct Access {
    pub api_key: Option<String>,
    pub base_url: Option<String>,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::OpenRouter, Self::Anthropic, Self::OpenAi];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenRouter => "openrouter",
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| provider.name().eq_ignore_ascii_case(name))
    }

    /// The provider whose keys begin as `key` does.
    pub(crate) fn of_key(key: &str) -> Option<Self> {
        let prefixes = [("sk-or-", Self::OpenRouter), ("sk-ant-", Self::Anthropic), ("sk-", Self::OpenAi)];
        prefixes.into_iter().find(|(prefix, _)| key.starts_with(prefix)).map(|(_, provider)| provider)
    }

    pub(crate) fn variable(self, suffix: &str) -> String {
        format!("{}_{suffix}", self.name().to_uppercase())
    }

    pub(crate) fn key_in(self, host: &Host) -> Option<&str> {
        host.var(&self.variable("API_KEY"))
    }

    fn public_url(self) -> &'static str {
        match self {
            Self::OpenRouter => "https://openrouter.ai/api",
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com",
        }
    }

    /// The base URL that the environment gives it.
    pub(crate) fn moved(self, host: &Host) -> Option<&str> {
        host.var(&self.variable("API_BASE_URL")).or_else(|| host.var(&self.variable("BASE_URL")))
    }

    /// The URL of the API's `/v1/`, and the key that may go there, if there is one.
    pub(crate) fn locate(self, access: &Access, host: &Host) -> Result<(Url, Option<String>)> {
        let own = api_root(self.moved(host).unwrap_or(self.public_url()))?;
        let url = access.base_url.as_deref().map_or_else(|| Ok(own.clone()), api_root)?;
        let public = Self::ALL.into_iter().find(|it| api_root(it.public_url()).is_ok_and(|it| it.host() == url.host()));
        // The environment's key was not given for whatever `baseUrl` may name.
        let trusted = url.origin() == own.origin() || (public == Some(self) && url.scheme() == "https");
        let key = access.key().or(self.key_in(host).filter(|_| trusted));
        let addressee = if access.base_url.is_some() { public } else { public.or(Some(self)) };
        if let Some((owner, addressee)) = key.and_then(Self::of_key).zip(addressee)
            && owner != addressee
            // Gateways give out keys that begin as OpenAI's do.
            && (owner != Self::OpenAi || public.is_some())
        {
            let (owner, addressee) = (owner.name(), addressee.name());
            return Err(Kind::Value.error(format!("the key is one of {owner}'s, so it was not sent to {addressee}")));
        }
        Ok((url, key.map(String::from)))
    }
}

impl Access {
    pub(crate) fn key(&self) -> Option<&str> {
        self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty())
    }
}

/// Base URLs are written both with and without `/v1`.
fn api_root(base: &str) -> Result<Url> {
    let base = base.trim().trim_end_matches('/').trim_end_matches("/v1");
    let url = Url::parse(&format!("{base}/v1/")).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Kind::Value.error("the base URL is not an http(s) URL"))
}
