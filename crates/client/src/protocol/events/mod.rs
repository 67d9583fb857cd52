//! A process's stream of events, and the limit on its silence.

mod chunks;
mod decode;

use std::{sync::Arc, time::Duration};

use abx_wire::envelope::Frame;
use bytes::Bytes;
pub use chunks::ChunkDecoder;
pub use decode::from_json;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep, timeout};

use super::{Envd, ProcessProtocol, SILENCE_GRACE, Selector, Signal};
use crate::{
    Batches, Error, Kind, Result, Seconds,
    http::{Frames, Rpc, quiet_limit},
    transport::Fault,
};

/// How long the kill that follows a timeout may take.
pub const KILL_TIMEOUT: Seconds = Seconds(10.0);

/// How long the last events of a process that is no longer listed may take to come.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// A stream that was opened again and lasted this long made progress, even if the process was quiet.
const HEALTHY_LIFE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub enum ProcessEvent {
    Started(u64),
    Output(Channel, Bytes),
    Ended(Exit),
    /// The stream was cut and opened again.
    Gap,
    /// A keepalive, or something unknown.
    Other,
}

/// A terminal's output counts as stdout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Stdout,
    Stderr,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    /// As the server gave it, where absent means 0.
    pub reported_code: i32,
    /// It did not exit by itself, whatever the code says.
    pub abnormal: bool,
    pub signal: Option<String>,
    pub out_of_memory: bool,
    /// The stream was cut and opened again. envd replays nothing, so some output may be missing.
    pub missed_output: bool,
}

impl Exit {
    /// Never 0 for a process that was killed.
    pub fn code(&self) -> i32 {
        if self.abnormal && self.reported_code == 0 { -1 } else { self.reported_code }
    }
}

struct Follower {
    envd: Arc<Envd>,
    path: String,
    unsent: Option<Rpc>,
    frames: Option<Frames>,
    timeout: Option<Seconds>,
    /// Time spent waiting since the last output. A slow reader adds nothing to it.
    silence: Duration,
    pid: Option<u64>,
    ended: bool,
    /// How often the stream was opened again since it last made progress, once it has been.
    reconnections: Option<u32>,
    /// When the server took up the latest of those, if it did.
    reopened_at: Option<Instant>,
    /// Reported after the events that came before it.
    failure: Option<Error>,
}

pub(super) fn follow(envd: Arc<Envd>, rpc: Rpc, timeout: Option<Seconds>) -> Batches<ProcessEvent> {
    let follower = Follower {
        envd,
        path: rpc.path.clone(),
        unsent: Some(rpc),
        frames: None,
        timeout: timeout.filter(|&timeout| timeout != Seconds::FOREVER),
        silence: Duration::ZERO,
        pid: None,
        ended: false,
        reconnections: None,
        reopened_at: None,
        failure: None,
    };
    stream::try_unfold(follower, |mut follower| async move {
        match follower.next_or_reconnect().await {
            Ok(events) => Ok(events.map(|events| (events, follower))),
            Err(error) => Err(follower.explain(error).await),
        }
    })
    .boxed()
}

/// Kills a command on the way to reporting some other failure, which stays the news even if this fails too.
pub async fn try_to_kill(protocol: &dyn ProcessProtocol, pid: u64) {
    if let Err(error) = protocol.send_signal(&Selector::Pid(pid), Signal::Kill, Some(KILL_TIMEOUT)).await {
        log::debug!("Could not stop pid {pid}: {error}");
    }
}

/// Of a stream that has gone quiet. A standard envd sends keepalives, so its silence is death. Alibaba's is not known
/// to, so it is asked.
async fn is_dead(envd: &Envd, pid: Option<u64>) -> bool {
    let Some(pid) = pid.filter(|_| !envd.is_standard()) else { return true };
    match envd.may_be_running(&Selector::Pid(pid)).await {
        Ok(true) => return false,
        Ok(false) => sleep(LAST_WORDS).await,
        Err(_) => {}
    }
    true
}

/// Trying again may get past it.
fn is_passing(error: &Error) -> bool {
    error.fault().is_some() || matches!(error.kind, Kind::Connection) || matches!(error.status(), Some(429 | 502..=504))
}

impl Follower {
    fn allowed_silence(&self) -> Seconds {
        self.timeout.map_or(Seconds::FOREVER, |timeout| Seconds(timeout.0 + SILENCE_GRACE))
    }

    async fn next_or_reconnect(&mut self) -> Result<Option<Vec<ProcessEvent>>> {
        let outcome = self.next().await;
        let is_cut = match &outcome {
            Ok(events) => events.is_none(),
            Err(error) => error.fault().is_some_and(|fault| !fault.is_timeout()),
        };
        let Some(pid) = self.pid.filter(|_| is_cut && !self.ended) else { return outcome };
        if self.reopened_at.take().is_some_and(|at| at.elapsed() >= HEALTHY_LIFE) {
            self.reconnections = Some(0);
        }
        let retry = self.envd.http.retry();
        while let tries = self.reconnections.unwrap_or(0)
            && tries < retry.max_retries
        {
            log::info!("The stream of pid {pid} was cut; connecting to it again");
            if let Some(earlier) = tries.checked_sub(1) {
                sleep(retry.backoff(earlier)).await;
            }
            self.reconnections = Some(tries + 1);
            match self.reconnect(pid).await {
                Ok(None) => {}
                Err(error)
                    if error.fault() == Some(Fault::ReadTimeout) || matches!(error.kind, Kind::SandboxNotFound) =>
                {
                    return Err(error);
                }
                Err(error) if is_passing(&error) => {}
                // The process is not to be found. The news is then the cut, which is why its exit is unknown.
                Err(_) => break,
                events => return events,
            }
        }
        outcome
    }

