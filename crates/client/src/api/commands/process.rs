//! A handle on a running command.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::{sync::watch, time::timeout};

use super::{
    Commands, Reading, RunOptions,
    capture::Capture,
    pump::Pump,
    state::{Link, Shared, State, Unread},
};
use crate::{
    Batches, Error, Kind, Output, Result,
    limits::{KEPT_WHILE_READING_BYTES, MAX_BUFFERED_BYTES},
    protocol::{
        Selector, Signal,
        events::{Exit, KILL_TIMEOUT, ProcessEvent},
    },
};

pub struct Finished {
    pub output: Output,
    pub exit: Exit,
    pub elapsed: Duration,
}

impl Finished {
    /// For a caller that cannot pass on that some output may be missing.
    pub fn whole(self) -> Result<Self> {
        if self.exit.missed_output { Err(gap_error().with_output(self.output.into())) } else { Ok(self) }
    }
}

fn gap_error() -> Error {
    Kind::Connection.error("The connection was cut while the command ran, so some of its output may be missing.")
}

/// Dropping it kills a command that was run for its result. Any other runs on, under its limits.
pub struct Process {
    commands: Commands,
    state: Shared,
    reading: Reading,
    /// Its reader is a callback, which never stops reading, and leaves failures to [`Self::wait`].
    observed: bool,
    /// The most of each stream that is kept once a reader takes the chunks.
    kept_while_reading: usize,
}

impl Process {
    pub(super) fn follow(
        commands: Commands,
        events: Batches<ProcessEvent>,
        options: RunOptions,
        reading: Reading,
    ) -> Self {
        let RunOptions { max_output_bytes, binary, observed, deadline, stdin, tag, .. } = options;
        let limit = match (max_output_bytes, reading) {
            (Some(limit), _) => limit.min(MAX_BUFFERED_BYTES),
            (None, Reading::Result) => usize::MAX,
            (None, _) => MAX_BUFFERED_BYTES,
        };
        let kept_while_reading = if observed || max_output_bytes.is_some() { limit } else { KEPT_WHILE_READING_BYTES };
        let has_reader = observed || reading == Reading::Chunks;
        let may_replay = !has_reader && reading == Reading::Later;
        let state = Shared(watch::Sender::new(State {
            pid: None,
            begun: false,
            capture: Capture::new(if has_reader { kept_while_reading } else { limit }, !binary, may_replay),
            unread: has_reader.then(Unread::default),
            link: Link::Following,
            feeding: stdin.is_some(),
            waiters: 0,
            missed_output: false,
            elapsed: Duration::ZERO,
        }));
        let pump = Pump {
            commands: commands.clone(),
            state: state.clone(),
            reading,
            tag,
            refuse_overflow: limit == usize::MAX,
        };
        pump.spawn(events, deadline, stdin);
        Self { commands, state, reading, observed, kept_while_reading }
    }

    /// Unset if the sandbox gave none, or the command timed out before it did.
    pub fn pid(&self) -> Option<u64> {
        self.state.get().pid
    }

    /// Resolves once the command has ended or is no longer followed, with the bytes of output that are then held.
    pub fn over(&self) -> impl Future<Output = usize> + use<> {
        let state = self.state.clone();
        async move {
            state.until(State::is_over).await;
            state.get().capture.held_bytes()
        }
    }

    /// Resolves once the `stdin` option has been written, or never will be.
    pub async fn fed(&self) {
        self.state.until(|state| !state.feeding || state.is_over()).await;
    }

    /// Resolves once the command runs. A timeout is left for the reader to report.
    pub(super) async fn started(&self) -> Result<()> {
        self.state.until(|state| state.begun || state.is_over()).await;
        let state = self.state.get();
        match state.failure() {
            Some(error) if !state.begun && !matches!(error.kind, Kind::CommandTimeout) => Err(error),
            _ => Ok(()),
        }
    }

    /// From the first read on, the reader sets the pace.
    pub fn events(self: Arc<Self>) -> Batches<ProcessEvent> {
        stream::try_unfold(self, async |process| Ok(process.read().await?.map(|batch| (batch, process)))).boxed()
    }

    /// As [`Finished::whole`], for a reader, which may stop before the end.
    pub fn whole_so_far(&self) -> Result<()> {
        if self.state.get().missed_output { Err(gap_error()) } else { Ok(()) }
    }

    async fn read(&self) -> Result<Option<Vec<ProcessEvent>>> {
        if self.state.get().unread.is_none() {
            self.state.change(|state| self.replay(state));
        }
        self.state
            .until(|state| state.is_over() || state.unread.as_ref().is_some_and(|unread| !unread.is_empty()))
            .await;
        self.state.change(|state| {
            match state.unread.as_mut().map(Unread::take_batch).filter(|batch| !batch.is_empty()) {
                Some(batch) => Ok(Some(batch)),
                None => state.failure().filter(|_| !self.observed).map_or(Ok(None), Err),
            }
        })
    }

