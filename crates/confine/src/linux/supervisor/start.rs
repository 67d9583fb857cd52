//! From a job to a running sandbox.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use super::{Supervisor, proxy};
use crate::allow::AllowList;
use crate::linux::context::{Context, if_present};
use crate::linux::inside::{Brief, Handles, PROXY_ADDRESS};
use crate::linux::launch::{Child, Identity, Launch, missing_mount_points};
use crate::linux::message::{self, Job, Task};
use crate::linux::state::{CONTROL_SOCKET, DAEMON_SOCKET, Lock, OWN_FOLDERS, Slot, Stored};
use crate::linux::view::{HOSTNAME, Origin, PROGRAM, View, mounts};
use crate::linux::workspace::home_secrets;
use crate::linux::{ENTER_COMMAND, Env};
use crate::{Error, Network, Spec};

/// A launch takes milliseconds. This is for a launcher that hangs.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(60);

/// # Safety
/// The process must have one thread.
pub unsafe fn start(job: Job) -> Result<Supervisor, Error> {
    let (slot, prepared) = match &job.task {
        Task::Create(spec) => create(&job, spec.clone())?,
        Task::Attach(workspace) => create(&job, workspace.spec(&job.host_env))?,
        Task::Revive(id) => {
            let gone = || Error::NotFound(id.clone());
            let slot = job.state.sandboxes.find(id)?.ok_or_else(gone)?;
            let free = slot.try_lock(Lock::Exclusive)?;
            let stored = slot.read::<Stored>()?.filter(|stored| free && stored.paused()).ok_or_else(gone)?;
            (slot, Ok(stored.with_paused(false)))
        }
    };
    let launched = prepared.and_then(|mut stored| {
        // SAFETY: the caller vouches for the one thread.
        let (launcher, sandbox) = unsafe { launch(&job, &slot, &mut stored) }?;
        let control = listen(&slot, CONTROL_SOCKET)?;
        stored.save(&slot)?;
        Ok((stored, launcher, sandbox, control))
    });
    if launched.is_err() && !matches!(job.task, Task::Revive(_)) {
        let _ = slot.remove();
    }
    let (stored, launcher, sandbox, control) = launched?;
    Ok(Supervisor { state: job.state, slot, stored, control, launcher, sandbox, freeze: None, exposed: HashMap::new() })
}

/// The inner failure leaves a folder to remove.
fn create(job: &Job, spec: Spec) -> Result<(Slot, Result<Stored, Error>), Error> {
    check(&spec)?;
    let slot = job.state.sandboxes.add()?;
    let prepared = furnish(job, &slot, spec);
    Ok((slot, prepared))
}

