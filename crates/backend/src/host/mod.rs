//! Commands on this machine, unconfined.

mod file;
#[cfg(unix)]
mod orphans;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::{future::pending, io};

use abx_family::LINGER;
use tokio::{
    io::{AsyncReadExt, Take},
    time::{sleep, timeout},
};

pub use self::file::read_ordinary;
use self::os::{Family, Pipe};
use crate::{Job, Outcome};

/// Dropping the future kills the command.
pub async fn execute(job: Job, env: Vec<(String, String)>) -> Outcome {
    run(&job, env).await.unwrap_or_else(|error| {
        Outcome::default().failed(format!("Cannot run the command in {}: {error}", job.work_dir))
    })
}

async fn run(job: &Job, env: Vec<(String, String)>) -> io::Result<Outcome> {
    let (mut family, pipes) = Family::start(job, env)?;
    let cap = job.max_output_bytes;
    let [mut stdout, mut stderr] = pipes.map(|pipe| Stream::new(pipe, cap));
    let expiry = async {
        match job.timeout {
            Some(timeout) => sleep(timeout).await,
            None => pending().await,
        }
    };
    let (mut exit, mut timed_out) = (None, false);
    tokio::select! {
        biased;
        code = family.exit_code() => exit = Some(code?),
        () = expiry => timed_out = true,
        () = stdout.until_overflow() => {}
        () = stderr.until_overflow() => {}
    }
    if exit.is_some() {
        let _ = timeout(LINGER, async { tokio::join!(stdout.read_on(), stderr.read_on()) }).await;
        drop(family);
    } else {
        family.kill().await?;
    }
    let (stdout, stderr) = (stdout.finish().await?, stderr.finish().await?);
    Ok(Outcome { stdout, stderr, raw_exit_code: exit.flatten(), timed_out, failure: None }.within(cap))
}

/// Reads one byte past the cap, which tells an overflow from an exact fit.
struct Stream {
    pipe: Take<Pipe>,
    bytes: Vec<u8>,
}

impl Stream {
    fn new(pipe: Pipe, cap: usize) -> Self {
        Self { pipe: pipe.take((cap as u64).saturating_add(1)), bytes: Vec::new() }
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

    async fn finish(mut self) -> io::Result<Vec<u8>> {
        os::read_rest(self.pipe, &mut self.bytes).await?;
        Ok(self.bytes)
    }
}
