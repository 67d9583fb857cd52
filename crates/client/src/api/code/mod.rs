//! Running a snippet of code: in the sandbox's code interpreter if it has one, else as a process.

mod languages;
mod snippet;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use serde_json::{Value, json};

use self::{
    languages::{MISSING, NEED},
    snippet::Snippet,
};
use super::{Command, Commands, Finished, RunOptions};
use crate::{
    Error, Kind, Result,
    model::CodeResult,
    protocol::{CodeProtocol, CodeRequest},
    unique_name,
};

#[derive(Clone)]
pub enum Interpreter {
    /// The sandbox may have one. A 404 says that it does not.
    Maybe(Arc<dyn CodeProtocol>),
    Absent,
    /// The sandbox lacks the `code` capability.
    Forbidden,
}

#[derive(Clone)]
pub struct Code {
    interpreter: Interpreter,
    commands: Option<Commands>,
    found_absent: Arc<AtomicBool>,
}

impl Code {
    pub fn new(interpreter: Interpreter, commands: Option<Commands>) -> Self {
        Self { interpreter, commands, found_absent: Arc::default() }
    }

    pub fn interpreter(&self) -> Result<&dyn CodeProtocol> {
        match &self.interpreter {
            Interpreter::Maybe(protocol) => Ok(&**protocol),
            Interpreter::Absent => {
                Err(Error::unsupported("code contexts", "this provider runs each snippet as a new process"))
            }
            Interpreter::Forbidden => Err(Error::unsupported("code", "this sandbox's template does not declare it")),
        }
    }

    /// Makes the next run ask the interpreter again.
    pub fn reset_availability(&self) {
        self.found_absent.store(false, Relaxed);
    }

    pub async fn run(&self, request: CodeRequest) -> Result<CodeResult> {
        super::commands::check_env(request.envs.as_ref())?;
        if let Some(result) = self.interpret(&request).await? {
            return Ok(result);
        }
        let limits = RunOptions { timeout: Some(request.timeout), ..RunOptions::default() };
        let Finished { output, exit, elapsed, .. } = self.run_as_process(request, limits).await?.whole()?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        result(
            &json!({ "stdout": stdout, "stderr": stderr, "exitCode": exit.code(), "executionTime": elapsed.as_secs_f64() }),
        )
    }

    /// `None` if there is no interpreter, so that a process must stand in.
    pub(crate) async fn interpret(&self, request: &CodeRequest) -> Result<Option<CodeResult>> {
        if matches!(self.interpreter, Interpreter::Absent) || self.found_absent.load(Relaxed) {
            return Ok(None);
        }
        match self.interpreter()?.run_code(request).await {
            Err(error) if error.status() == Some(404) && self.commands.is_some() && request.context_id.is_none() => {
                self.found_absent.store(true, Relaxed);
                Ok(None)
            }
            reply => result(&reply?).map(Some),
        }
    }

    /// `limits` bound its time and its output.
    pub(crate) async fn run_as_process(&self, request: CodeRequest, limits: RunOptions) -> Result<Finished> {
        let Some(commands) = self.commands.as_ref().filter(|_| request.context_id.is_none()) else {
            return Err(Error::unsupported("code contexts", "this sandbox runs each snippet as a new process"));
        };
        let language = languages::named(&request.language)?;
        // The `abx` CLI's contract names the program that an interpreter's stand-by runs.
        let use_launcher = matches!(self.interpreter, Interpreter::Absent) || language.program == "tsx";
        let folder = if use_launcher && language.in_working_folder { "./." } else { "/tmp/" };
        let mut file = Snippet::at(format!("{folder}{}.{}", unique_name(), language.extension), commands);
        file.write(commands, &request.code).await?;

        let command = match use_launcher {
            true => Command::script(&[NEED, language.launcher].concat(), [&*file.path]),
            false => Command::Argv(vec![language.program.into(), file.path.clone()]),
        };
        let finished = commands.run(command, RunOptions { env: request.envs, ..limits }).await;
        file.remove().await;
        match finished? {
            finished if finished.exit.code() == 127 && finished.output.stderr.trim_ascii() == MISSING.as_bytes() => {
                let (program, name) = (language.program, language.names[0]);
                Err(Kind::CodeExecution
                    .error(format!("Cannot run {name}: the sandbox has no {program} on its PATH."))
                    .suggest(format!("Install {program} in the sandbox, or use a template that has it.")))
            }
            finished => Ok(finished),
        }
    }
}

fn result(reply: &Value) -> Result<CodeResult> {
    let either = |wire: &str, own: &str| if reply[wire].is_null() { &reply[own] } else { &reply[wire] };
    let mut result = CodeResult::from_json(&json!({
        "stdout": reply["stdout"],
        "stderr": reply["stderr"],
        "text": reply["text"],
        "exit_code": either("exitCode", "exit_code"),
        "execution_time": either("executionTime", "execution_time"),
        "output_files": either("outputFiles", "output_files"),
    }))?;
    result.text = if result.text.is_empty() { &result.stdout } else { &result.text }.trim().into();
    Ok(result)
}
