//! E2B's platform API and gateway, over local sandboxes.

use std::io;

use abx_confine::{Mount, Network, Store};

pub struct Settings {
    pub store: Store,
    /// On 127.0.0.1. 0 picks a free one.
    pub port: u16,
    /// Random if `None`.
    pub api_key: Option<String>,
    pub mounts: Vec<Mount>,
    pub network: Network,
    pub memory_mib: Option<u64>,
    pub cpus: Option<u32>,
}

pub struct Server {
    url: String,
    api_key: String,
}

impl Server {
    pub async fn bind(_settings: Settings) -> io::Result<Server> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "serve is not written yet"))
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn api_key(&self) -> &str {
        &self.api_key
    }

    pub async fn run(self, shutdown: impl Future<Output = ()>) -> io::Result<()> {
        shutdown.await;
        Ok(())
    }
}
