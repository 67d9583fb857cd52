//! One command in a confinement of its own, as a line that any shell can run.

use std::io::{self, Write};

use abx_client::{
    Error, Kind, Result, Strings,
    protocol::events::{Channel, ProcessEvent},
    transport::Body,
};
use abx_confine::Workspace;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::AsyncReadExt;

use crate::{Confinement, Job, sandbox};

/// The executable's first argument when it is to call [`run_once`].
pub const ONCE_COMMAND: &str = "__once";

/// The line carries these, so that it means the same in any environment.
const CARRIED: [&str; 5] = ["PATH", "HOME", "XDG_STATE_HOME", "ABX_STATE_DIR", "ABX_LAUNCHER"];

/// The executable's arguments, but for the command, which comes last.
pub fn once_arguments(confinement: &Confinement) -> Result<[String; 2]> {
    let mut env = confinement.host.env.clone();
    env.retain(|name, _| CARRIED.contains(&name.as_str()));
    Ok([ONCE_COMMAND.into(), serde_json::to_string(&(&confinement.workspace, env)).map_err(Error::internal)?])
}

/// Runs the command that the process's arguments give, on its standard streams, and exits as the command did.
pub fn run_once() -> ! {
    // It is never dropped, which would wait for standard input.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.as_ref().map_err(Error::internal).and_then(|runtime| runtime.block_on(run()));
    std::process::exit(outcome.inspect_err(|error| eprintln!("{error}")).unwrap_or(1))
}

async fn run() -> Result<i32> {
    let executable = std::env::current_exe().map_err(Error::internal)?;
    let misuse = || Kind::Value.error("only a line from wrapCommand starts this command");
    let mut arguments = std::env::args_os().skip(2).filter_map(|argument| argument.into_string().ok());
    let (plan, command) = arguments.next().zip(arguments.next()).ok_or_else(misuse)?;
    let (workspace, carried): (Workspace, Strings) = serde_json::from_str(&plan).map_err(|_| misuse())?;
    let work_dir = workspace.folder.as_deref().ok_or_else(misuse)?.to_string_lossy().into_owned();
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));

    let confinement = Confinement::new(workspace, own.chain(carried).collect(), executable);
    let job = Job { command, work_dir, timeout: None, max_output_bytes: usize::MAX };
    let entered = confinement.enter().await?;
    let mut batches = sandbox::start(&entered.sandbox.commands, &job, Some(standard_input())).await?.events();
    let mut code = 1;
    while let Some(batch) = batches.try_next().await? {
        for event in batch {
            let written = match event {
                ProcessEvent::Output(Channel::Stdout, bytes) => {
                    io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())
                }
                ProcessEvent::Output(_, bytes) => io::stderr().write_all(&bytes),
                ProcessEvent::Ended(exit) => {
                    code = exit.code();
                    Ok(())
                }
                _ => Ok(()),
            };
            written.map_err(|error| Kind::Other.error(format!("Cannot pass on the output: {error}")))?;
        }
    }
    confinement.close().await?;
    Ok(code)
}

fn standard_input() -> Body {
    let chunks = stream::unfold(tokio::io::stdin(), async |mut input| {
        let mut chunk = Vec::with_capacity(64 << 10);
        matches!(input.read_buf(&mut chunk).await, Ok(1..)).then(|| (Ok(chunk.into()), input))
    });
    Body::Stream { chunks: chunks.boxed(), length: None }
}