    /// Gives a late reader what has come so far.
    fn replay(&self, state: &mut State) {
        state.missed_output |= state.capture.truncated();
        let exit = if let Link::Ended(Ok(exit)) = &state.link { Some(exit.clone()) } else { None };
        let exit = exit.map(|exit| ProcessEvent::Ended(Exit { missed_output: state.missed_output, ..exit }));
        let events = state.pid.map(ProcessEvent::Started).into_iter().chain(state.capture.replay()).chain(exit);
        let unread = state.unread.insert(Unread::default());
        events.for_each(|event| unread.push(event));
        state.capture.lower_limit(self.kept_while_reading);
    }

    /// The result. After [`Self::disconnect`], it attaches again to learn it.
    pub async fn wait(&self) -> Result<Finished> {
        let _waiter = (self.reading == Reading::Later && !self.observed).then(|| Waiter::new(&self.state));
        self.state.until(|state| !matches!(state.link, Link::Detaching)).await;
        self.reattach()?;
        self.over().await;
        self.state.change(|state| {
            let Link::Ended(Ok(exit)) = state.link.clone() else {
                let detached = || Kind::Execution.error("Disconnected from the command before it ended.");
                return Err(state.failure().unwrap_or_else(detached));
            };
            Ok(Finished { output: state.output(self.reading), exit, elapsed: state.elapsed })
        })
    }

    fn reattach(&self) -> Result<()> {
        let pid =
            Some(self.state.get()).filter(|state| matches!(state.link, Link::Detached)).and_then(|state| state.pid);
        let Some(pid) = pid else { return Ok(()) };
        let events = self.commands.protocol.clone().connect(Selector::Pid(pid))?;
        self.state.change(|state| (state.link, state.unread, state.missed_output) = (Link::Following, None, true));
        let (commands, state, reading) = (self.commands.clone(), self.state.clone(), self.reading);
        Pump { commands, state, reading, tag: None, refuse_overflow: false }.spawn(events, None, None);
        Ok(())
    }

    /// Closes the stream and drops the time limits. The command runs on.
    pub async fn disconnect(&self) {
        self.state.change(|state| {
            if matches!(state.link, Link::Following) {
                state.link = Link::Detaching;
            }
        });
        self.over().await;
    }

    /// Keeps no more output, and lets no reader hold the command up. The time limits stay.
    pub fn ignore_output(&self) {
        self.state.change(|state| (state.capture, state.unread) = (Capture::new(0, false, false), None));
    }

    /// Succeeds if the command has already ended.
    pub async fn send_signal(&self, signal: Signal) -> Result<()> {
        self.state.until(|state| state.begun || state.is_over()).await;
        if matches!(self.state.get().link, Link::Ended(Ok(_))) {
            return Ok(());
        }
        match self.commands.protocol.send_signal(&self.selector()?, signal, None).await {
            Err(error) if error.status() != Some(404) => return Err(error),
            _ => self.state.change(|state| state.unread.iter_mut().for_each(|unread| unread.left_behind = true)),
        }
        Ok(())
    }

    /// Kills the command, even one whose pid is still on its way, and stops following it.
    pub async fn abort(&self) {
        if let Ok(Err(error)) = timeout(KILL_TIMEOUT.duration(), self.send_signal(Signal::Kill)).await {
            log::debug!("Could not stop an aborted command: {error}");
        }
        self.disconnect().await;
    }

    pub fn selector(&self) -> Result<Selector> {
        let state = self.state.get();
        let unknown =
            || state.failure().unwrap_or_else(|| Kind::Execution.error("The sandbox gave this command no pid."));
        state.pid.map(Selector::Pid).ok_or_else(unknown)
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.ignore_output();
        self.state.change(|state| {
            if self.reading == Reading::Result && matches!(state.link, Link::Following) {
                state.link = Link::Abandoned;
            }
        });
    }
}

struct Waiter<'a>(&'a Shared);

impl<'a> Waiter<'a> {
    fn new(state: &'a Shared) -> Self {
        state.change(|state| state.waiters += 1);
        Self(state)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.waiters -= 1);
    }
}

/// A command that is of no use without the call that started it.
pub struct KillOnDrop {
    pub process: Arc<Process>,
    handed_over: bool,
}

impl KillOnDrop {
    pub fn new(process: impl Into<Arc<Process>>) -> Self {
        Self { process: process.into(), handed_over: false }
    }

    pub fn hand_over(mut self) -> Arc<Process> {
        self.handed_over = true;
        self.process.clone()
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if !self.handed_over && !self.process.state.get().is_over() {
            let process = self.process.clone();
            crate::clean_up(async move { process.abort().await });
        }
    }
}
