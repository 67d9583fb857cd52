//! A command as a session of its own.

use std::{
    ffi::CString,
    fs::File,
    io::{self, Read},
    os::fd::OwnedFd,
};

use abx_family::{ChildEnds, Plan, c_strings};
use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process_group, waitid, waitpid},
};
pub use tokio::net::unix::pipe::Receiver as Pipe;
use tokio::{io::Take, runtime::Handle, sync::oneshot, task::spawn_blocking};

use super::orphans;
use crate::Job;

/// The shell and all that it started. Dropping it kills them, and only then reaps the shell and so frees its number.
pub struct Family {
    leader: Pid,
    state: State,
    runtime: Handle,
}

enum State {
    Running,
    /// The shell, at least.
    Exited,
    Killed,
}

impl Family {
    /// Gives our ends of its stdout and stderr, too.
    pub fn start(job: &Job, env: Vec<(String, String)>) -> io::Result<(Self, [Pipe; 2])> {
        let argv = c_strings(job.argv().into_iter().map(String::from))?;
        let env = c_strings(env.iter().map(|(name, value)| format!("{name}={value}")))?;
        let ((our_stdout, stdout), (our_stderr, stderr)) = (io::pipe()?, io::pipe()?);
        let ends = ChildEnds::Pipes { stdin: None, stdout: stdout.into(), stderr: stderr.into() };
        let folder = File::open(&job.work_dir)?.into();
        let plan = Plan::new(&folder, &ends)?;
        let leader = orphans::watch(|| plan.run(&argv[0], argv.iter().map(CString::as_c_str), &env))?;
        let family = Self { leader, state: State::Running, runtime: Handle::current() };
        let watch = |end: io::PipeReader| Pipe::from_owned_fd(OwnedFd::from(end));
        Ok((family, [watch(our_stdout)?, watch(our_stderr)?]))
    }

    /// Waits for the shell, and leaves it unreaped. `None` if a signal ended it.
    ///
    /// Not tokio's own waiting, which reaps, and whose SIGCHLD handler would compete with Node's.
    pub async fn exit_code(&mut self) -> io::Result<Option<i32>> {
        let leader = self.leader;
        let ask = move |options| {
            let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            retry_on_intr(|| waitid(WaitId::Pid(leader), options)).map(|exit| exit.map(|exit| exit.exit_status()))
        };
        let _ = await_exit(leader).await;
        // A debugger may hold on to a process that has exited, so even then only another thread may wait.
        let code = match ask(WaitIdOptions::NOHANG)? {
            Some(code) => code,
            None => spawn_blocking(move || ask(WaitIdOptions::empty())).await??.flatten(),
        };
        self.state = State::Exited;
        Ok(code)
    }

    /// Returns once each has been signalled.
    pub async fn kill(mut self) -> io::Result<()> {
        let (signalled, done) = oneshot::channel();
        self.state = State::Killed;
        self.reap_after(move |leader| {
            abx_family::kill(leader);
            let _ = signalled.send(());
        });
        done.await.map_err(io::Error::other)
    }

    /// On another thread, since finding a family reads every process's details, and dying may take a while.
    fn reap_after(&self, kill: impl FnOnce(Pid) + Send + 'static) {
        let leader = self.leader;
        self.runtime.spawn_blocking(move || {
            kill(leader);
            reap(leader);
        });
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        match self.state {
            State::Running => self.reap_after(abx_family::kill),
            State::Exited if abx_family::is_newest(self.leader) => reap(self.leader),
            State::Exited => {
                let _ = kill_process_group(self.leader, Signal::KILL);
                self.reap_after(abx_family::kill_survivors);
            }
            State::Killed => {}
        }
    }
}

fn reap(leader: Pid) {
    orphans::forget(leader);
    let _ = retry_on_intr(|| waitpid(Some(leader), WaitOptions::empty()));
}

/// Without a thread, which takes Linux 5.3.
#[cfg(target_os = "linux")]
async fn await_exit(leader: Pid) -> io::Result<()> {
    use tokio::io::{Interest, unix::AsyncFd};
    let process = rustix::process::pidfd_open(leader, rustix::process::PidfdFlags::empty())?;
    // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is registered.
    let process = unsafe { AsyncFd::register_with_interest(process, Interest::READABLE) }?;
    process.readable().await.map(drop)
}

#[cfg(not(target_os = "linux"))]
async fn await_exit(_: Pid) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Only what the pipe holds now. A process that slipped away may keep it open for good.
pub async fn read_rest(pipe: Take<Pipe>, bytes: &mut Vec<u8>) -> io::Result<()> {
    let room = pipe.limit();
    match File::from(pipe.into_inner().into_nonblocking_fd()?).take(room).read_to_end(bytes) {
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
        _ => Ok(()),
    }
}
