//! The subcommands. Each gives the process's exit code.

pub mod copy;
mod doctor;
mod exec;
mod files;
mod sandboxes;
mod serve;
mod shell;

use abx_client::Result;
use clap::CommandFactory;

use crate::{
    args::{Cli, Command, Inside},
    context::Context,
    mcp, output,
};

pub async fn dispatch(command: Command, context: &Context) -> Result<u8> {
    let done = match command {
        Command::Run { sandbox, timeout, program } => return exec::run(context, &sandbox, timeout, program).await,
        Command::Exec(args) => return exec::exec(context, args).await,
        Command::Shell { id, sandbox } => return shell::shell(context, id, &sandbox).await,
        Command::Doctor => return doctor::doctor(context).await,
        Command::Create(args) => sandboxes::create(context, args).await,
        Command::List { status, limit } => sandboxes::list(context, status, limit).await,
        Command::Kill { id, yes, .. } => sandboxes::kill(context, id, yes).await,
        Command::Cp { source, destination, exclude } => copy::cp(context, &source, &destination, exclude).await,
        Command::Sandbox(Inside::Files(command)) => files::files(context, command).await,
        Command::Sandbox(Inside::Process(command)) => exec::process(context, command).await,
        Command::Serve { port, api_key, grants } => serve::serve(context, port, api_key, grants).await,
        Command::Mcp { grants } => mcp::serve(context.clone(), grants).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "abx-native", &mut script);
            output::line(String::from_utf8_lossy(&script).trim_end()).await
        }
    };
    done.map(|()| 0)
}
