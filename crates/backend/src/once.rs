//! One command in a confinement of its own, as a line that any shell can run.

use std::sync::Arc;

use abx_client::{Error, Kind, Result, Strings, api::Process, transport::Body};
use abx_confine::Workspace;

use crate::{Confinement, Job, sandbox};

/// The executable's first argument when it is to call [`start_once`].
pub const ONCE_COMMAND: &str = "__once";

/// The line carries these, so that it means the same in any environment.
const CARRIED: [&str; 5] = ["PATH", "HOME", "XDG_STATE_HOME", "ABX_STATE_DIR", "ABX_LAUNCHER"];

/// The executable's arguments, but for the command, which comes last.
pub fn once_arguments(confinement: &Confinement) -> Result<[String; 2]> {
    let mut env = confinement.host.env.clone();
    env.retain(|name, _| CARRIED.contains(&name.as_str()));
    Ok([ONCE_COMMAND.into(), serde_json::to_string(&(&confinement.workspace, env)).map_err(Error::internal)?])
}

/// Starts the command that the process's arguments give, in a confinement that the caller closes.
pub async fn start_once(stdin: Option<Body>) -> Result<(Confinement, Arc<Process>)> {
    let executable = std::env::current_exe().map_err(Error::internal)?;
    let misuse = || Kind::Value.error("only a line from wrapCommand starts this command");
    let mut arguments = std::env::args_os().skip(2).filter_map(|argument| argument.into_string().ok());
    let (plan, command) = arguments.next().zip(arguments.next()).ok_or_else(misuse)?;
    let (workspace, carried): (Workspace, Strings) = serde_json::from_str(&plan).map_err(|_| misuse())?;
    let work_dir = workspace.folder.as_deref().ok_or_else(misuse)?.to_string_lossy().into_owned();
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));

    let confinement = Confinement::new(workspace, own.chain(carried).collect(), executable);
    let job = Job { command, work_dir, timeout: None, max_output_bytes: usize::MAX };
    let process = sandbox::start(&confinement.enter().await?.sandbox.commands, &job, stdin).await?;
    Ok((confinement, process))
}
