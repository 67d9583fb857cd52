//! What `abx-native/sandbox` asks of Rust. `lib/backends/native.ts` has the typings.

mod confined;

use std::time::Duration;

use abx_backend::{EnvPolicy, Job, Outcome, host, sandbox};
use abx_client::{Kind, blocking, limits::MAX_BUFFERED_BYTES};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use crate::{
    api::Commands,
    bridge::{Promise, promise},
    convert::{Js, OrThrow, Text},
};

/// The command, its folder, its time limit in milliseconds and its output's in bytes. JS has checked the numbers.
type JobArg = (String, String, f64, f64);

fn job((command, work_dir, timeout_ms, max_output_bytes): JobArg) -> Job {
    let timeout = Duration::try_from_secs_f64(timeout_ms / 1000.0).ok().filter(|timeout| !timeout.is_zero());
    Job { command, work_dir, timeout, max_output_bytes: (max_output_bytes as usize).min(MAX_BUFFERED_BYTES) }
}

fn result(outcome: Outcome) -> abx_client::Result<Js> {
    let exit_code = outcome.exit_code();
    Ok(Js::object([
        ("stdout", Some(Js::of(Text::new(outcome.stdout)))),
        ("stderr", Some(Js::of(Text::new(outcome.stderr)))),
        ("exitCode", Some(Js::of(exit_code))),
        ("timedOut", Some(Js::of(outcome.timed_out))),
        ("rawExitCode", Some(Js::of(outcome.raw_exit_code))),
        ("failure", outcome.failure.map(Js::of)),
    ]))
}

/// `variables` has each name and each value followed by a NUL: one string crosses sooner than many.
#[napi(catch_unwind)]
pub fn execute_on_host(env: &Env, request: JobArg, variables: String, policy: String) -> Result<Promise> {
    let policy = match policy.as_str() {
        "all" => EnvPolicy::All,
        "core" => EnvPolicy::Core,
        "inherit-scrubbed" => EnvPolicy::Scrubbed,
        _ => return Err(Kind::Type.error(format!("env is not a policy: {policy:?}"))).or_throw(),
    };
    let mut parts = variables.split('\0');
    let pairs = std::iter::from_fn(|| parts.next().zip(parts.next()));
    let passed =
        pairs.filter(|(name, _)| policy.passes(name)).map(|(name, value)| (name.into(), value.into())).collect();
    promise(env, async { result(host::execute(job(request), passed).await) })
}

#[napi(catch_unwind)]
pub fn read_on_host(env: &Env, path: String, cap: f64) -> Result<Promise> {
    promise(env, blocking(move || Ok(host::read_ordinary(path.as_ref(), cap as u64).map(Text::new))))
}

#[napi(catch_unwind)]
pub fn execute_in_sandbox(env: &Env, request: JobArg, commands: &Commands) -> Result<Promise> {
    let commands = commands.0.clone();
    promise(env, async move { result(sandbox::execute(&commands, &job(request)).await) })
}

#[napi(catch_unwind)]
pub fn truncate_output(text: String, cap: f64) -> Text {
    Text::new(abx_backend::truncate(text.into(), cap as usize))
}
