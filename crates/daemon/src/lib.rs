//! The server inside a local sandbox: envd's protocol, over a Unix socket.
//!
//! One thread serves every connection and process. Whatever may wait for a disk goes to a pool of threads,
//! which is empty while the sandbox is idle.

mod failure;
mod feed;
mod files;
mod fs;
mod gateway;
pub mod limits;
mod message;
mod metrics;
mod process;
mod router;
mod rpc;
mod runtime;
mod supervisor;

use std::{collections::BTreeMap, io, os::unix::net::UnixListener, path::PathBuf, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::task::{LocalSet, spawn_local};

pub use self::supervisor::{Supervisor, set_supervisor};

pub struct Settings {
    /// The one account that exists.
    pub user: String,
    /// Where a command starts unless it says otherwise, and where relative paths lead.
    pub home: PathBuf,
    /// Every command's base environment.
    pub env: BTreeMap<String, String>,
    /// When a command exits, the rest of its session is killed.
    pub ends_background_jobs: bool,
}

struct Daemon {
    settings: &'static Settings,
    processes: process::Table,
    watchers: fs::Watchers,
    meter: metrics::Meter,
}

/// How long to wait for descriptors or memory to come free when a connection cannot be accepted.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// Serves until the process is killed. Takes over the whole process: it reaps every child, and needs its own
/// PID namespace's `/proc`.
pub fn serve(listener: UnixListener, settings: Settings) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = runtime::build()?;
    let daemon: &Daemon = Box::leak(Box::new(Daemon {
        settings: Box::leak(Box::new(settings)),
        processes: Default::default(),
        watchers: Default::default(),
        meter: Default::default(),
    }));
    LocalSet::new().block_on(&runtime, async {
        let listener = tokio::net::UnixListener::from_std(listener)?;
        daemon.processes.start_reaping()?;
        let service = service_fn(move |request| async move {
            // An error closes the connection with no reply, as if nothing were listening.
            if supervisor::paused() { Err("paused") } else { Ok(router::route(daemon, request).await) }
        });
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            // Only a hint, which the kernel caps: a larger buffer means fewer turns during a transfer.
            let _ = rustix::net::sockopt::set_socket_send_buffer_size(&socket, limits::CHUNK_BYTES * 4);
            spawn_local(http1::Builder::new().serve_connection(TokioIo::new(socket), service).with_upgrades());
        }
    })
}
