//! E2B's platform API and gateway, over local sandboxes, on one loopback port.
//!
//! The gateway streams on the caller's runtime. The platform API is blocking code, as the store is, and runs on the
//! runtime's pool, where a call runs to its end even if its client hangs up.

mod failure;
mod fleet;
mod front;
mod gateway;
mod grants;
mod message;
mod metrics;
mod notes;
mod platform;
mod sandbox;
mod secrets;
mod snapshots;

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use abx_confine::{Mount, Network, Store};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    task::{JoinSet, spawn_blocking},
};

use self::{fleet::Fleet, grants::Grants, secrets::ApiKey};

/// How long to wait for descriptors or memory to come free when a connection cannot be accepted.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

pub struct Settings {
    pub store: Store,
    /// On 127.0.0.1. 0 picks a free one.
    pub port: u16,
    /// Random if `None`.
    pub api_key: Option<String>,
    /// Every sandbox gets these, and a request can add none.
    pub mounts: Vec<Mount>,
    /// The most that a sandbox may reach. A request can ask for less.
    pub network: Network,
    pub memory_mib: Option<u64>,
    pub cpus: Option<u32>,
}

pub struct Server {
    listener: TcpListener,
    url: String,
    fleet: Arc<Fleet>,
}

impl Server {
    /// Fails if the port is taken, or if no sandbox can be made with these settings.
    pub async fn bind(settings: Settings) -> io::Result<Server> {
        let Settings { store, port, api_key, mounts, network, memory_mib, cpus } = settings;
        let key = ApiKey::new(api_key)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|error| io::Error::new(error.kind(), format!("{error}. Choose another --port, or 0 for any")))?;
        let address = listener.local_addr()?;
        let grants = Grants { mounts, network, memory_mib, cpus };
        let fleet = spawn_blocking(move || Fleet::open(store, grants, key, address.port())).await??;
        Ok(Server { listener, url: format!("http://{address}"), fleet })
    }

    /// The value for both `E2B_API_URL` and `E2B_SANDBOX_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn api_key(&self) -> &str {
        self.fleet.key.reveal()
    }

    /// Serves until `shutdown`, then ends the running sandboxes, and names on stderr the paused ones, which stay.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> io::Result<()> {
        let Server { listener, fleet, .. } = self;
        let (mut shutdown, mut connections) = (pin!(shutdown), JoinSet::new());
        loop {
            tokio::select! {
                () = &mut shutdown => break,
                Some(_) = connections.join_next() => {}
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => drop(connections.spawn(converse(fleet.clone(), socket))),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
            }
        }
        drop(listener);
        connections.shutdown().await;
        let kept = spawn_blocking(move || fleet.close()).await??;
        if !kept.is_empty() {
            // A closed stderr is no reason to report a failure.
            let _ = writeln!(io::stderr(), "Paused sandboxes stay for the next `serve`: {}", kept.join(", "));
        }
        Ok(())
    }
}

async fn converse(fleet: Arc<Fleet>, socket: TcpStream) {
    // An error here is the end of one client's connection, which that client sees.
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request| {
        let fleet = fleet.clone();
        async move { Ok::<_, std::convert::Infallible>(front::answer(fleet, request).await) }
    });
    let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).with_upgrades().await;
}
