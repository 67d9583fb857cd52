//! A command as a job object, in the `sh` that `PATH` gives, such as Git's.

use std::{io, pin::Pin, process::Stdio};

use abx_family::LINGER;
use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::{
    io::{AsyncRead, AsyncReadExt, Take},
    time::timeout,
};

use crate::Job;

const CREATE_NO_WINDOW: u32 = 0x0800_0000;
/// The command travels in a variable, since a Windows program splits its own command line and may expand it.
const VARIABLE: &str = "ABX_COMMAND";

pub type Pipe = Pin<Box<dyn AsyncRead + Send>>;

/// The shell and all that it started. The system kills them when this is dropped, or this process dies.
pub struct Family(Box<dyn ChildWrapper>);

impl Family {
    /// Gives our ends of its stdout and stderr, too.
    pub fn start(job: &Job, env: Vec<(String, String)>) -> io::Result<(Self, [Pipe; 2])> {
        let mut shell = CommandWrap::with_new("sh", |shell| {
            shell.args(["-c", &format!("eval \"unset {VARIABLE}; ${VARIABLE}\"")]).current_dir(&job.work_dir);
            shell.env_clear().envs(env).env(VARIABLE, &job.command);
            shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        });
        shell.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(KillOnDrop).wrap(JobObject);
        let mut child = shell.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("no sh is on PATH; Git for Windows has one in its bin folder"),
            _ => error,
        })?;
        let (stdout, stderr) = child.stdout().take().zip(child.stderr().take()).expect("both were piped");
        Ok((Self(child), [Box::pin(stdout), Box::pin(stderr)]))
    }

    /// Waits for the shell alone.
    pub async fn exit_code(&mut self) -> io::Result<Option<i32>> {
        Ok(self.0.inner_mut().wait().await?.code())
    }

    pub async fn kill(mut self) -> io::Result<()> {
        self.0.start_kill()
    }
}

/// The job's end closes the pipe, unless it was handed to a process outside.
pub async fn read_rest(mut pipe: Take<Pipe>, bytes: &mut Vec<u8>) -> io::Result<()> {
    timeout(LINGER, pipe.read_to_end(bytes)).await.map_or(Ok(()), |read| read.map(drop))
}
