//! A handle on a running command, and the state that it shares with the task that follows the command.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::{sync::watch, time::timeout};

use super::{Commands, Reading, RunOptions, capture::Capture, pump::Pump};
use crate::{
    Batches, Error, Kind, Output, Result,
    limits::{KEPT_WHILE_READING_BYTES, MAX_BATCH_ITEMS, MAX_BUFFERED_BYTES, MAX_UNREAD_BYTES},
    protocol::{
        Selector, Signal,
        events::{Exit, KILL_TIMEOUT, ProcessEvent},
    },
};

pub struct Finished {
    pub output: Output,
    pub exit: Exit,
    /// Some output is missing.
    pub truncated: bool,
    pub elapsed: Duration,
}

/// Dropping it kills a command that was run for its result. Any other runs on, under its limits.
pub struct Process {
    commands: Commands,
    state: watch::Sender<State>,
    reading: Reading,
    /// The most of each stream that is kept once a reader takes the chunks.
    kept_while_reading: usize,
}

pub(super) struct State {
    pub pid: Option<u64>,
    /// An event has come, so the command did start.
    pub begun: bool,
    pub capture: Capture,
    /// Present once there is a reader.
    pub unread: Option<Unread>,
    pub link: Link,
    /// The stream was closed for a while, and nothing is replayed.
    pub missed_output: bool,
    pub elapsed: Duration,
}

#[derive(Clone)]
pub(super) enum Link {
    Following,
    /// Whoever wanted the result has gone.
    Abandoned,
    Detaching,
    Detached,
    Ended(Result<Exit>),
}

#[derive(Default)]
pub(super) struct Unread {
    events: VecDeque<ProcessEvent>,
    bytes: usize,
}

impl Unread {
    pub fn push(&mut self, event: ProcessEvent) {
        self.bytes += size(&event);
        self.events.push_back(event);
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_UNREAD_BYTES || self.events.len() >= MAX_BATCH_ITEMS
    }

    fn take_batch(&mut self) -> Vec<ProcessEvent> {
        let mut batch = Self::default();
        while !batch.is_full()
            && let Some(event) = self.events.pop_front()
        {
            batch.push(event);
        }
        self.bytes -= batch.bytes;
        batch.events.into()
    }
}

fn size(event: &ProcessEvent) -> usize {
    if let ProcessEvent::Output(_, bytes) = event { bytes.len() } else { 0 }
}

impl State {
    fn is_over(&self) -> bool {
        matches!(self.link, Link::Detached | Link::Ended(_))
    }

    fn failure(&self) -> Option<Error> {
        let Link::Ended(Err(error)) = &self.link else { return None };
        Some(error.clone().with_output(Arc::new(self.capture.output())))
    }
}

impl Process {
    pub(super) fn follow(
        commands: Commands,
        events: Batches<ProcessEvent>,
        options: RunOptions,
        reading: Reading,
    ) -> Self {
        let RunOptions { max_output_bytes, binary, observed, deadline, stdin, .. } = options;
        let limit = match (max_output_bytes, reading) {
            (Some(limit), _) => limit.min(MAX_BUFFERED_BYTES),
            (None, Reading::Result) => usize::MAX,
            (None, _) => MAX_BUFFERED_BYTES,
        };
        let kept_while_reading = if observed || max_output_bytes.is_some() { limit } else { KEPT_WHILE_READING_BYTES };
        let has_reader = observed || reading == Reading::Chunks;
        let state = watch::Sender::new(State {
            pid: None,
            begun: false,
            capture: Capture::new(
                if has_reader { kept_while_reading } else { limit },
                !binary,
                !has_reader && reading == Reading::Later,
            ),
            unread: has_reader.then(Unread::default),
            link: Link::Following,
            missed_output: false,
            elapsed: Duration::ZERO,
        });
        let pump = Pump { commands: commands.clone(), state: state.clone(), refuse_overflow: limit == usize::MAX };
        pump.spawn(events, deadline, stdin.map(|stdin| (stdin, reading != Reading::Later)));
        Self { commands, state, reading, kept_while_reading }
    }

    async fn until(&self, ready: impl FnMut(&State) -> bool) {
        // It fails only without a sender, and `self` is one.
        let _ = self.state.subscribe().wait_for(ready).await;
    }