fn check(spec: &Spec) -> Result<(), Error> {
    let unusable =
        |(name, value): &(&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
    let problem = if let Some((name, _)) = spec.env.iter().find(unusable) {
        format!(
            "envs: {name:?} cannot be set: a name needs to be non-empty with no `=`, and neither part may hold a NUL"
        )
    } else if spec.memory_mib == Some(0) {
        "memory must be at least 1 (MiB)".into()
    } else if spec.cpus == Some(0) {
        "cpu must be at least 1".into()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(problem))
}

fn furnish(job: &Job, slot: &Slot, mut spec: Spec) -> Result<Stored, Error> {
    spec.mounts = mounts::resolve(&spec.mounts, &job.state.grants)?;
    if let Some(cpus) = &mut spec.cpus {
        *cpus = rustix::thread::sched_getaffinity(None).step("count the cores")?.count().min(*cpus);
    }
    let identity = Identity::choose()?;
    job.state.furnish(slot, &spec.template, identity)?;
    let mut stored = Stored::new(spec, identity);
    stored.attached = matches!(job.task, Task::Attach(_));
    Ok(stored)
}

/// # Safety
/// The process must have one thread.
unsafe fn launch(job: &Job, slot: &Slot, stored: &mut Stored) -> Result<(Child, Handles), Error> {
    let spec = &stored.spec;
    let allowed = match &spec.network {
        Network::Allow(rules) => Some(AllowList::parse(rules)?),
        Network::None | Network::Host => None,
    };
    let state = &job.state;
    let mut view = View::new(&job.host_env, &job.executable, &spec.network, &state.grants);
    for (path, name) in OWN_FOLDERS {
        view.add_own(path, slot.files().join(name));
    }
    let workspace = if let Task::Attach(workspace) = &job.task { Some(workspace) } else { None };
    let secrets = workspace.map(|_| home_secrets(&job.host_env, &spec.mounts)).unwrap_or_default();
    let mut private = vec![state.sandboxes.path(), state.snapshots.path(), state.grants.path(), &state.format_file];
    private.extend(secrets.iter().map(PathBuf::as_path));
    view.grant(&spec.mounts, &private, &slot.path)?;
    if let Some(workspace) = workspace {
        workspace.adapt(&mut view, &job.host_env);
    }
    for mount in spec.mounts.iter().filter(|mount| mount.writable) {
        state.grants.add(&mount.host)?;
    }
    let missing = missing_mount_points(&view);
    stored.placeholders.extend(missing.iter().filter_map(|path| Some(path.strip_prefix(slot.files()).ok()?.into())));
    // No kill frees these pages, so they must leave room for the command that removes them.
    view.shared_memory_bytes = spec.memory_mib.map(|mib| mib.min(1 << 30) << 19);

    let brief = brief(stored, &view);
    let listener = listen(slot, DAEMON_SOCKET)?;
    let stdio = || {
        let (ours, theirs) = UnixStream::pair()?;
        Ok(([OwnedFd::from(theirs), listener.try_clone()?.into()], ours))
    };
    let greet = |sandbox: UnixStream| {
        sandbox.set_read_timeout(Some(LAUNCH_TIMEOUT))?;
        message::send(&sandbox, &brief)?;
        Handles::receive(&sandbox)
    };
    let launch = Launch {
        view: &view,
        identity: stored.identity,
        argv: &[PROGRAM, ENTER_COMMAND],
        host_env: &job.host_env,
        bubblewrap: workspace.and_then(|workspace| workspace.bubblewrap.as_deref()),
    };
    // SAFETY: the caller vouches for the one thread.
    let (launcher, mut sandbox) = unsafe { launch.start(stdio, greet) }?;
    if let Some((listener, allowed)) = sandbox.proxy.take().zip(allowed) {
        proxy::serve(listener, allowed).step("start the proxy")?;
    }
    Ok((launcher, sandbox))
}

fn brief(stored: &Stored, view: &View) -> Brief {
    let spec = &stored.spec;
    let proxied = matches!(spec.network, Network::Allow(_));
    let mut env = view.env.clone();
    if proxied {
        env.extend(proxy_env());
    }
    env.extend(spec.env.clone());
    let granted = || view.binds().filter(|(_, bind)| bind.origin == Origin::Granted);
    let socket_grants = granted()
        .any(|(_, bind)| bind.folder && !bind.writable)
        .then(|| granted().filter(|(_, bind)| bind.writable || !bind.folder).map(|(path, _)| path.into()).collect());
    Brief {
        env,
        cpus: spec.cpus,
        memory_mib: spec.memory_mib,
        writes_to_host: granted().any(|(_, bind)| bind.writable),
        proxied,
        host_network: view.host_network,
        socket_grants,
        ends_background_jobs: stored.attached,
    }
}

/// In both spellings, since tools disagree on which they read.
fn proxy_env() -> Env {
    let url = format!("http://{PROXY_ADDRESS}");
    // Not every tool reads a range, so the usual address is spelled out too.
    let own = format!("localhost,127.0.0.1,::1,0.0.0.0,{HOSTNAME},127.0.0.0/8");
    let settings = [("http_proxy", &*url), ("https_proxy", &*url), ("no_proxy", &*own)];
    let spelled = settings
        .into_iter()
        .flat_map(|(name, value)| [(name.into(), value.into()), (name.to_uppercase(), value.into())]);
    spelled.chain([("NODE_USE_ENV_PROXY".into(), "1".into())]).collect()
}

fn listen(slot: &Slot, name: &str) -> io::Result<UnixListener> {
    let path = slot.short_path(name);
    if_present(std::fs::remove_file(&path))
        .and_then(|_| UnixListener::bind(&path))
        .on("listen on", slot.path.join(name))
}
