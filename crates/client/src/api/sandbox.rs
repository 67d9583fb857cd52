//! One sandbox: its modules, and its life cycle.

use std::sync::Arc;

use tokio::{sync::Mutex, task::JoinHandle};

use super::{Address, Code, Commands, FileLinks, Files, Interpreter, Network, keep_alive::KeepAlive};
use crate::{
    Error, Result,
    http::Http,
    model::{Lifetime, Metrics, SandboxInfo},
    protocol::{Envd, FilesystemProtocol, ProcessProtocol, SandboxProtocol},
    providers::{Create, Provider, ProviderId, Reach},
};

pub struct Sandbox {
    pub commands: Commands,
    pub files: Files,
    pub code: Code,
    pub network: Network,
    pub(crate) id: String,
    url: String,
    lifecycle: Arc<dyn SandboxProtocol>,
    http: Arc<dyn Http>,
    envd: Option<Arc<Envd>>,
    keep_alive: Option<KeepAlive>,
    /// Held while killing, so that a second call waits for the first one's outcome.
    killed: Mutex<bool>,
}

/// The layers that a sandbox stands on.
pub struct Parts {
    pub id: String,
    pub url: String,
    pub lifecycle: Arc<dyn SandboxProtocol>,
    pub processes: Arc<dyn ProcessProtocol>,
    pub filesystem: Arc<dyn FilesystemProtocol>,
    pub interpreter: Interpreter,
    /// Closed with the sandbox.
    pub http: Arc<dyn Http>,
    /// Carries requests to the sandbox's own servers.
    pub ports: Arc<dyn Http>,
    pub address: Address,
    pub links: FileLinks,
    /// For what no protocol covers.
    pub envd: Option<Arc<Envd>>,
}

impl Sandbox {
    pub fn assemble(parts: Parts) -> Self {
        let Parts { id, url, lifecycle, processes, filesystem, interpreter, http, ports, address, links, envd } = parts;
        let commands = Commands::new(processes);
        Self {
            files: Files::new(filesystem, Some(commands.clone()), links),
            code: Code::new(interpreter, Some(commands.clone())),
            network: Network { address, http: ports, commands: commands.clone(), lifecycle: lifecycle.clone() },
            commands,
            id,
            url,
            lifecycle,
            http,
            envd,
            keep_alive: None,
            killed: Mutex::default(),
        }
    }

    /// A failure, or dropping the future, leaves no sandbox running.
    pub async fn create(provider: Arc<dyn Provider>, request: Create) -> Result<(Self, SandboxInfo)> {
        super::commands::check_env(Some(&request.config.env_vars))?;
        let (secure, creator) = (request.config.secure, provider.clone());
        // In a task of its own, since only the reply says what there is to kill.
        let task = tokio::spawn(async move { creator.create(request).await });
        let mut unclaimed = Unclaimed { lifecycle: provider.clone().lifecycle(), task: Some(task), id: None };
        let info = unclaimed.created().await?;
        let opened = Self::open(provider, info, secure)?;
        unclaimed.id = None;
        Ok(opened)
    }

    /// Changes neither the sandbox's lifetime nor its state.
    pub async fn connect(provider: Arc<dyn Provider>, id: &str) -> Result<(Self, SandboxInfo)> {
        let info = provider.clone().lifecycle().get_info(id).await?;
        Self::open(provider, info, true)
    }

    fn open(provider: Arc<dyn Provider>, mut info: SandboxInfo, secure: bool) -> Result<(Self, SandboxInfo)> {
        let Reach { envd, address, links } = provider.reach(&info, secure)?;
        let envd = Arc::new(envd);
        info.envd_url = Some(envd.target.url.clone());
        let parts = Parts {
            id: info.sandbox_id.clone(),
            url: envd.target.url.clone(),
            interpreter: if provider.id() == ProviderId::Alicloud {
                Interpreter::Maybe(envd.clone())
            } else {
                Interpreter::Absent
            },
            lifecycle: provider.lifecycle(),
            processes: envd.clone(),
            filesystem: envd.clone(),
            http: envd.http.clone(),
            ports: envd.http.clone(),
            address,
            links,
            envd: Some(envd),
        };
        Ok((Self::assemble(parts), info))
    }

    /// Renews `lifetime` until the sandbox is closed, or it and its modules are dropped.
    pub fn keep_alive(&mut self, lifetime: Lifetime) {
        let start = |envd| KeepAlive::start(self.lifecycle.clone(), self.id.clone(), lifetime, Arc::downgrade(envd));
        self.keep_alive = self.envd.as_ref().map(start);
    }

    pub async fn kill(&self) -> Result<()> {
        let mut killed = self.killed.lock().await;
        if *killed {
            return Ok(());
        }
        let outcome = self.lifecycle.kill(&self.id).await;
        *killed = outcome.is_ok();
        let closed = self.close().await;
        outcome.and(closed)
    }

    /// Lets go of connections, and stops renewing the lifetime. The sandbox runs on.
    pub async fn close(&self) -> Result<()> {
        self.keep_alive.iter().for_each(KeepAlive::stop);
        self.http.close().await
    }

    pub async fn set_timeout(&self, lifetime: Lifetime) -> Result<()> {
        self.lifecycle.set_timeout(&self.id, lifetime).await?;
        self.keep_alive.iter().for_each(|keep_alive| keep_alive.change(lifetime));
        Ok(())
    }

    pub async fn is_running(&self) -> Result<bool> {
        self.lifecycle.is_running(&self.id).await
    }

    pub async fn pause(&self) -> Result<()> {
        self.lifecycle.pause(&self.id).await
    }

    pub async fn resume(&self) -> Result<()> {
        self.lifecycle.resume(&self.id).await
    }

    pub async fn create_snapshot(&self) -> Result<String> {
        self.lifecycle.create_snapshot(&self.id).await
    }

    pub async fn get_info(&self) -> Result<SandboxInfo> {
        let mut info = self.lifecycle.get_info(&self.id).await?;
        info.envd_url = info.envd_url.filter(|url| !url.is_empty()).or_else(|| Some(self.url.clone()));
        Ok(info)
    }

    pub async fn metrics(&self) -> Result<Metrics> {
        self.envd
            .as_ref()
            .ok_or_else(|| Error::unsupported("metrics", "this sandbox has no envd client"))?
            .metrics()
            .await
    }
}

/// A sandbox that is being made, or that nobody has a handle on yet.
struct Unclaimed {
    lifecycle: Arc<dyn SandboxProtocol>,
    task: Option<JoinHandle<Result<SandboxInfo>>>,
    id: Option<String>,
}

impl Unclaimed {
    async fn created(&mut self) -> Result<SandboxInfo> {
        let outcome = self.task.as_mut().expect("it is awaited once").await;
        self.task = None;
        let info = outcome.map_err(Error::internal)??;
        self.id = Some(info.sandbox_id.clone());
        Ok(info)
    }
}

impl Drop for Unclaimed {
    fn drop(&mut self) {
        let (lifecycle, task, id) = (self.lifecycle.clone(), self.task.take(), self.id.take());
        if task.is_none() && id.is_none() {
            return;
        }
        crate::clean_up(async move {
            let id = match task {
                Some(task) => task.await.ok().and_then(Result::ok).map(|info| info.sandbox_id),
                None => id,
            };
            if let Some(id) = id
                && let Err(error) = lifecycle.kill(&id).await
            {
                log::warn!("Could not remove sandbox {id}, which nobody holds: {error}");
            }
        });
    }
}
