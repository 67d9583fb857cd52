//! The sandbox's first process, between the launcher and the daemon: the restrictions that both launchers share.

mod handshake;
mod landlock;
mod notices;
mod seccomp;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use rustix::process::{self, DumpableBehavior, Resource, Rlimit, Signal};
use rustix::thread::{self, CpuSet};

pub use handshake::{Brief, Handles, PROXY_ADDRESS};
pub use notices::Notices;

use super::context::Context;
use super::view::{HOME, USER};
use super::{Env, message, sys};

/// Processes and threads together, for the whole sandbox.
const MAX_TASKS: u64 = 2048;

/// What the daemon needs.
pub struct Confined {
    pub listener: UnixListener,
    pub user: String,
    pub home: PathBuf,
    pub env: Env,
    pub ends_background_jobs: bool,
    pub notices: Notices,
    pub memory_mib: Option<u64>,
    /// `openat2` is refused unless this is its fifth argument. Commands must never learn it.
    pub openat2_key: u64,
}

/// Finishes confining this process. Its standard input leads to the supervisor, and its output is the daemon's socket.
///
/// # Safety
/// Call it first in `main`, while the process has one thread and has opened nothing.
pub unsafe fn enter() -> io::Result<Confined> {
    if !process::getpid().is_init() {
        return Err(io::Error::other("only a launcher starts this command"));
    }
    // SAFETY: the caller vouches that nothing is open.
    unsafe { sys::shed_inheritance() }.step("close inherited descriptors")?;
    let supervisor = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let listener = UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    // A parent that died before this line is noticed at the handshake.
    process::set_parent_process_death_signal(Some(Signal::KILL)).step("tie the sandbox to its supervisor")?;
    let brief: Brief = message::receive(&supervisor).step("read the supervisor's brief")?;
    let handles = Handles::open(&brief)?;

    if !thread::capabilities(None)?.permitted.is_empty() {
        return Err(io::Error::other("the launcher left capabilities behind"));
    }
    process::setsid().step("leave the supervisor's session")?;
    // Commands share our uid. This keeps them out of our memory and descriptors.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).step("become non-dumpable")?;
    limit(Resource::Nproc, MAX_TASKS).step("cap processes")?;
    // At 1, unlike 0, the kernel also declines to pipe a crash to the host's core handler.
    limit(Resource::Core, 1).step("turn off core dumps")?;
    if let Some(cpus) = brief.cpus {
        keep_cpus(cpus).step("limit the cores")?;
    }
    thread::set_no_new_privs(true).step("set no_new_privs")?;
    landlock::restrict(&brief).step("apply Landlock")?;
    let openat2_key = sys::random()?;
    seccomp::install(&brief, openat2_key).step("install the seccomp filter")?;
    process::chdir(HOME).on("enter", HOME)?;

    let null = File::options().read(true).write(true).open("/dev/null")?;
    let notices = handles.hand_over(&supervisor).step("greet the supervisor")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    Ok(Confined {
        listener,
        user: USER.into(),
        home: HOME.into(),
        env: brief.env,
        ends_background_jobs: brief.ends_background_jobs,
        notices,
        memory_mib: brief.memory_mib,
        openat2_key,
    })
}

fn limit(resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(process::getrlimit(resource).maximum.map_or(most, |current| current.min(most)));
    Ok(process::setrlimit(resource, Rlimit { current: most, maximum: most })?)
}

/// Starts from a random core, so that many sandboxes spread over the machine.
fn keep_cpus(count: u32) -> io::Result<()> {
    let allowed = thread::sched_getaffinity(None)?;
    let allowed: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    let mut kept = CpuSet::new();
    let first = sys::random()? as usize % allowed.len();
    allowed.iter().cycle().skip(first).take(allowed.len().min(count as usize)).for_each(|&cpu| kept.set(cpu));
    Ok(thread::sched_setaffinity(None, &kept)?)
}
