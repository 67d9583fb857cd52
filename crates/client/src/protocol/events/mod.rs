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
    http::{Frames, Rpc},
    transport::Fault,
};

/// How long the kill that follows a timeout may take.
pub const KILL_TIMEOUT: Seconds = Seconds(10.0);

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
        failure: None,
    };
    stream::try_unfold(follower, |mut follower| async move {
        match follower.next().await {
            Ok(events) => Ok(events.map(|events| (events, follower))),
            Err(error) => Err(follower.explain(error).await),
        }
    })
    .boxed()
}

impl Follower {
    fn allowed_silence(&self) -> Seconds {
        self.timeout.map_or(Seconds::FOREVER, |timeout| Seconds(timeout.0 + SILENCE_GRACE))
    }

    async fn next(&mut self) -> Result<Option<Vec<ProcessEvent>>> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        // A process may be quiet for ever, but its server must say that it started.
        let unbounded_start = self.timeout.is_none() && self.pid.is_none() && self.envd.corrected();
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
            self.frames = Some(self.envd.http.envd_stream(&self.envd.target, rpc).await?);
        }
        let Some(frames) = &mut self.frames else { return Ok(None) };
        let waiting_since = Instant::now();
        let batch = timeout(allowed.duration().saturating_sub(self.silence), frames.batches.try_next()).await;
        self.silence += waiting_since.elapsed();
        batch.map_err(|_| Fault::ReadTimeout.error("no output"))?
    }

    fn decode(&mut self, frames: Vec<Frame>) -> Vec<ProcessEvent> {
        let mut events = Vec::with_capacity(frames.len());
        for frame in frames {
            let event = match self.event_in(frame) {
                Ok(Some(event)) => event,
                Ok(None) => continue,
                Err(failure) => {
                    self.failure = Some(failure);
                    break;
                }
            };
            match event {
                ProcessEvent::Started(pid) => self.pid = Some(pid),
                ProcessEvent::Ended(_) => self.ended = true,
                _ => {}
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
            (Some(_), _) if self.envd.is_standard() && !self.ended => match self.envd.get("/health").await {
                Err(gone) if matches!(gone.kind, Kind::SandboxNotFound) => gone,
                _ => self.envd.refine(error),
            },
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