    fn with_state<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.expect("send_modify calls its closure")
    }

    /// Unset if the sandbox gave none, or the command timed out before it did.
    pub fn pid(&self) -> Option<u64> {
        self.state.borrow().pid
    }

    /// Resolves once the command has ended or is no longer followed.
    pub async fn over(&self) {
        self.until(State::is_over).await;
    }

    /// Resolves once the command runs. A timeout is left for the reader to report.
    pub(super) async fn started(&self) -> Result<()> {
        self.until(|state| state.begun || state.is_over()).await;
        let state = self.state.borrow();
        match state.failure() {
            Some(error) if !state.begun && !matches!(error.kind, Kind::CommandTimeout) => Err(error),
            _ => Ok(()),
        }
    }

    /// From the first read on, the reader sets the pace.
    pub fn events(self: Arc<Self>) -> Batches<ProcessEvent> {
        stream::try_unfold(self, async |process| Ok(process.read().await?.map(|batch| (batch, process)))).boxed()
    }

    async fn read(&self) -> Result<Option<Vec<ProcessEvent>>> {
        self.state.send_if_modified(|state| {
            if state.unread.is_none() {
                let mut unread = Unread::default();
                let exit = if let Link::Ended(Ok(exit)) = &state.link { Some(exit.clone()) } else { None };
                let started = state.pid.map(ProcessEvent::Started).into_iter();
                started
                    .chain(state.capture.replay())
                    .chain(exit.map(ProcessEvent::Ended))
                    .for_each(|event| unread.push(event));
                state.capture.lower_limit(self.kept_while_reading);
                state.unread = Some(unread);
            }
            false
        });
        self.until(|state| state.is_over() || state.unread.as_ref().is_some_and(|unread| !unread.events.is_empty()))
            .await;
        self.with_state(|state| match state.unread.as_mut().map(Unread::take_batch).filter(|batch| !batch.is_empty()) {
            Some(batch) => Ok(Some(batch)),
            None => state.failure().map_or(Ok(None), Err),
        })
    }

    /// The result. After [`Self::disconnect`], it attaches again to learn it.
    pub async fn wait(&self) -> Result<Finished> {
        self.until(|state| !matches!(state.link, Link::Detaching)).await;
        self.reattach()?;
        self.over().await;
        self.with_state(|state| {
            let Link::Ended(Ok(exit)) = state.link.clone() else {
                let detached = || Kind::Execution.error("Disconnected from the command before it ended.");
                return Err(state.failure().unwrap_or_else(detached));
            };
            let truncated = state.capture.truncated() || state.missed_output;
            // Only a handle can be asked twice.
            let output =
                if self.reading == Reading::Later { state.capture.output() } else { state.capture.take_output() };
            Ok(Finished { output, exit, truncated, elapsed: state.elapsed })
        })
    }

    fn reattach(&self) -> Result<()> {
        let pid =
            Some(self.state.borrow()).filter(|state| matches!(state.link, Link::Detached)).and_then(|state| state.pid);
        let Some(pid) = pid else { return Ok(()) };
        let events = self.commands.protocol.clone().connect(Selector::Pid(pid))?;
        self.with_state(|state| (state.link, state.unread, state.missed_output) = (Link::Following, None, true));
        Pump { commands: self.commands.clone(), state: self.state.clone(), refuse_overflow: false }
            .spawn(events, None, None);
        Ok(())
    }

    /// Closes the stream and drops the time limits. The command runs on.
    pub async fn disconnect(&self) {
        self.with_state(|state| {
            if matches!(state.link, Link::Following) {
                state.link = Link::Detaching;
            }
        });
        self.over().await;
    }

    /// Succeeds if the command has already ended.
    pub async fn send_signal(&self, signal: Signal) -> Result<()> {
        self.until(|state| state.begun || state.is_over()).await;
        if matches!(self.state.borrow().link, Link::Ended(Ok(_))) {
            return Ok(());
        }
        match self.commands.protocol.send_signal(&self.selector()?, signal, None).await {
            Err(error) if error.status() == Some(404) => Ok(()),
            outcome => outcome,
        }
    }

    /// Kills the command, even one whose pid is still on its way, and stops following it.
    pub async fn abort(&self) {
        if let Ok(Err(error)) = timeout(KILL_TIMEOUT.duration(), self.send_signal(Signal::Kill)).await {
            log::debug!("Could not stop an aborted command: {error}");
        }
        self.disconnect().await;
    }

    pub fn selector(&self) -> Result<Selector> {
        let state = self.state.borrow();
        let unknown =
            || state.failure().unwrap_or_else(|| Kind::Execution.error("The sandbox gave this command no pid."));
        state.pid.map(Selector::Pid).ok_or_else(unknown)
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }
}

impl Drop for Process {
    /// Nobody can ask for the output now, so none is kept and no reader holds the command up.
    fn drop(&mut self) {
        self.with_state(|state| {
            (state.capture, state.unread) = (Capture::new(0, false, false), None);
            if self.reading == Reading::Result && matches!(state.link, Link::Following) {
                state.link = Link::Abandoned;
            }
        });
    }
}

/// A command that is of no use without the call that started it.
pub struct KillOnDrop {
    pub process: Arc<Process>,
    handed_over: bool,
}

impl KillOnDrop {
    pub fn new(process: Process) -> Self {
        Self { process: Arc::new(process), handed_over: false }
    }

    pub fn hand_over(mut self) -> Arc<Process> {
        self.handed_over = true;
        self.process.clone()
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if !self.handed_over && !self.process.state.borrow().is_over() {
            let process = self.process.clone();
            crate::clean_up(async move { process.abort().await });
        }
    }
}
