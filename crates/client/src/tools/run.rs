//! The tools that run something.

use serde_json::{Value, json};

use super::{MAX_TEXT_BYTES, Param, Tool, fitting};
use crate::{
    Kind, Result, Seconds,
    api::{Command, Finished, RunOptions, Sandbox},
    model::Fields,
    protocol::{CodeRequest, Start},
};

pub const COMMAND: Tool = Tool {
    name: "run_command",
    description: "Run a shell command in the sandbox, and get its stdout, stderr and exit code. Each call is a new shell \
                  with stdin closed: files persist, but the folder and variables do not. Start a server with \
                  `server >log 2>&1 &`. Long output keeps its start and its end.",
    params: &[
        Param::required("command", "string", "The line for `sh -c`."),
        Param::optional("cwd", "string", "The folder to run in. Default: the home folder."),
        Param::optional("timeout", "number", "Seconds before the command is killed. Default: 60."),
    ],
    read_only: false,
    run: |sandbox, input| Box::pin(command(sandbox, input)),
};

pub const CODE: Tool = Tool {
    name: "run_code",
    description: "Run a snippet of code in the sandbox, and get its stdout, stderr and exit code. Print what you want to \
                  see. Files persist between calls; do not count on variables to.",
    params: &[
        Param::required("code", "string", "The source."),
        Param::optional("language", "string", "python (default), javascript, typescript, shell or r."),
        Param::optional("timeout", "number", "Seconds before the code is stopped. Default: 30."),
    ],
    read_only: false,
    run: |sandbox, input| Box::pin(code(sandbox, input)),
};

fn timeout(input: &Fields, default: Seconds) -> Result<Seconds> {
    Seconds::positive("timeout", input.read("timeout", Some(default.get()))?)
}

fn limits(timeout: Seconds) -> RunOptions {
    RunOptions {
        // A model's loop that prints for ever is never silent, so this limits the whole run.
        deadline: Some(timeout),
        // More than is shown, so that the cut that is shown is made in one place.
        max_output_bytes: Some(2 * MAX_TEXT_BYTES),
        ..RunOptions::default()
    }
}

async fn command(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let limits = limits(timeout(&input, Start::DEFAULT_TIMEOUT)?);
    let options = RunOptions { shell: true, cwd: input.read("cwd", Some(String::new()))?, ..limits };
    result_of(sandbox.commands.run(Command::Line(input.read("command", None)?), options).await)
}

fn result_of(outcome: Result<Finished>) -> Result<Value> {
    let finished = outcome.map_err(|error| match error.kind {
        Kind::CommandTimeout => error.suggest("Raise timeout, or run it in the background."),
        _ => error,
    })?;
    let mut result = json!({ "exit_code": finished.exit.code() });
    add_output(&mut result, &finished.output.stdout, &finished.output.stderr);
    if let Some(signal) = finished.exit.signal {
        result["signal"] = signal.into();
    }
    if finished.exit.missed_output {
        result["truncated"] = true.into();
    }
    if finished.exit.out_of_memory {
        result["out_of_memory"] = true.into();
    }
    Ok(result)
}

async fn code(sandbox: &Sandbox, input: Fields<'_>) -> Result<Value> {
    let timeout = timeout(&input, CodeRequest::DEFAULT_TIMEOUT)?;
    let language = input.read("language", Some(CodeRequest::DEFAULT_LANGUAGE.into()))?;
    let request = CodeRequest { code: input.read("code", None)?, language, timeout, context_id: None, envs: None };
    let Some(finished) = sandbox.code.interpret(&request).await? else {
        return result_of(sandbox.code.run_as_process(request, limits(timeout)).await);
    };
    let mut result = json!({ "exit_code": finished.exit_code });
    let stdout = if finished.stdout.is_empty() { &finished.text } else { &finished.stdout };
    add_output(&mut result, stdout.as_bytes(), finished.stderr.as_bytes());
    Ok(result)
}

pub(super) fn add_output(result: &mut Value, stdout: &[u8], stderr: &[u8]) {
    for (key, bytes) in [("stdout", stdout), ("stderr", stderr)] {
        let text = String::from_utf8_lossy(bytes);
        result[key] = if fitting(text.chars(), MAX_TEXT_BYTES) == text.len() {
            text.into()
        } else {
            result["truncated"] = true.into();
            let head = &text[..fitting(text.chars(), MAX_TEXT_BYTES / 2)];
            let tail = &text[text.len() - fitting(text.chars().rev(), MAX_TEXT_BYTES / 2)..];
            format!("{head}\n[... output truncated: the middle is cut ...]\n{tail}").into()
        };
    }
}
