//! The task that follows one command: it takes in the events, writes stdin and enforces the deadline.

use std::{future::pending, panic::AssertUnwindSafe};

use futures_util::{FutureExt, TryStreamExt};
use tokio::{
    sync::watch,
    time::{Duration, Instant, sleep, timeout},
};

use super::{
    Commands, input,
    process::{Link, State},
};
use crate::{
    Batches, Error, Kind, Result, Seconds,
    limits::MAX_BUFFERED_BYTES,
    protocol::{
        Selector, Signal,
        events::{Exit, KILL_TIMEOUT, ProcessEvent},
    },
    transport::Body,
};

/// How long the rest of a stream may take after the end event. Reading it lets the connection be used again.
const TRAILER_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Pump {
    pub commands: Commands,
    pub state: watch::Sender<State>,
    /// Output past the cap is an error, instead of being cut.
    pub refuse_overflow: bool,
}

enum Stop {
    Ended(Exit),
    /// The stream failed, so there is no reaching the command.
    Broken(Error),
    /// The command runs on, and has to be killed.
    Unwanted(Error),
    Deadline(Seconds),
    Detached,
}

impl Pump {
    /// `stdin` is what to write, and whether to close it after.
    pub fn spawn(self, mut events: Batches<ProcessEvent>, deadline: Option<Seconds>, stdin: Option<(Body, bool)>) {
        tokio::spawn(async move {
            let began = Instant::now();
            let run = AssertUnwindSafe(self.run(&mut events, deadline, stdin)).catch_unwind().await;
            let link = run.unwrap_or_else(|_| Link::Ended(Err(Error::internal("a panic while following a command"))));
            let rest = matches!(link, Link::Ended(Ok(_))).then_some(events);
            self.state.send_modify(|state| (state.link, state.elapsed) = (link, state.elapsed + began.elapsed()));
            drop(self);
            if let Some(rest) = rest {
                let _ = timeout(TRAILER_WAIT, rest.try_for_each(async |_| Ok(()))).await;
            }
        });
    }

    async fn run(
        &self,
        events: &mut Batches<ProcessEvent>,
        deadline: Option<Seconds>,
        stdin: Option<(Body, bool)>,
    ) -> Link {
        let overdue = async {
            let Some(deadline) = deadline else { return pending().await };
            sleep(deadline.duration()).await;
            Stop::Deadline(deadline)
        };
        let stop = tokio::select! {
            biased;
            () = self.until(|state| matches!(state.link, Link::Detaching)) => Stop::Detached,
            () = self.until(|state| matches!(state.link, Link::Abandoned)) => {
                Stop::Unwanted(Kind::Execution.error("Nobody waits for the command."))
            }
            stop = overdue => stop,
            stop = self.follow(events) => stop,
            Err(error) = self.feed(stdin) => Stop::Unwanted(error),
        };
        Link::Ended(match stop {
            Stop::Detached => return Link::Detached,
            Stop::Ended(exit) => Ok(exit),
            Stop::Broken(error) => Err(error),
            Stop::Unwanted(error) => {
                self.kill(events).await;
                Err(error)
            }
            Stop::Deadline(deadline) => {
                let stopped =
                    self.kill(events).await.map(|pid| format!(" (pid {pid} was asked to stop)")).unwrap_or_default();
                Err(Kind::CommandTimeout
                    .error(format!("Command did not finish within its deadline of {deadline}{stopped}."))
                    .suggest("Raise the deadline option, or check if the command is hanging."))
            }
        })
    }

    async fn until(&self, ready: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(ready).await;
    }

    async fn follow(&self, events: &mut Batches<ProcessEvent>) -> Stop {
        loop {
            let batch = match events.try_next().await {
                Ok(Some(batch)) => batch,
                Ok(None) => {
                    return Stop::Broken(
                        Kind::Connection.error("The command's stream ended before its exit code came."),
                    );
                }
                Err(error) => return Stop::Broken(error),
            };
            if let Some(exit) = self.take_in(batch) {
                return Stop::Ended(exit);
            }
            if self.refuse_overflow && self.state.borrow().capture.held_bytes() > MAX_BUFFERED_BYTES {
                return Stop::Unwanted(Kind::Execution.error(format!(
                    "The command printed more than the {} MiB that is held in memory, and was stopped. Read it with \
                     commands.stream, or pass max_output_bytes.",
                    MAX_BUFFERED_BYTES >> 20
                )));
            }
            self.until(|state| state.unread.as_ref().is_none_or(|unread| !unread.is_full())).await;
        }
    }

    fn take_in(&self, batch: Vec<ProcessEvent>) -> Option<Exit> {
        let mut exit = None;
        self.state.send_if_modified(|state| {
            let had_begun = state.begun;
            for event in batch {
                match &event {
                    ProcessEvent::Other => continue,
                    _ if exit.is_some() => break,
                    ProcessEvent::Started(pid) => state.pid = Some(*pid),
                    ProcessEvent::Output(channel, bytes) => state.capture.push(*channel, bytes),
                    ProcessEvent::Ended(end) => exit = Some(end.clone()),
                }
                state.begun = true;
                if let Some(unread) = &mut state.unread {
                    unread.push(event);
                }
            }
            // The end wakes everyone anyway, and a reader then gets it in one batch with the rest.
            exit.is_none() && (state.begun != had_begun || state.unread.is_some())
        });
        exit
    }

    async fn feed(&self, stdin: Option<(Body, bool)>) -> Result<()> {
        let Some((stdin, then_close)) = stdin else { return Ok(()) };
        self.until(|state| state.begun).await;
        let pid = self.state.borrow().pid;
        let process =
            Selector::Pid(pid.ok_or_else(|| Error::unsupported("stdin", "the sandbox gave this command no pid"))?);
        let _turn = self.commands.queues.turn(&process).await;
        input::feed(&*self.commands.protocol, &process, stdin, then_close).await
    }

    /// Gives the pid that it tried to kill, which it may first have to wait for.
    async fn kill(&self, events: &mut Batches<ProcessEvent>) -> Option<u64> {
        let learn_pid = async {
            while !self.state.borrow().begun {
                self.take_in(events.try_next().await.ok()??);
            }
            self.state.borrow().pid
        };
        let pid = timeout(KILL_TIMEOUT.duration(), learn_pid).await.ok()??;
        if let Err(error) =
            self.commands.protocol.send_signal(&Selector::Pid(pid), Signal::Kill, Some(KILL_TIMEOUT)).await
        {
            log::debug!("Could not stop pid {pid}: {error}");
        }
        Some(pid)
    }
}
