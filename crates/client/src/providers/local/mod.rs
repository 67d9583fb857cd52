//! Sandboxes confined on this machine: a state folder for their life cycle, and a Unix socket to each.

mod socket;

use std::sync::Arc;

use abx_confine::{Record, Spec, Store};
use async_trait::async_trait;
use http::HeaderMap;
use serde_json::json;

use self::socket::Socket;
use super::{Connection, Create, NetworkPolicy, Provider, ProviderId, Reach, snapshot_not_found};
use crate::{
    Error, Host, Kind, Result, Seconds,
    api::{Address, FileLinks},
    blocking,
    config::TransportConfig,
    http::{Dialect, HttpClient, Target},
    model::{Lifetime, SandboxInfo, SnapshotInfo, Time},
    protocol::{Behaviour, Envd, ListFilter, SandboxProtocol, Server, gone_is_killed},
};

/// The socket decides where a request goes, so this only fills the `Host` header.
const URL: &str = "http://localhost";

pub struct Local {
    store: Store,
    config: TransportConfig,
    host: Host,
}

impl Local {
    pub fn new(connection: Connection) -> Result<Self> {
        let cloud =
            ["api_key", "api_url", "access_key_id", "access_key_secret", "domain", "region", "sandbox_url", "auth"];
        ProviderId::Local.refuse(cloud.map(|key| (key, connection.has(key))))?;
        let Connection { host, overrides, .. } = connection;
        let defaults = json!({ "max_keepalive_connections": 100 });
        let config =
            TransportConfig::load_without_files(&overrides, &host, &[("http_timeout", "ABX_HTTP_TIMEOUT")], defaults)?;
        Ok(Self { store: Store::open(&host.env, host.executable.clone())?, config, host })
    }
}

async fn with_store<T: Send + 'static>(
    store: &Store,
    call: impl FnOnce(&Store) -> Result<T, abx_confine::Error> + Send + 'static,
) -> Result<T> {
    let store = store.clone();
    blocking(move || Ok(call(&store)?)).await
}

/// The same, about one sandbox or snapshot.
async fn ask<T: Send + 'static>(
    store: &Store,
    id: &str,
    call: impl FnOnce(&Store, &str) -> Result<T, abx_confine::Error> + Send + 'static,
) -> Result<T> {
    let id = id.to_owned();
    with_store(store, move |store| call(store, &id)).await
}

impl From<abx_confine::Error> for Error {
    fn from(error: abx_confine::Error) -> Self {
        use abx_confine::Error::*;
        match error {
            NotFound(id) => Self::sandbox_not_found(&id),
            SnapshotNotFound(id) => snapshot_not_found(&id),
            Invalid(problem) => Kind::Value.error(problem),
            Unavailable { cause, remedy } => Kind::SandboxCreation
                .error(format!("Cannot confine a local sandbox: {cause}. {remedy}"))
                .suggest(remedy),
            other => Kind::Other.error(other.to_string()),
        }
    }
}

fn info(record: Record) -> Result<SandboxInfo> {
    SandboxInfo::from_json(&json!({
        "sandbox_id": record.id,
        "template": record.template,
        "status": if record.paused { "paused" } else { "running" },
        "started_at": Time::of(record.started_at),
        "end_at": Time::of(record.end_at),
        "timeout": record.lifetime.as_secs(),
        "metadata": record.metadata,
        "cpu_count": record.cpus,
        "memory_mb": record.memory_mib,
        "region": "local",
    }))
}

#[async_trait]
impl Provider for Local {
    fn id(&self) -> ProviderId {
        ProviderId::Local
    }

    fn http_timeout(&self) -> Seconds {
        self.config.http_timeout.seconds()
    }

    fn lifecycle(self: Arc<Self>) -> Arc<dyn SandboxProtocol> {
        self
    }

    async fn create(&self, request: Create) -> Result<SandboxInfo> {
        let Create { config, network, mounts, .. } = request;
        self.id().refuse([
            ("disk", config.disk.is_some()),
            ("gpu", config.gpu.is_some()),
            ("secure: false", !config.secure),
        ])?;
        let spec = Spec {
            template: config.template,
            lifetime: config.timeout.duration(),
            env: config.env_vars,
            metadata: config.metadata,
            mounts,
            network: network.unwrap_or(NetworkPolicy::None),
            memory_mib: config.memory,
            cpus: config.cpu,
        };
        info(with_store(&self.store, |store| store.create(spec)).await?)
    }

    async fn list(&self, filter: &ListFilter) -> Result<Vec<SandboxInfo>> {
        let records = with_store(&self.store, Store::list).await?;
        let infos = records.into_iter().map(info).collect::<Result<Vec<_>>>()?;
        Ok(filter.window(infos.into_iter().filter(|info| filter.matches(info))))
    }

    async fn list_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        let snapshots = with_store(&self.store, Store::list_snapshots).await?;
        let describe = |snapshot: abx_confine::Snapshot| SnapshotInfo {
            snapshot_id: snapshot.id,
            sandbox_id: Some(snapshot.sandbox_id),
            created_at: Time::of(snapshot.created_at),
        };
        Ok(snapshots.into_iter().map(describe).collect())
    }

    async fn delete_snapshot(&self, id: &str) -> Result<()> {
        ask(&self.store, id, Store::delete_snapshot).await
    }

    fn reach(&self, info: &SandboxInfo, _secure: bool) -> Result<Reach> {
        let id = info.sandbox_id.clone();
        let transport = Socket::of(&id, &self.store, &self.config)?;
        let anonymous = Arc::new(HeaderMap::new());
        let http = HttpClient::over((self.host.intercept)(Arc::new(transport)), &self.config, anonymous.clone());
        Ok(Reach {
            envd: Envd {
                http: Arc::new(http.retrying(&self.config).speaking(Dialect::Standard)),
                target: Target { url: URL.into(), token: anonymous },
                behaviour: Behaviour::Corrected,
                server: Server { sandbox_id: Some(id.clone()), version: None, has_default_user: true },
            },
            address: Address::behind(URL, id),
            links: FileLinks::Unavailable,
        })
    }
}

#[async_trait]
impl SandboxProtocol for Local {
    async fn get_info(&self, id: &str) -> Result<SandboxInfo> {
        info(ask(&self.store, id, Store::get).await?)
    }

    async fn kill(&self, id: &str) -> Result<()> {
        gone_is_killed(id, ask(&self.store, id, Store::kill).await)
    }

    async fn set_timeout(&self, id: &str, lifetime: Lifetime) -> Result<()> {
        ask(&self.store, id, move |store, id| store.set_timeout(id, lifetime.duration())).await
    }

    async fn pause(&self, id: &str) -> Result<()> {
        ask(&self.store, id, Store::pause).await
    }

    async fn resume(&self, id: &str) -> Result<()> {
        ask(&self.store, id, Store::resume).await
    }

    async fn create_snapshot(&self, id: &str) -> Result<String> {
        Ok(ask(&self.store, id, Store::create_snapshot).await?.id)
    }

    async fn expose(&self, id: &str, port: u16) -> Result<Option<String>> {
        let outside = ask(&self.store, id, move |store, id| store.expose(id, port)).await?;
        Ok(Some(format!("http://127.0.0.1:{outside}")))
    }
}