    async fn reconnect(&mut self, pid: u64) -> Result<Option<Vec<ProcessEvent>>> {
        self.unsent = Some(self.envd.connect_rpc(&Selector::Pid(pid)));
        let first = self.next().await;
        let nothing_came = first.as_ref().is_ok_and(|events| events.as_ref().is_some_and(Vec::is_empty));
        let refused = self.failure.take_if(|_| nothing_came);
        refused
            .map_or(first, Err)
            .map_err(|error| if error.fault().is_some() { error } else { self.envd.refine(error) })
    }

    async fn next(&mut self) -> Result<Option<Vec<ProcessEvent>>> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        // A process may be quiet for ever, but its server must say that it started.
        let patience = self.envd.http.timeout();
        let is_starting = self.pid.is_none() || self.unsent.is_some();
        let frames = if is_starting && self.envd.corrected() && self.allowed_silence() > patience {
            let unanswered = |_| Kind::Connection.error(format!("Sandbox envd did not answer within {patience}."));
            timeout(patience.duration(), self.next_frames()).await.map_err(unanswered)??
        } else {
            self.next_frames().await?
        };
        Ok(frames.map(|frames| self.decode(frames)))
    }

    async fn next_frames(&mut self) -> Result<Option<Vec<Frame>>> {
        let allowed = self.allowed_silence();
        if let Some(rpc) = self.unsent.take() {
            let rpc = Rpc { timeout: Some(allowed), ..rpc };
            self.frames = None;
            self.frames = Some(self.envd.http.envd_stream(&self.envd.target, rpc).await?);
        }
        let Some(frames) = &mut self.frames else { return Ok(None) };
        let quiet = quiet_limit(self.envd.http.timeout());
        loop {
            let (left, waiting_since) = (allowed.duration().saturating_sub(self.silence), Instant::now());
            let patience = if self.envd.corrected() { left.min(quiet.duration()) } else { left };
            let batch = timeout(patience, frames.batches.try_next()).await;
            self.silence += waiting_since.elapsed();
            match batch {
                Ok(batch) => return batch,
                Err(_) if patience == left => return Err(Fault::ReadTimeout.error("no output")),
                Err(_) => {}
            }
            tokio::select! {
                biased;
                batch = frames.batches.try_next() => return batch,
                dead = is_dead(&self.envd, self.pid) => if dead {
                    return Err(Fault::ReadError.error(format!("nothing came for {quiet}")));
                }
            }
        }
    }

    fn decode(&mut self, frames: Vec<Frame>) -> Vec<ProcessEvent> {
        let mut events = Vec::with_capacity(frames.len());
        for frame in frames {
            let mut event = match self.event_in(frame) {
                Ok(Some(event)) => event,
                Ok(None) => continue,
                Err(failure) => {
                    self.failure = Some(failure);
                    break;
                }
            };
            match &mut event {
                ProcessEvent::Started(_) if self.reconnections.is_some() => {
                    (event, self.reopened_at) = (ProcessEvent::Gap, Some(Instant::now()));
                }
                ProcessEvent::Started(pid) => self.pid = Some(*pid),
                ProcessEvent::Ended(exit) => (self.ended, exit.missed_output) = (true, self.reconnections.is_some()),
                _ => self.reconnections = self.reconnections.and(Some(0)),
            }
            if event != ProcessEvent::Other || !self.envd.corrected() {
                self.silence = Duration::ZERO;
            }
            events.push(event);
        }
        events
    }

    fn event_in(&self, frame: Frame) -> Result<Option<ProcessEvent>> {
        let (Some(message), Some(frames)) = (self.envd.message_of(&self.path, frame)?, &self.frames) else {
            return Ok(None);
        };
        match decode::from_message(frames.codec, message) {
            // Skipping it could lose output or the exit code.
            Err(problem) if self.envd.corrected() => Err(Error::malformed(&self.path, problem)),
            event => Ok(event.ok().flatten()),
        }
    }

    async fn explain(mut self, error: Error) -> Error {
        self.frames = None;
        match (error.fault(), self.timeout) {
            (Some(Fault::ReadTimeout), Some(timeout)) => self.time_out(timeout).await,
            // A gateway cuts the streams of a sandbox that ends, and says why only when asked again.
            (Some(_), _) if self.envd.is_standard() && !self.ended && self.reconnections.is_none() => {
                match self.envd.get("/health").await {
                    Err(gone) if matches!(gone.kind, Kind::SandboxNotFound) => gone,
                    _ => self.envd.refine(error),
                }
            }
            _ => self.envd.refine(error),
        }
    }

    async fn time_out(self, timeout: Seconds) -> Error {
        let silence = self.allowed_silence();
        let mut stopped = String::new();
        if let Some(pid) = self.pid {
            // Closing the stream does not stop the process.
            try_to_kill(&*self.envd, pid).await;
            stopped = format!("; pid {pid} was asked to stop");
        }
        Kind::CommandTimeout
            .error(format!("Command did not finish within {timeout} (no output for {silence}{stopped})."))
    }
}
