//! Running commands.

mod capture;
mod input;
mod line;
mod process;
mod pump;
mod queue;
mod state;

use std::sync::Arc;

use bytes::Bytes;
pub use line::Command;
pub use process::{Finished, KillOnDrop, Process};
pub use queue::Queued;

use crate::{
    Kind, Output, Result, Seconds, Strings,
    model::ProcessInfo,
    protocol::{Inlet, ProcessProtocol, Selector, Signal, Start},
    transport::Body,
};

#[derive(Clone)]
pub struct Commands {
    protocol: Arc<dyn ProcessProtocol>,
    queues: Arc<queue::Queues>,
}

#[derive(Default)]
pub struct RunOptions {
    /// The longest silence, less five seconds.
    pub timeout: Option<Seconds>,
    /// The longest run.
    pub deadline: Option<Seconds>,
    pub env: Option<Strings>,
    pub cwd: String,
    pub user: String,
    pub shell: bool,
    pub tag: Option<String>,
    pub stdin: Option<Body>,
    /// Each stream keeps its head and its tail within this.
    pub max_output_bytes: Option<usize>,
    /// The output is bytes, so a cut may fall anywhere.
    pub binary: bool,
    /// Someone reads the chunks from the start, and still wants all of them in the result.
    pub observed: bool,
}

/// Who waits for a command, which decides what becomes of its stdin and its output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// The caller wants the result, whole or not at all.
    Result,
    /// The caller reads the chunks as they come.
    Chunks,
    /// The caller may read later, or never. Stdin stays open, and there is no default timeout.
    Later,
}

impl Reading {
    /// Only a handle can be asked twice, so only its output is copied.
    fn output_of(self, capture: &mut capture::Capture) -> Output {
        if self == Self::Later { capture.output() } else { capture.take_output() }
    }
}

impl Commands {
    pub fn new(protocol: Arc<dyn ProcessProtocol>) -> Self {
        Self { protocol, queues: Arc::default() }
    }

    /// Dropping the future kills the command.
    pub async fn run(&self, command: Command, options: RunOptions) -> Result<Finished> {
        self.launch(command, options, Reading::Result)?.process.wait().await
    }

    /// Resolves once the command runs. Dropping the future before that kills it.
    pub async fn start(&self, command: Command, options: RunOptions, reading: Reading) -> Result<Arc<Process>> {
        once_running(self.launch(command, options, reading)?).await
    }

    /// Starts the command in the background.
    pub fn launch(&self, command: Command, options: RunOptions, reading: Reading) -> Result<KillOnDrop> {
        let (cmd, args) = command.into_parts(options.shell)?;
        self.launch_program(Start { cmd, args, ..Start::default() }, options, reading)
    }

    /// Starts `shell` on a terminal of its own.
    pub async fn terminal(&self, shell: Command, size: (u32, u32), mut options: RunOptions) -> Result<Arc<Process>> {
        let (cmd, args) = shell.into_parts(false)?;
        let env = options.env.get_or_insert_default();
        for (name, value) in [("TERM", "xterm-256color"), ("LANG", "C.UTF-8")] {
            env.entry(name.into()).or_insert_with(|| value.into());
        }
        let program = Start { cmd, args, pty: Some(size), ..Start::default() };
        once_running(self.launch_program(program, options, Reading::Later)?).await
    }

    fn launch_program(&self, program: Start, mut options: RunOptions, reading: Reading) -> Result<KillOnDrop> {
        check_env(options.env.as_ref())?;
        if options.tag.as_ref().is_some_and(|tag| tag.bytes().all(|byte| byte.is_ascii_digit())) {
            return Err(Kind::Value.error("tag must hold something besides digits, or it would be taken for a pid"));
        }
        let attended = reading != Reading::Later;
        options.stdin = options.stdin.filter(|stdin| stdin.length() != Some(0));
        if attended && options.stdin.is_some() {
            self.protocol.check_close_stdin()?;
        }
        let start = Start {
            env: options.env.take(),
            cwd: std::mem::take(&mut options.cwd),
            user: std::mem::take(&mut options.user),
            tag: options.tag.clone(),
            timeout: options.timeout.or((attended && options.deadline.is_none()).then_some(Start::DEFAULT_TIMEOUT)),
            close_stdin: attended && options.stdin.is_none(),
            ..program
        };
        Ok(KillOnDrop::new(Process::follow(self.clone(), self.protocol.clone().start(start)?, options, reading)))
    }

    /// Attaches to a running process. What it printed earlier is not replayed.
    pub async fn connect(&self, process: Selector, options: RunOptions) -> Result<Arc<Process>> {
        let options =
            RunOptions { tag: if let Selector::Tag(tag) = &process { Some(tag.clone()) } else { None }, ..options };
        let process = Process::follow(self.clone(), self.protocol.clone().connect(process)?, options, Reading::Later);
        process.started().await?;
        Ok(Arc::new(process))
    }

    pub async fn list(&self) -> Result<Vec<ProcessInfo>> {
        self.protocol.list().await
    }

    pub async fn send_signal(&self, process: &Selector, signal: Signal) -> Result<()> {
        self.protocol.send_signal(process, signal, None).await
    }

    pub async fn resize(&self, process: &Selector, (cols, rows): (u32, u32)) -> Result<()> {
        let pty = serde_json::json!({ "size": { "cols": cols, "rows": rows } });
        self.protocol.update(process, [("pty".into(), pty)].into_iter().collect()).await
    }

    /// Inputs arrive in the order of the calls, whether or not each is awaited.
    pub fn send_input(&self, process: Selector, data: Bytes, inlet: Inlet) -> impl Future<Output = Result<()>> + use<> {
        self.queue_input(process, data, inlet).1
    }

    /// The same, for a caller that may have more to add.
    pub fn queue_input(
        &self,
        process: Selector,
        data: Bytes,
        inlet: Inlet,
    ) -> (Queued, impl Future<Output = Result<()>> + use<>) {
        self.queues.send(self.protocol.clone(), process, inlet, data)
    }

    /// Comes after the input already asked for.
    pub fn close_stdin(&self, process: Selector) -> impl Future<Output = Result<()>> + use<> {
        let protocol = self.protocol.clone();
        self.queues.in_turn(&process.clone(), async move { protocol.close_stdin(&process).await })
    }

    pub fn can_close_stdin(&self) -> bool {
        self.protocol.check_close_stdin().is_ok()
    }
}

async fn once_running(launched: KillOnDrop) -> Result<Arc<Process>> {
    launched.process.started().await?;
    Ok(launched.hand_over())
}

pub(super) fn check_env(env: Option<&Strings>) -> Result<()> {
    let unusable =
        |(name, value): &(&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
    match env.into_iter().flatten().find(unusable) {
        Some((name, _)) => Err(Kind::Value.error(format!(
            "The environment variable {:?} cannot be set: a name needs a character and no '=', and neither it nor the \
             value may hold NUL",
            name.split('=').next().unwrap_or_default()
        ))),
        None => Ok(()),
    }
}
