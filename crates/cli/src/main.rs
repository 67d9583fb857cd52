//! The command `abx-native`.

mod args;
mod commands;
mod context;
mod logging;
mod mcp;
mod output;
mod signals;
mod stdio;

use std::process::ExitCode;

use abx_client::{Error, Kind, cancellable};
use clap::{Parser, error::ErrorKind};

use crate::{args::Cli, context::Context, output::Printer};

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == abx_backend::ONCE_COMMAND) {
        return finish(run_wrapped(), Printer { json: false });
    }
    // SAFETY: nothing has run yet, so there is one thread.
    unsafe { signals::follow_parent() };
    let cli = Cli::try_parse().unwrap_or_else(|usage| exit_for_usage(&usage));
    let printer = Printer { json: cli.json };
    finish(run(cli, printer), printer)
}

fn finish(work: impl Future<Output = abx_client::Result<u8>>, printer: Printer) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal);
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(work);
        // A thread may be reading stdin, which need never end.
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(outcome.unwrap_or_else(|error| {
        printer.error(&error);
        exit_code_for(&error)
    }))
}

/// A signal cancels the command, whose clean-up then runs to its end.
async fn run(cli: Cli, printer: Printer) -> abx_client::Result<u8> {
    let mut signal = signals::listen().map_err(Error::internal)?;
    let context = Context::new(cli.provider, cli.region, printer)?;
    logging::start(context.host.var("ABX_LOG"));
    let mut caught = None;
    let outcome =
        cancellable(commands::dispatch(cli.command, &context), async { caught = (&mut signal).await.ok() }).await;
    signal.close();
    if let Some(number) = caught.or_else(|| signal.try_recv().ok()) {
        signals::die_of(number);
    }
    outcome.unwrap_or_else(|| Err(Error::internal("the thread that listens for signals ended")))
}

/// A line from `LinuxSandbox.wrapCommand`.
async fn run_wrapped() -> abx_client::Result<u8> {
    let (confinement, process) = abx_backend::start_once(stdio::stdin_body(true).await?).await?;
    let code = stdio::relay(&process).await;
    confinement.close().await.and(code)
}

fn exit_code_for(error: &Error) -> u8 {
    match error.kind {
        Kind::InvalidApiKey | Kind::TokenExpired | Kind::InvalidCredentials | Kind::TokenExchange => 3,
        Kind::TemplateNotFound | Kind::SandboxNotFound | Kind::FileNotFound => 4,
        Kind::CommandTimeout => 5,
        Kind::QuotaExceeded => 6,
        _ => 1,
    }
}

fn exit_for_usage(usage: &clap::Error) -> ! {
    let json = std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
    if !(json && usage.use_stderr()) {
        usage.exit();
    }
    let text = usage.to_string();
    let problem = match usage.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "a subcommand is required",
        _ => text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "),
    };
    Printer { json }.error(&Kind::Value.error(problem).suggest("Run it with --help."));
    std::process::exit(usage.exit_code())
}
