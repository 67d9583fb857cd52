//! Commands on this machine, unconfined.

use std::{
    ffi::CString,
    fs::File,
    future::pending,
    io::{self, Read},
    os::fd::OwnedFd,
};

use abx_family::{ChildEnds, LINGER, Plan, c_strings};
use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process_group, waitid, waitpid},
};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe::Receiver,
    runtime::Handle,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{Job, Outcome, orphans};

/// Dropping the future kills the command.
pub async fn execute(job: Job, env: Vec<(String, String)>) -> Outcome {
    run(&job, env).await.unwrap_or_else(|error| {
        Outcome::default().failed(format!("Cannot run the command in {}: {error}", job.work_dir))
    })
}

async fn run(job: &Job, env: Vec<(String, String)>) -> io::Result<Outcome> {
    let (mut family, [stdout, stderr]) = start(job, env)?;
    let leader = family.leader;
    // Not tokio's own waiting, whose SIGCHLD handler would compete with Node's.
    let exit = spawn_blocking(move || exit_code(leader));

    let cap = job.max_output_bytes;
    let (mut stdout, mut stderr) = (Stream::new(stdout, cap)?, Stream::new(stderr, cap)?);
    let expiry = async {
        match job.timeout {
            Some(timeout) => sleep(timeout).await,
            None => pending().await,
        }
    };
    let (mut raw_exit_code, mut timed_out) = (None, false);
    tokio::select! {
        biased;
        code = exit => (raw_exit_code, family.exited) = (code??, true),
        () = expiry => timed_out = true,
        () = stdout.until_overflow() => {}
        () = stderr.until_overflow() => {}
    }
    if family.exited {
        let _ = timeout(LINGER, async { tokio::join!(stdout.read_on(), stderr.read_on()) }).await;
    } else {
        spawn_blocking(move || abx_family::kill(leader)).await?;
    }
    drop(family);
    Ok(Outcome { stdout: stdout.finish()?, stderr: stderr.finish()?, raw_exit_code, timed_out }.within(cap))
}

/// Gives our ends of its stdout and stderr, too.
fn start(job: &Job, env: Vec<(String, String)>) -> io::Result<(Family, [OwnedFd; 2])> {
    let argv = c_strings(job.argv().into_iter().map(String::from))?;
    let env = c_strings(env.iter().map(|(name, value)| format!("{name}={value}")))?;
    let ((our_stdout, stdout), (our_stderr, stderr)) = (io::pipe()?, io::pipe()?);
    let ends = ChildEnds::Pipes { stdin: None, stdout: stdout.into(), stderr: stderr.into() };
    let folder = File::open(&job.work_dir)?.into();
    let plan = Plan::new(&folder, &ends)?;
    let leader = orphans::watch(|| plan.run(&argv[0], argv.iter().map(CString::as_c_str), &env))?;
    Ok((Family { leader, exited: false, runtime: Handle::current() }, [our_stdout.into(), our_stderr.into()]))
}

/// Waits for the shell, and leaves it unreaped. `None` if a signal ended it.
fn exit_code(leader: Pid) -> io::Result<Option<i32>> {
    let status = retry_on_intr(|| waitid(WaitId::Pid(leader), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT))?;
    Ok(status.and_then(|status| status.exit_status()))
}

/// The shell and all that it started. Dropping it kills them, and only then reaps the shell and so frees its number.
struct Family {
    leader: Pid,
    exited: bool,
    runtime: Handle,
}

impl Drop for Family {
    fn drop(&mut self) {
        let leader = self.leader;
        if self.exited {
            let _ = kill_process_group(leader, Signal::KILL);
        }
        let kill = if self.exited { abx_family::kill_survivors } else { abx_family::kill };
        self.runtime.spawn_blocking(move || {
            kill(leader);
            orphans::forget(leader);
            let _ = retry_on_intr(|| waitpid(Some(leader), WaitOptions::empty()));
        });
    }
}

/// Reads one byte past the cap, which tells an overflow from an exact fit.
struct Stream {
    pipe: tokio::io::Take<Receiver>,
    bytes: Vec<u8>,
}

impl Stream {
    fn new(pipe: OwnedFd, cap: usize) -> io::Result<Self> {
        Ok(Self { pipe: Receiver::from_owned_fd(pipe)?.take((cap as u64).saturating_add(1)), bytes: Vec::new() })
    }

    async fn read_on(&mut self) {
        while let Ok(1..) = self.pipe.read_buf(&mut self.bytes).await {}
    }

    async fn until_overflow(&mut self) {
        self.read_on().await;
        if self.pipe.limit() > 0 {
            pending().await
        }
    }

    /// Adds what the pipe holds now. A process that slipped away may keep it open for good.
    fn finish(mut self) -> io::Result<Vec<u8>> {
        let room = self.pipe.limit();
        let pipe = File::from(self.pipe.into_inner().into_nonblocking_fd()?);
        match pipe.take(room).read_to_end(&mut self.bytes) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(self.bytes),
        }
    }
}
