//! A process's stream of events, and the limit on its silence.

mod chunks;
mod decode;

use std::{sync::Arc, time::Duration};

use abx_wire::envelope::Frame;
use bytes::Bytes;
pub use chunks::ChunkDecoder;
pub use decode::from_json;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout};

use super::{Envd, ProcessProtocol, SILENCE_GRACE, Selector, Signal};
use crate::{
    Batches, Error, Kind, Result, Seconds,
    http::{Frames, Rpc, quiet_limit},
    model::ProcessInfo,
    transport::Fault,
};

/// How long the kill that follows a timeout may take.
pub const KILL_TIMEOUT: Seconds = Seconds(10.0);

const LONG_SILENCE: Seconds = Seconds(30.0);

#[derive(Clone, Debug, PartialEq)]
pub enum ProcessEvent {
    Started(u64),
    Output(Channel, Bytes),
    Ended(Exit),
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
    /// How often the stream was opened again since it last brought anything, once it has been.
    reconnections: Option<u32>,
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

/// A standard envd sends keepalives, so its silence is death. Alibaba's is not known to, so it is asked.
async fn is_merely_quiet(envd: &Envd, pid: Option<u64>) -> bool {
    let is_ours = |process: ProcessInfo| Selector::try_from(process.pid).ok() == pid.map(Selector::Pid);
    !envd.is_standard() && envd.list().await.is_ok_and(|running| running.into_iter().any(is_ours))
}

impl Follower {
    fn allowed_silence(&self) -> Seconds {
        self.timeout.map_or(Seconds::FOREVER, |timeout| Seconds(timeout.0 + SILENCE_GRACE))
    }

    async fn next_or_reconnect(&mut self) -> Result<Option<Vec<ProcessEvent>>> {
        let mut outcome = self.next().await;
        while let Some(pid) = self.pid.filter(|_| self.is_cut(&outcome)) {
            log::info!("The stream of pid {pid} was cut; connecting to it again");
            *self.reconnections.get_or_insert(0) += 1;
            self.unsent = Some(self.envd.connect_rpc(&Selector::Pid(pid)));
            let first = self.next().await;
            let refused =
                self.failure.take_if(|_| first.as_ref().is_ok_and(|events| events.as_ref().is_some_and(Vec::is_empty)));
            outcome = match refused.map_or(first, Err).map_err(|error| self.envd.refine(error)) {
                Err(error) if matches!(error.kind, Kind::SandboxNotFound) || error.fault().is_some() => Err(error),
                // The process is not to be found. The news is then the cut, which is why its exit is unknown.
                Err(error) if self.frames.is_none() || matches!(error.kind, Kind::EnvdRpc(_)) => return outcome,
                Err(error) => Err(error.cause.clone().unwrap_or(error)),
                events => events,
            };
        }
        outcome
    }

    fn is_cut(&self, outcome: &Result<Option<Vec<ProcessEvent>>>) -> bool {
        let broke = match outcome {
            Ok(events) => events.is_none(),
            Err(error) => error.fault().is_some_and(|fault| !fault.is_timeout()),
        };
        broke && !self.ended && self.reconnections.unwrap_or(0) < self.envd.http.max_retries()
    }

    async fn next(&mut self) -> Result<Option<Vec<ProcessEvent>>> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        // A process may be quiet for ever, but its server must say that it started.
        let unbounded_start =
            self.timeout.is_none() && (self.pid.is_none() || self.unsent.is_some()) && self.envd.corrected();
        let frames = if unbounded_start {
            let patience = self.envd.http.timeout();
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
        // A short limit on silence ends a dead stream soon enough, with its own error.
        let watches = self.envd.corrected() && allowed > LONG_SILENCE;
        loop {
            let (left, waiting_since) = (allowed.duration().saturating_sub(self.silence), Instant::now());
            let patience = if watches { left.min(quiet.duration()) } else { left };
            let batch = timeout(patience, frames.batches.try_next()).await;
            self.silence += waiting_since.elapsed();
            match batch {
                Ok(batch) => return batch,
                Err(_) if patience == left => return Err(Fault::ReadTimeout.error("no output")),
                Err(_) if is_merely_quiet(&self.envd, self.pid).await => {}
                Err(_) => return Err(Fault::ReadError.error(format!("nothing came for {quiet}"))),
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
                ProcessEvent::Started(_) if self.reconnections.is_some() => continue,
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
            // Closing the stream does not stop the process. The timeout is the news, even if this fails too.
            if let Err(error) = self.envd.send_signal(&Selector::Pid(pid), Signal::Kill, Some(KILL_TIMEOUT)).await {
                log::debug!("Could not stop pid {pid} after its timeout: {error}");
            }
            stopped = format!("; pid {pid} was asked to stop");
        }
        Kind::CommandTimeout
            .error(format!("Command did not finish within {timeout} (no output for {silence}{stopped})."))
    }
}
