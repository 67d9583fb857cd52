//! `run`, `exec` and `sandbox process`.

use abx_client::{
    Result, Seconds,
    api::{Command, KillOnDrop, Reading, RunOptions, Sandbox},
    model::{ProcessId, ProcessInfo},
    protocol::{Behaviour, Signal, events::ChunkDecoder},
};
use futures_util::TryStreamExt;
use serde_json::json;

use crate::{
    args::{Exec, NewSandbox, ProcessCommand, Program},
    context::Context,
    output::{Printer, json_line, printable, table},
    stdio,
};

fn prepare(program: Program, timeout: Option<f64>) -> Result<(Command, RunOptions)> {
    let Program { cwd, mut words } = program;
    let command = if words.len() == 1 { Command::Line(words.remove(0)) } else { Command::Argv(words) };
    let timeout = Some(timeout.map_or(Ok(Seconds::FOREVER), |seconds| Seconds::zero_or_more("timeout", seconds))?);
    Ok((command, RunOptions { timeout, cwd: cwd.unwrap_or_default(), ..RunOptions::default() }))
}

pub async fn run(context: &Context, new: &NewSandbox, timeout: Option<f64>, program: Program) -> Result<u8> {
    let (command, options) = prepare(program, timeout)?;
    let (sandbox, _) = context.local_unless_chosen().temporary(new).await?;
    attend(&sandbox, command, options, context.printer, false).await
}

pub async fn exec(context: &Context, args: Exec) -> Result<u8> {
    let (command, options) = prepare(args.program, Some(args.timeout))?;
    let options = RunOptions { env: Some(args.env.into_iter().collect()), ..options };
    let sandbox = context.connect(&args.id).await?;
    if !args.background {
        return attend(&sandbox, command, options, context.printer, args.stream).await;
    }
    let process = sandbox.commands.start(command, options, Reading::Later).await?;
    process.selector()?;
    let pid = json!(process.pid());
    context.printer.result(&json!({ "pid": pid }), || pid.to_string()).await?;
    Ok(0)
}

/// Runs the command with this process's stdin, and kills it if this stops first.
pub async fn attend(
    sandbox: &Sandbox,
    command: Command,
    options: RunOptions,
    printer: Printer,
    stream: bool,
) -> Result<u8> {
    let options = RunOptions { stdin: stdio::stdin_body(sandbox.commands.can_close_stdin()).await?, ..options };
    if printer.json && !stream {
        let finished = sandbox.commands.run(command, options).await?;
        let [stdout, stderr] =
            [&finished.output.stdout, &finished.output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let (exit, execution_time) = (&finished.exit, finished.elapsed.as_secs_f64());
        let result = json!({
            "stdout": stdout, "stderr": stderr, "exit_code": exit.code(), "execution_time": execution_time, "signal": exit.signal,
        });
        printer.result(&result, String::new).await?;
        return Ok(stdio::exit_code(exit));
    }
    let running = sandbox.commands.launch(command, options, Reading::Chunks)?;
    if printer.json { print_chunks(&running).await } else { stdio::relay(&running.process).await }
}

async fn print_chunks(running: &KillOnDrop) -> Result<u8> {
    let (mut events, mut decoder) = (running.process.clone().events(), ChunkDecoder::new(Behaviour::Corrected));
    while let Some(batch) = events.try_next().await? {
        let mut chunks = Vec::new();
        batch.into_iter().for_each(|event| decoder.decode(event, &mut chunks));
        let lines: String = chunks.iter().map(|chunk| json_line(chunk) + "\n").collect();
        if !stdio::write(&mut tokio::io::stdout(), lines.as_bytes()).await? {
            return Ok(stdio::CLOSED_PIPE);
        }
    }
    Ok(stdio::exit_code(&running.process.wait().await?.exit))
}

pub async fn process(context: &Context, command: ProcessCommand) -> Result<()> {
    match command {
        ProcessCommand::List { id } => {
            let processes = context.connect(&id).await?.commands.list().await?;
            let row = |ProcessInfo { pid, command, status }| match pid {
                ProcessId::Number(pid) => [pid.to_string(), command, status],
                ProcessId::Text(pid) => [pid, command, status],
            };
            context
                .printer
                .result(&json!(processes), || table(["PID", "Command", "Status"], processes.iter().cloned().map(row)))
                .await
        }
        ProcessCommand::Signal { id, pid, signal } => {
            let (process, signal) =
                (ProcessId::Text(pid.clone()).try_into()?, Signal::new(signal.parse().ok(), &signal)?);
            context.connect(&id).await?.commands.send_signal(&process, signal).await?;
            let signal = signal as u8;
            context
                .printer
                .result(&json!({ "pid": pid, "signal": signal }), || {
                    printable(&format!("Sent signal {signal} to {pid}."))
                })
                .await
        }
    }
}
