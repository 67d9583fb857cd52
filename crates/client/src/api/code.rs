//! Running a snippet of code: in the sandbox's code interpreter if it has one, else as a process.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use serde_json::{Value, json};

use super::{Command, Commands, Finished, RunOptions};
use crate::{
    Error, Kind, Result,
    model::CodeResult,
    protocol::{CodeProtocol, CodeRequest},
    unique_name,
};

/// Linux takes 128 KiB in one argument, and commonly 2 MiB in all.
const ARGUMENT_BYTES: usize = 100_000;
const ARGUMENTS_PER_PROCESS: usize = 8;

struct Language {
    names: &'static [&'static str],
    extension: &'static str,
    program: &'static str,
    /// Runs the file `$1` so that it can import from the working folder, or exits with 127 and [`MISSING`].
    launcher: &'static str,
    /// Its imports resolve from the file's own folder.
    in_working_folder: bool,
}

const MISSING: &str = "abx: no interpreter";
const NEED: &str = r#"need() { command -v "$1" >/dev/null || { echo "abx: no interpreter" >&2; exit 127; }; }; "#;

const LANGUAGES: &[Language] = &[
    Language {
        names: &["python", "python3", "py"],
        extension: "py",
        program: "python3",
        launcher: r#"need python3; PYTHONUNBUFFERED=1 PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} exec python3 "$1""#,
        in_working_folder: false,
    },
    Language {
        names: &["javascript", "js", "node"],
        extension: "js",
        program: "node",
        launcher: r#"need node; exec node "$1""#,
        in_working_folder: true,
    },
    Language {
        names: &["typescript", "ts"],
        extension: "ts",
        program: "tsx",
        launcher: r#"PATH=$PWD/node_modules/.bin:$PATH
            for runner in tsx bun; do command -v $runner >/dev/null && exec $runner "$1"; done
            node --experimental-transform-types -e '' 2>/dev/null || need tsx
            exec node --experimental-transform-types --no-warnings "$1""#,
        in_working_folder: true,
    },
    Language {
        names: &["shell", "bash", "sh"],
        extension: "sh",
        program: "bash",
        launcher: r#"need bash; exec bash "$1""#,
        in_working_folder: false,
    },
    Language {
        names: &["r"],
        extension: "R",
        program: "Rscript",
        launcher: r#"need Rscript; exec Rscript "$1""#,
        in_working_folder: false,
    },
];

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
        let language = language(&request.language)?;
        // The `abx` CLI's contract names the program that an interpreter's stand-by runs.
        let use_launcher = matches!(self.interpreter, Interpreter::Absent) || language.program == "tsx";
        let folder = if use_launcher && language.in_working_folder { "./." } else { "/tmp/" };
        let mut file = Snippet {
            commands: Some(commands.clone()),
            path: format!("{folder}{}.{}", unique_name(), language.extension),
        };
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

fn language(name: &str) -> Result<&'static Language> {
    LANGUAGES.iter().find(|language| language.names.contains(&&*name.to_lowercase())).ok_or_else(|| {
        let known: Vec<_> = LANGUAGES.iter().map(|language| language.names[0]).collect();
        Kind::Value.error(format!("language must be one of {}, got {name:?}", known.join(", ")))
    })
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

/// The code's file in the sandbox, which is removed however the run ends.
struct Snippet {
    /// Taken by whoever removes the file.
    commands: Option<Commands>,
    path: String,
}

impl Snippet {
    /// Through arguments, since a process protocol is all that there may be.
    async fn write(&self, commands: &Commands, mut code: &str) -> Result<()> {
        loop {
            let mut args = vec![&*self.path];
            while !code.is_empty() && args.len() <= ARGUMENTS_PER_PROCESS {
                let piece;
                (piece, code) = code.split_at(code.floor_char_boundary(ARGUMENT_BYTES));
                args.push(piece);
            }
            let append = Command::script(r#"file=$1; shift; printf %s "$@" >>"$file""#, args);
            let written = commands.run(append, RunOptions::default()).await?;
            if written.exit.code() != 0 {
                let said = String::from_utf8_lossy(written.output.stderr.trim_ascii());
                return Err(Kind::CodeExecution.error(format!("Could not write the code to {}: {said}", self.path)));
            }
            if code.is_empty() {
                return Ok(());
            }
        }
    }

    fn remove(&mut self) -> impl Future<Output = ()> + use<> {
        let (commands, argv) = (self.commands.take(), vec!["rm".into(), "-f".into(), self.path.clone()]);
        async move {
            if let Some(commands) = commands
                && let Err(error) = commands.run(Command::Argv(argv), RunOptions::default()).await
            {
                log::debug!("Could not remove a snippet's file: {error}");
            }
        }
    }
}

impl Drop for Snippet {
    fn drop(&mut self) {
        if self.commands.is_some() {
            crate::clean_up(self.remove());
        }
    }
}
