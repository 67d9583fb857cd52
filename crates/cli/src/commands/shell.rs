//! `shell`: this terminal, joined to a PTY in the sandbox; or, with no terminal, a script on stdin.

use std::io::{self, IsTerminal};

use abx_client::{
    Error, Kind, Result, Seconds,
    api::{Command, KillOnDrop, Process, RunOptions, Sandbox},
    protocol::Inlet,
};
use console::Term;
use futures_util::{StreamExt, TryStreamExt};

use crate::{args::NewSandbox, context::Context, stdio};

pub async fn shell(context: &Context, id: Option<String>, new: &NewSandbox) -> Result<u8> {
    if context.printer.json && io::stdin().is_terminal() {
        return Err(Kind::Value
            .error("A shell on a terminal has no JSON form.")
            .suggest("Leave out --json, or pipe a script in."));
    }
    match id {
        Some(id) => start(context, &context.connect(&id).await?).await,
        None => start(context, &context.local_unless_chosen().temporary(new).await?.0).await,
    }
}

async fn start(context: &Context, sandbox: &Sandbox) -> Result<u8> {
    let shell = Command::Line("command -v bash >/dev/null && exec bash; exec sh".into());
    if io::stdin().is_terminal() {
        return attach(sandbox, shell).await;
    }
    let options = RunOptions { timeout: Some(Seconds::FOREVER), ..RunOptions::default() };
    super::exec::attend(sandbox, shell, options, context.printer, false).await
}

fn size() -> (u32, u32) {
    let (rows, cols) = Term::stdout().size();
    (cols.into(), rows.into())
}

async fn attach(sandbox: &Sandbox, shell: Command) -> Result<u8> {
    let running = KillOnDrop::new(sandbox.commands.terminal(shell, size(), RunOptions::default()).await?);
    let _raw = stdio::RawMode::enter();
    // Typing and resizing fail once the shell has gone, and the relay says how it went.
    let inputs = async {
        tokio::join!(forward_keys(&running.process), follow_size(&running.process), std::future::pending::<()>())
    };
    tokio::select! {
        code = stdio::relay(&running.process) => code,
        _ = inputs => unreachable!("one of them never ends"),
    }
}

async fn forward_keys(process: &Process) -> Result<()> {
    let (selector, mut keys) = (process.selector()?, stdio::stdin_chunks());
    while let Some(bytes) = keys.try_next().await? {
        process.commands().send_input(selector.clone(), bytes, Inlet::Pty).await?;
    }
    Ok(())
}

async fn follow_size(process: &Process) -> Result<()> {
    let mut changes = stdio::resizes().map_err(Error::internal)?;
    while changes.next().await.is_some() {
        process.commands().resize(&process.selector()?, size()).await?;
    }
    Ok(())
}
