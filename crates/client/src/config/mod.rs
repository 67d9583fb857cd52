//! Transport settings, and the order in which their sources count.

mod sources;

use std::path::PathBuf;

use serde_json::{Map, Value};
use url::Url;

pub(crate) use self::sources::ALIBABA_VARIABLES;
use self::sources::{Origin, Source};
use crate::{
    Host, Kind, Result, Seconds, Strings,
    model::{Field, model},
};

pub const DEFAULT_REGION: &str = "cn-hangzhou";
const ALIBABA_DOMAIN: &str = ".e2b.fc.aliyuncs.com";

/// The files that settings are read from. A missing one is empty.
#[derive(Clone, Default)]
pub struct ConfigFiles {
    /// `./.env`, which may have come with a cloned folder.
    pub project_env: PathBuf,
    /// The user's own `.env` files, strongest first.
    pub user_envs: Vec<PathBuf>,
    pub toml: PathBuf,
}

impl ConfigFiles {
    /// Those of the working folder, and of the home folder that `env` names.
    pub fn usual(env: &crate::Strings) -> Self {
        let named = env.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).filter(|home| !home.is_empty());
        // A container's user may have no home folder, and so no settings there.
        let own = named.map(PathBuf::from).or_else(std::env::home_dir).unwrap_or("/nonexistent".into()).join(".abx");
        let project_env = std::env::current_dir().unwrap_or_default().join(".env");
        Self { project_env, user_envs: vec![own.join(".env")], toml: own.join("config.toml") }
    }
}

model!(TransportConfig {
    api_url: String = format!("https://api.{DEFAULT_REGION}{ALIBABA_DOMAIN}"),
    domain: String = format!("{DEFAULT_REGION}{ALIBABA_DOMAIN}"),
    region: String = DEFAULT_REGION.into(),
    api_key: Option<String> = None,
    access_key_id: Option<String> = None,
    access_key_secret: Option<String> = None,
    http_timeout: AtLeastOne = AtLeastOne(Self::DEFAULT_HTTP_TIMEOUT.0),
    http2: bool = true,
    max_retries: u32 = 3,
    retry_base_delay: f64 = 0.25,
    max_connections: AtLeastOne = AtLeastOne(100.0),
    max_keepalive_connections: AtLeastOne = AtLeastOne(20.0),
    keepalive_expiry: AtLeastOne = AtLeastOne(30.0),
    ws_ping_interval: AtLeastOne = AtLeastOne(30.0),
});

#[derive(Clone, Copy, serde::Serialize)]
pub struct AtLeastOne(f64);

impl AtLeastOne {
    pub fn seconds(self) -> Seconds {
        Seconds(self.0)
    }

    pub fn count(self) -> usize {
        self.0.min(1e6) as usize
    }
}

impl Field for AtLeastOne {
    const EXPECTED: &str = "a number, at least 1";

    fn read(value: &Value) -> Option<Self> {
        f64::read(value).filter(|&number| number >= 1.0).map(Self)
    }
}

/// What a caller set for one call, by [`TransportConfig`]'s field names.
pub type Overrides = Map<String, Value>;

pub struct Loaded {
    pub config: TransportConfig,
    /// Where each key that is set came from: a variable, a file's line, or an option.
    pub places: Strings,
    /// The project file that points requests away from Alibaba, if one does.
    redirected_by: Option<PathBuf>,
}

impl TransportConfig {
    pub const DEFAULT_HTTP_TIMEOUT: Seconds = Seconds(30.0);

    pub fn envd_url(&self, sandbox_id: &str) -> String {
        format!("https://{}-{sandbox_id}.{}", abx_wire::ENVD_PORT, self.domain)
    }

