//! A confinement around a workspace. It is entered at the first call and kept, and ends with its owner.

use std::{
    fs,
    path::PathBuf,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::SystemTime,
};

use abx_client::{Host, Kind, Result, Strings, api::Sandbox, blocking, lock, providers::Connection, transport::Body};
use abx_confine::{Attached, Store, Workspace};

use crate::{Job, Outcome, sandbox};

const CLOSED: &str = "The sandbox is closed.";

pub struct Confinement {
    pub(crate) workspace: Workspace,
    pub(crate) host: Host,
    state: tokio::sync::Mutex<State>,
    /// With those that were replaced, and live on until their last command ends.
    all: Mutex<Vec<Weak<Entered>>>,
}

enum State {
    Outside,
    Inside(Arc<Entered>),
    Closed,
}

pub(crate) struct Entered {
    pub sandbox: Sandbox,
    mounted: Inodes,
    /// Something killed it, such as the kernel for want of memory. The next call enters anew.
    lost: AtomicBool,
    _attached: Attached,
}

impl Entered {
    async fn check(&self) {
        self.lost.store(!self.sandbox.is_running().await.unwrap_or(true), Relaxed);
    }
}

/// Of the workspace and its `.git`. A mount holds on to the folder that it was made from, whatever takes its name.
type Inodes = [Option<((u64, u64), Option<SystemTime>)>; 2];

impl Confinement {
    pub fn new(workspace: Workspace, env: Strings, executable: PathBuf) -> Self {
        let host = Host { env, files: Default::default(), executable, intercept: Arc::new(|transport| transport) };
        Self { workspace, host, state: State::Outside.into(), all: Mutex::default() }
    }

    /// Confines nothing for a moment, which is the only sure test of whether this machine can. It blocks.
    pub fn probe(env: &Strings, executable: PathBuf) -> Result<()> {
        let store = Store::open(env, executable)?;
        let attached = store.attach(Workspace::default())?;
        Ok(store.kill(&attached.id)?)
    }

    pub async fn execute(&self, job: Job) -> Outcome {
        let entered = match self.enter().await {
            Ok(entered) => entered,
            Err(error) => return Outcome::default().failed(error),
        };
        let (outcome, failure) = sandbox::attempt(&entered.sandbox.commands, &job).await;
        if outcome.raw_exit_code.is_none() {
            entered.check().await;
        }
        match failure {
            None => outcome,
            Some(_) if matches!(*self.state.lock().await, State::Closed) => outcome.failed(CLOSED),
            Some(error) => outcome.failed(error),
        }
    }

    pub async fn upload(&self, path: &str, content: Body) -> Result<()> {
        let entered = self.enter().await?;
        let written = entered.sandbox.files.write(path, content, None).await;
        if written.is_err() {
            entered.check().await;
        }
        written
    }

    /// Returns once none of its processes is left.
    pub async fn close(&self) -> Result<()> {
        let mut state = self.state.lock().await;
        let all: Vec<_> = lock(&self.all).drain(..).filter_map(|entered| entered.upgrade()).collect();
        *state = State::Closed;
        for entered in all {
            entered.sandbox.kill().await?;
        }
        Ok(())
    }

    pub(crate) async fn enter(&self) -> Result<Arc<Entered>> {
        let mut state = self.state.lock().await;
        let mounted = self.inodes();
        match &*state {
            State::Closed => return Err(Kind::Other.error(CLOSED)),
            State::Inside(entered) if entered.mounted == mounted && !entered.lost.load(Relaxed) => {
                return Ok(entered.clone());
            }
            State::Inside(_) | State::Outside => {}
        }
        let (host, workspace) = (self.host.clone(), self.workspace.clone());
        let attached = blocking(move || Ok(Store::open(&host.env, host.executable)?.attach(workspace)?)).await?;
        let local = Connection {
            host: self.host.clone(),
            provider: Some("local".into()),
            overrides: Default::default(),
            auth: None,
            sandbox_url: None,
        };
        let (sandbox, _) = Sandbox::connect(local.open()?, &attached.id).await?;
        let entered = Arc::new(Entered { sandbox, mounted, lost: false.into(), _attached: attached });
        lock(&self.all).push(Arc::downgrade(&entered));
        *state = State::Inside(entered.clone());
        Ok(entered)
    }

    fn inodes(&self) -> Inodes {
        ["", ".git"].map(|name| {
            let metadata = fs::metadata(self.workspace.folder.as_ref()?.join(name)).ok()?;
            Some((inode(&metadata), metadata.created().ok()))
        })
    }
}

#[cfg(unix)]
fn inode(metadata: &fs::Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

/// Nothing is ever entered there.
#[cfg(windows)]
fn inode(_: &fs::Metadata) -> (u64, u64) {
    (0, 0)
}
