//! Where sandboxes come from. A provider owns their life cycle, and says how to reach each one's envd.

mod alicloud;
mod e2b;
mod local;

use std::sync::Arc;

pub use abx_confine::{Mount, Network as NetworkPolicy};
use async_trait::async_trait;
use serde_json::Value;

use crate::{
    Error, Host, Kind, Result, Seconds,
    api::{Address, FileLinks},
    auth::Auth,
    config::{ALIBABA_VARIABLES, Loaded, Overrides, TransportConfig},
    model::{Field, SandboxConfig, SandboxInfo, SnapshotInfo, words},
    protocol::{Envd, ListFilter, SandboxProtocol},
};

words!(ProviderId { Alicloud = "alicloud-express", E2b = "e2b", Local = "local" });

#[async_trait]
pub trait Provider: Send + Sync {
    fn id(&self) -> ProviderId;

    fn http_timeout(&self) -> Seconds;

    fn lifecycle(self: Arc<Self>) -> Arc<dyn SandboxProtocol>;

    async fn create(&self, request: Create) -> Result<SandboxInfo>;

    async fn list(&self, filter: &ListFilter) -> Result<Vec<SandboxInfo>>;

    async fn list_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        Err(self.id().lacks("snapshots"))
    }

    async fn delete_snapshot(&self, _id: &str) -> Result<()> {
        Err(self.id().lacks("snapshots"))
    }

    /// `secure` is whether ports are addressed over HTTPS, with the access token.
    fn reach(&self, info: &SandboxInfo, secure: bool) -> Result<Reach>;
}

/// How to reach one sandbox.
pub struct Reach {
    pub envd: Envd,
    pub address: Address,
    pub links: FileLinks,
}

/// Which provider, and how to sign in to it.
pub struct Connection {
    pub host: Host,
    pub provider: Option<String>,
    pub overrides: Overrides,
    /// Stands in for a key.
    pub auth: Option<Arc<dyn Auth>>,
    pub sandbox_url: Option<String>,
}

pub struct Create {
    pub config: SandboxConfig,
    pub request_timeout: Option<Seconds>,
    pub network: Option<NetworkPolicy>,
    pub mounts: Vec<Mount>,
}

impl Connection {
    /// Sends nothing.
    pub fn open(self) -> Result<Arc<dyn Provider>> {
        let (source, name) = match &self.provider {
            Some(name) => ("provider", name.as_str()),
            None => ("ABX_PROVIDER", self.host.var("ABX_PROVIDER").unwrap_or(ProviderId::Alicloud.as_str())),
        };
        let unknown = || Kind::Value.error(format!("{source} must be {}, got {name:?}", ProviderId::EXPECTED));
        Ok(match ProviderId::read(&name.into()).ok_or_else(unknown)? {
            ProviderId::Alicloud => Arc::new(alicloud::Alicloud::new(self)?),
            ProviderId::E2b => Arc::new(e2b::E2b::new(self)?),
            ProviderId::Local => Arc::new(local::Local::new(self)?),
        })
    }

    /// The main settings of a cloud provider: each one's name, its value, and where that came from.
    pub fn settings(&self) -> Result<Vec<(&'static str, Value, String)>> {
        if self.provider.as_deref() == Some(ProviderId::E2b.as_str()) {
            let variables = e2b::VARIABLES.iter().chain(&[("sandbox_url", "E2B_SANDBOX_URL")]);
            return Ok(variables.map(|&(key, name)| (key, self.host.var(name).into(), name.into())).collect());
        }
        let Loaded { config, mut places, .. } = TransportConfig::load(&self.overrides, &self.host)?;
        let values = serde_json::json!(config);
        let setting =
            |&(key, _): &(&'static str, _)| (key, values[key].clone(), places.remove(key).unwrap_or("default".into()));
        Ok(ALIBABA_VARIABLES.iter().map(setting).collect())
    }

    fn has(&self, setting: &str) -> bool {
        match setting {
            "auth" => self.auth.is_some(),
            "sandbox_url" => self.sandbox_url.is_some(),
            _ => self.overrides.contains_key(setting),
        }
    }
}

impl ProviderId {
    fn lacks(self, capability: &str) -> Error {
        Error::unsupported(capability, format!("the {} provider does not offer it", self.as_str()))
    }

    /// Fails on the first option that was given, so that none is silently ignored.
    fn refuse<'a>(self, options: impl IntoIterator<Item = (&'a str, bool)>) -> Result<()> {
        options.into_iter().find(|(_, given)| *given).map_or(Ok(()), |(option, _)| Err(self.lacks(option)))
    }
}

/// An id that is about to become part of a host name, where a stray `/` or `@` would send the token elsewhere.
fn host_label(id: &str) -> Result<&str> {
    let plain = !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    plain.then_some(id).ok_or_else(|| Error::malformed("the Platform API", format!("{id:?} is not a sandbox id")))
}

fn snapshot_not_found(id: &str) -> Error {
    Kind::TemplateNotFound
        .error(format!("Template or snapshot '{id}' was not found."))
        .suggest("Sandbox.listSnapshots() lists the snapshots.")
}