    /// Alibaba's settings. For each key the first source that has it wins.
    pub fn load(overrides: &Overrides, host: &Host) -> Result<Loaded> {
        let mut sources = vec![Source::overrides(overrides), Source::environment(host, ALIBABA_VARIABLES)];
        sources.extend(Source::files(&host.files)?);
        let origin = |key: &str| sources.iter().find(|source| source.values.contains_key(key)).map(|s| s.origin);
        let mut config = Self::merge(&sources)?;

        if !matches!(origin("api_url"), Some(Origin::Overrides | Origin::Environment)) {
            let regional = format!("{}{ALIBABA_DOMAIN}", config.region);
            if origin("api_url").is_none() {
                config.api_url = format!("https://api.{regional}");
            }
            if origin("domain").is_none() {
                config.domain = regional;
            }
        }

        let from_project = |key| origin(key) == Some(Origin::Project);
        let redirected = (from_project("api_url")
            && !config.api_url.strip_prefix("https://api.").is_some_and(is_alibaba))
            || (from_project("domain") && !is_alibaba(&config.domain));
        let credentials: &[_] =
            if config.api_key.is_some() { &["api_key"] } else { &["access_key_id", "access_key_secret"] };
        if redirected && config.api_key.is_some() {
            // Beside the project's own key they are unused, but a caller might still pick them up.
            config.access_key_id.take_if(|_| !from_project("access_key_id"));
            config.access_key_secret.take_if(|_| !from_project("access_key_secret"));
        }
        let loaded = Loaded {
            config,
            places: sources.iter().rev().flat_map(Source::places).collect(),
            redirected_by: redirected.then(|| host.files.project_env.clone()),
        };
        if credentials.iter().any(|key| origin(key).is_some() && !from_project(key)) {
            loaded.check_safe_for_own_credentials()?;
        }
        Ok(loaded)
    }

    /// Settings for a provider that reads no files: options, then its own variables, then `defaults`.
    pub(crate) fn load_without_files(
        overrides: &Overrides,
        host: &Host,
        variables: &[(&'static str, &str)],
        defaults: Value,
    ) -> Result<Self> {
        let defaults = Source::overrides(defaults.as_object().unwrap_or(&Map::new()));
        Self::merge(&[Source::overrides(overrides), Source::environment(host, variables), defaults])
    }

    fn merge(strongest_first: &[Source]) -> Result<Self> {
        let mut merged = Map::new();
        for source in strongest_first {
            if let Some((_, error)) = source.broken.iter().find(|(key, _)| !merged.contains_key(**key)) {
                return Err(error.clone());
            }
            for (key, value) in &source.values {
                if !merged.contains_key(key) {
                    merged.insert(key.clone(), check(key, value).map_err(|error| source.blame(key, error))?);
                }
            }
        }
        Self::from_json(&merged.into())
    }
}

impl Loaded {
    /// Fails if credentials that the project did not supply would go where the project says.
    pub fn check_safe_for_own_credentials(&self) -> Result<()> {
        let Some(file) = &self.redirected_by else { return Ok(()) };
        Err(Kind::Value.error(format!(
            "{} sets the sandbox URL or domain, but the credentials come from elsewhere. A cloned folder must not \
             receive your key: put both in that file, or set the URL where the key is set.",
            file.display()
        )))
    }
}

/// One setting, tidied, so that an error can name where it came from.
fn check(key: &str, value: &Value) -> Result<Value> {
    TransportConfig::from_json(&Map::from_iter([(key.into(), value.clone())]).into())?;
    let is_name = |text: &str, also: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c));
    match (key, value.as_str()) {
        ("api_url", Some(url)) => Ok(base_url(key, url)?.into()),
        ("domain", Some(domain)) if is_name(domain.trim_end_matches('/'), ".-_:") => {
            Ok(domain.trim_end_matches('/').into())
        }
        ("domain", _) => Err(Kind::Value.error("domain must be a host name such as example.com, with no scheme")),
        ("region", Some(region)) if !is_name(region, "-_") => {
            Err(Kind::Value.error(format!("region must be a name such as {DEFAULT_REGION}")))
        }
        _ => Ok(value.clone()),
    }
}

/// `url` without a trailing slash, if paths can be appended to it. The error does not show it: it may hold a secret.
pub(crate) fn base_url<'a>(name: &str, url: &'a str) -> Result<&'a str> {
    let usable = Url::parse(url).is_ok_and(|url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password(), url.query(), url.fragment()) == ("", None, None, None)
    });
    let problem = "must be an http:// or https:// URL, with no credentials, query or fragment";
    usable.then(|| url.trim_end_matches('/')).ok_or_else(|| Kind::Value.error(format!("{name} {problem}")))
}

/// A region's own name and no other: every customer's sandboxes are served under it too.
fn is_alibaba(domain: &str) -> bool {
    let is_label = |region: &str| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    domain.strip_suffix(ALIBABA_DOMAIN).is_some_and(is_label)
}
