use abx_client::{
    Seconds,
    api::{self, Command, Reading, RunOptions},
    protocol::{Inlet, Selector, Signal},
};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{call, process::handle};
use crate::{
    bridge::{Callback, Promise, promise},
    convert::{Json, Options, OrThrow, arg, finished, invalid},
    protocol::Link,
};

#[napi]
pub struct Commands(pub(crate) api::Commands);

/// How output is to be kept and handed over.
fn output_options(options: &mut Options) -> Result<RunOptions> {
    let binary = match options.get::<String>("encoding")?.as_deref() {
        None | Some("utf-8" | "utf8") => false,
        Some("buffer") => true,
        Some(other) => return Err(invalid(format!("encoding must be \"utf-8\" or \"buffer\", got {other:?}"))),
    };
    Ok(RunOptions { binary, max_output_bytes: options.get("max_output_bytes")?, ..RunOptions::default() })
}

/// JS calls them, as it reads the chunks.
fn has_callbacks(options: &mut Options) -> Result<bool> {
    Ok(options.get::<Callback>("on_stdout")?.is_some() | options.get::<Callback>("on_stderr")?.is_some())
}

fn run_options(options: &mut Options, reading: Reading) -> Result<RunOptions> {
    let timeout = options.get("timeout")?.map(|seconds| Seconds::zero_or_more("timeout", seconds));
    Ok(RunOptions {
        timeout: timeout.transpose().or_throw()?,
        deadline: options.get("deadline")?,
        env: options.get("env")?,
        cwd: options.or_default("cwd")?,
        user: options.or_default("user")?,
        shell: options.or_default("shell")?,
        tag: options.get("tag")?,
        stdin: options.get("stdin")?,
        observed: reading != Reading::Chunks && has_callbacks(options)?,
        ..output_options(options)?
    })
}

/// What `run` takes. JS has already acted on `background`.
fn foreground_options(options: Unknown) -> Result<RunOptions> {
    Options::of_call(options, |options| {
        options.get::<bool>("background")?;
        run_options(options, Reading::Result)
    })
}

pub(super) fn terminal_size(cols: u32, rows: u32) -> Result<(u32, u32)> {
    let fits = |count| (1..=u32::from(u16::MAX)).contains(&count);
    (fits(cols) && fits(rows)).then_some((cols, rows)).ok_or_else(|| invalid("cols and rows must be from 1 to 65535"))
}

#[napi]
impl Commands {
    #[napi(constructor)]
    pub fn new(link: &Link) -> Self {
        Self(api::Commands::new(link.processes.clone()))
    }

    #[napi(catch_unwind)]
    pub fn parse(command: Unknown, shell: Option<bool>) -> Result<(String, Vec<String>)> {
        arg::<Command>("command", command)?.into_parts(shell.unwrap_or(false)).or_throw()
    }

    #[napi(catch_unwind)]
    pub fn run(&self, env: &Env, command: Unknown, options: Unknown) -> Result<Promise> {
        let (command, options) = (arg("command", command)?, foreground_options(options)?);
        let binary = options.binary;
        call!(env, commands = self.0, commands.run(command, options).await.map(|result| finished(result, binary)))
    }

    /// `verb` is the JS method that wants the handle.
    #[napi(catch_unwind)]
    pub fn open(&self, env: &Env, verb: String, command: Unknown, options: Unknown) -> Result<Promise> {
        let (reading, options) = match verb.as_str() {
            "run" => (Reading::Result, foreground_options(options)?),
            "stream" => (Reading::Chunks, Options::of_call(options, |options| run_options(options, Reading::Chunks))?),
            _ => (Reading::Later, Options::of_call(options, |options| run_options(options, Reading::Later))?),
        };
        let (commands, command) = (self.0.clone(), arg("command", command)?);
        handle(env, options.binary, async move { commands.start(command, options, reading).await })
    }

    #[napi(catch_unwind)]
    pub fn connect(&self, env: &Env, process: Unknown, options: Unknown) -> Result<Promise> {
        let process = arg("pid", process)?;
        let options = Options::of_call(options, |options| {
            Ok(RunOptions { observed: has_callbacks(options)?, ..output_options(options)? })
        })?;
        let commands = self.0.clone();
        handle(env, options.binary, async move { commands.connect(process, options).await })
    }

    #[napi(catch_unwind)]
    pub fn terminal(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (shell, size, options) = Options::of_call(options, |options| {
            let shell = options.get("shell")?.unwrap_or_else(|| Command::Line("/bin/bash".into()));
            let size = terminal_size(options.get("cols")?.unwrap_or(80), options.get("rows")?.unwrap_or(24))?;
            let (env, cwd, user) = (options.get("env")?, options.or_default("cwd")?, options.or_default("user")?);
            Ok((shell, size, RunOptions { env, cwd, user, ..RunOptions::default() }))
        })?;
        let commands = self.0.clone();
        handle(env, false, async move { commands.terminal(shell, size, options).await })
    }

    #[napi(catch_unwind)]
    pub fn list(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        call!(env, commands = self.0, commands.list().await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn send_signal(&self, env: &Env, process: Unknown, signal: Unknown, options: Unknown) -> Result<Promise> {
        let (process, signal): (Selector, Signal) = (arg("pid", process)?, arg("signal", signal)?);
        Options::signal_only(options)?;
        call!(env, commands = self.0, commands.send_signal(&process, signal).await)
    }

    #[napi(catch_unwind)]
    pub fn send_input(&self, env: &Env, process: Unknown, data: Unknown, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        promise(env, self.0.send_input(arg("pid", process)?, arg("data", data)?, Inlet::Stdin))
    }

    #[napi(catch_unwind)]
    pub fn close_stdin(&self, env: &Env, process: Unknown, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        promise(env, self.0.close_stdin(arg("pid", process)?))
    }
}
