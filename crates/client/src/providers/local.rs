//! Sandboxes confined on this machine: a state folder for their life cycle, and a Unix socket to each.

use std::sync::Arc;

use abx_confine::{Record, Spec, Store};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use http::HeaderMap;
use serde_json::json;

use super::{Connection, Create, NetworkPolicy, Provider, ProviderId, Reach, snapshot_not_found};
use crate::{
    Error, Host, Kind, Result, Seconds,
    api::{Address, FileLinks},
    blocking,
    config::TransportConfig,
    http::{Dialect, HttpClient, Target},
    model::{Lifetime, SandboxInfo, SnapshotInfo, Time},
    protocol::{Behaviour, Envd, ListFilter, SandboxProtocol, Server, gone_is_killed},
    transport::{Body, Network, Request, Response, Transport},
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

async fn ask<T: Send + 'static>(
    store: &Store,
    id: &str,
    call: impl FnOnce(&Store, &str) -> Result<T, abx_confine::Error> + Send + 'static,
) -> Result<T> {
    let (store, id) = (store.clone(), id.to_owned());
    blocking(move || Ok(call(&store, &id)?)).await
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
        info(ask(&self.store, "", |store, _| store.create(spec)).await?)
    }

    async fn list(&self, filter: &ListFilter) -> Result<Vec<SandboxInfo>> {
        let mut records = ask(&self.store, "", |store, _| store.list()).await?;
        records.sort_by_key(|record| std::cmp::Reverse(record.started_at));
        let infos = records.into_iter().map(info).collect::<Result<Vec<_>>>()?;
        Ok(filter.window(infos.into_iter().filter(|info| filter.matches(info))))
    }

    async fn list_snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        let snapshots = ask(&self.store, "", |store, _| store.list_snapshots()).await?;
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
        let socket = Network::unix(&self.config, Arc::new(self.store.socket(&id)?));
        let transport = Daemon { socket, sandbox: Arc::new(Whereabouts { store: self.store.clone(), id: id.clone() }) };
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

/// The socket, standing in for a gateway: when it fails, the state folder says why.
struct Daemon {
    socket: Network,
    sandbox: Arc<Whereabouts>,
}

struct Whereabouts {
    store: Store,
    id: String,
}

impl Whereabouts {
    async fn explain<T>(self: Arc<Self>, error: Error) -> Result<T> {
        if error.fault().is_none() {
            return Err(error);
        }
        Err(match ask(&self.store, &self.id, Store::get).await {
            Err(gone) if matches!(gone.kind, Kind::SandboxNotFound) => gone,
            Ok(record) if record.paused => {
                Kind::Execution.error(format!("Sandbox '{}' is paused.", self.id)).suggest("Call resume() first.")
            }
            _ => error,
        })
    }
}

#[async_trait]
impl Transport for Daemon {
    async fn send(&self, request: Request) -> Result<Response> {
        let sandbox = self.sandbox.clone();
        let response = match self.socket.send(request).await {
            Ok(response) => response,
            Err(error) => return sandbox.explain(error).await,
        };
        let length = response.body.length();
        let chunks = response.body.into_stream().or_else(move |error| sandbox.clone().explain(error)).boxed();
        Ok(Response { body: Body::Stream { chunks, length }, ..response })
    }

    fn close(&self) {
        self.socket.close();
    }
}
