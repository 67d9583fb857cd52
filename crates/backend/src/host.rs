//! Commands on this machine, unconfined.

use std::{
    future::pending,
    io::{self, Read},
    os::fd::OwnedFd,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
};

use abx_client::lock;
use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid},
};
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver, task::spawn_blocking, time::sleep};

use crate::{Job, Outcome, orphans};

/// Dropping the future kills the command.
pub async fn execute(job: Job, env: Vec<(String, String)>) -> Outcome {
    run(&job, env).await.unwrap_or_else(|error| {
        Outcome::default().failed(format!("Cannot run the command in {}: {error}", job.work_dir))
    })
}

async fn run(job: &Job, env: Vec<(String, String)>) -> io::Result<Outcome> {
    let [shell, arguments @ ..] = job.argv();
    let mut command = Command::new(shell);
    // With no `pre_exec` this is posix_spawn, which copies none of Node's memory.
    command.args(arguments).current_dir(&job.work_dir).env_clear().envs(env);
    let mut child = orphans::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let pipes = child.stdout.take().zip(child.stderr.take()).expect("both were piped");
    let family = Family(Arc::new(Mutex::new(Some(Pid::from_child(&child)))));
    let leader = family.0.clone();
    // Not tokio's own waiting, whose SIGCHLD handler would compete with Node's.
    let mut ended = spawn_blocking(move || see_out(child, &leader));

    let cap = job.max_output_bytes;
    let (mut stdout, mut stderr) = (Stream::new(pipes.0.into(), cap)?, Stream::new(pipes.1.into(), cap)?);
    let expiry = async {
        match job.timeout {
            Some(timeout) => sleep(timeout).await,
            None => pending().await,
        }
    };
    let (status, timed_out) = tokio::select! {
        biased;
        status = &mut ended => (Some(status??), false),
        () = expiry => (None, true),
        () = stdout.until_overflow() => (None, false),
        () = stderr.until_overflow() => (None, false),
    };
    if status.is_none() {
        spawn_blocking(|| drop(family)).await?;
        ended.await??;
    }
    let raw_exit_code = status.and_then(|status| status.code());
    Ok(Outcome { stdout: stdout.finish()?, stderr: stderr.finish()?, raw_exit_code, timed_out }.within(cap))
}

/// Holds the shell's pid until it is reaped, after which the number may be another's. Dropping it kills them all.
struct Family(Arc<Mutex<Option<Pid>>>);

impl Drop for Family {
    fn drop(&mut self) {
        if let Some(leader) = *lock(&self.0) {
            abx_family::kill(leader);
        }
    }
}

/// Waits for the shell, and kills what it left in the background.
fn see_out(mut child: Child, leader: &Mutex<Option<Pid>>) -> io::Result<ExitStatus> {
    let pid = Pid::from_child(&child);
    let exited = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
    lock(leader).take();
    if exited.is_ok() {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    orphans::forget(child.id());
    child.wait()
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

    async fn until_overflow(&mut self) {
        while let Ok(1..) = self.pipe.read_buf(&mut self.bytes).await {}
        if self.pipe.limit() > 0 {
            pending().await
        }
    }

    /// Adds what the pipe holds now. A process that slipped away may keep it open for good.
    fn finish(mut self) -> io::Result<Vec<u8>> {
        let room = self.pipe.limit();
        let pipe = std::fs::File::from(self.pipe.into_inner().into_nonblocking_fd()?);
        match pipe.take(room).read_to_end(&mut self.bytes) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(self.bytes),
        }
    }
}
