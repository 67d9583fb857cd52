//! Commands in a sandbox of any provider.

use std::sync::Arc;

use abx_client::{
    Error, Kind, Result, Seconds,
    api::{Command, Commands, Process, Reading, RunOptions},
    protocol::events::{Channel, ProcessEvent},
    transport::Body,
};
use futures_util::TryStreamExt;

use crate::{Job, Outcome};

pub async fn execute(commands: &Commands, job: &Job) -> Outcome {
    let (outcome, failure) = attempt(commands, job).await;
    failure.into_iter().fold(outcome, Outcome::failed)
}

/// With what kept the command from being started, or followed to its end.
pub(crate) async fn attempt(commands: &Commands, job: &Job) -> (Outcome, Option<Error>) {
    let mut outcome = Outcome::default();
    let followed = follow(commands, job, &mut outcome).await;
    let outcome = outcome.within(job.max_output_bytes);
    match followed {
        Ok(()) => (outcome, None),
        Err(error) if matches!(error.kind, Kind::CommandTimeout) => (Outcome { timed_out: true, ..outcome }, None),
        Err(error) => (outcome, Some(error)),
    }
}

pub(crate) async fn start(commands: &Commands, job: &Job, stdin: Option<Body>) -> Result<Arc<Process>> {
    let options = RunOptions {
        timeout: Some(Seconds::FOREVER),
        deadline: job.timeout.map(|timeout| Seconds::positive("timeoutMs", timeout.as_secs_f64())).transpose()?,
        cwd: job.work_dir.clone(),
        stdin,
        // The reader keeps what it wants.
        max_output_bytes: Some(0),
        ..RunOptions::default()
    };
    commands.start(Command::Argv(job.argv().map(String::from).into()), options, Reading::Chunks).await
}

async fn follow(commands: &Commands, job: &Job, outcome: &mut Outcome) -> Result<()> {
    let process = start(commands, job, None).await?;
    let mut batches = process.clone().events();
    while let Some(batch) = batches.try_next().await? {
        for event in batch {
            match event {
                ProcessEvent::Output(Channel::Stdout, bytes) => outcome.stdout.extend_from_slice(&bytes),
                ProcessEvent::Output(_, bytes) => outcome.stderr.extend_from_slice(&bytes),
                ProcessEvent::Ended(exit) if !exit.missed_output => {
                    outcome.raw_exit_code = (!exit.abnormal).then(|| exit.code())
                }
                _ => {}
            }
        }
        if outcome.overflows(job.max_output_bytes) {
            process.abort().await;
            break;
        }
    }
    process.whole_so_far()
}
