//! The task that follows one command: it takes in the events, writes stdin and enforces the deadline.

use std::{future::pending, panic::AssertUnwindSafe};

use futures_util::{FutureExt, TryStreamExt};
use tokio::time::{Duration, Instant, sleep, timeout};

use super::{
    Commands, Reading, input,
    state::{Link, Shared, State},
};
use crate::{
    Batches, Error, Kind, Result, Seconds,
    limits::MAX_BUFFERED_BYTES,
    protocol::{
        Selector,
        events::{Exit, KILL_TIMEOUT, ProcessEvent, try_to_kill},
    },
    transport::Body,
};

/// How long the rest of a stream may take after the end event. Reading it lets the connection be used again.
const TRAILER_WAIT: Duration = Duration::from_secs(1);

/// How long a reader may take nothing before those who wait for the end stop waiting for it.
const READER_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Pump {
    pub commands: Commands,
    pub state: Shared,
    pub reading: Reading,
    pub tag: Option<String>,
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
    pub fn spawn(self, mut events: Batches<ProcessEvent>, deadline: Option<Seconds>, stdin: Option<Body>) {
        tokio::spawn(async move {
            let began = Instant::now();
            let run = AssertUnwindSafe(self.run(&mut events, deadline, stdin)).catch_unwind().await;
            let link = run.unwrap_or_else(|_| Link::Ended(Err(Error::internal("a panic while following a command"))));
            let rest = matches!(link, Link::Ended(Ok(_))).then_some(events);
            self.finish(link, began.elapsed());
            drop(self);
            if let Some(rest) = rest {
                let _ = timeout(TRAILER_WAIT, rest.try_for_each(async |_| Ok(()))).await;
            }
        });
    }

    async fn run(&self, events: &mut Batches<ProcessEvent>, deadline: Option<Seconds>, stdin: Option<Body>) -> Link {
        let overdue = async {
            let Some(deadline) = deadline else { return pending().await };
            sleep(deadline.duration()).await;
            Stop::Deadline(deadline)
        };
        let stop = tokio::select! {
            biased;
            () = self.state.until(|state| matches!(state.link, Link::Detaching)) => Stop::Detached,
            () = self.state.until(|state| matches!(state.link, Link::Abandoned)) => {
                Stop::Unwanted(Kind::Execution.error("Nobody waits for the command."))
            }
            stop = overdue => stop,
            stop = self.follow(events) => stop,
            Err(error) = self.feed(stdin) => Stop::Unwanted(error),
        };
        Link::Ended(match stop {
            Stop::Detached => return Link::Detached,
            Stop::Ended(exit) => Ok(exit),
            Stop::Broken(error) => Err(self.give_up(error)),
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

    /// A command that was run for its result is of no use without its stream, so it is killed if it can be reached.
    fn give_up(&self, error: Error) -> Error {
        let Some(pid) = self.state.get().pid.filter(|_| matches!(error.kind, Kind::Connection)) else { return error };
        if self.reading == Reading::Result {
            let protocol = self.commands.protocol.clone();
            tokio::spawn(async move { try_to_kill(&*protocol, pid).await });
        }
        error.and(format_args!("pid {pid} may still be running"))
    }

    fn finish(&self, link: Link, elapsed: Duration) {
        self.state.change(|state| {
            state.elapsed += elapsed;
            state.pid.into_iter().for_each(|pid| self.commands.queues.forget_tags(pid));
            state.link = match link {
                Link::Ended(Err(error)) => Link::Ended(Err(error.with_output(state.output(self.reading).into()))),
                link => link,
            };
        });
    }

    /// The reader sets the pace, for as long as it reads.
    async fn wait_for_room(&self) {
        if timeout(READER_PATIENCE, self.state.until(State::has_room)).await.is_err() {
            self.state.change(|state| state.unread.iter_mut().for_each(|unread| unread.left_behind = true));
            self.state.until(State::has_room).await;
        }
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
            if self.refuse_overflow && self.state.get().capture.held_bytes() > MAX_BUFFERED_BYTES {
                return Stop::Unwanted(Kind::Execution.error(format!(
                    "The command printed more than the {} MiB that is held in memory, and was stopped. Read it with \
                     commands.stream, or pass max_output_bytes.",
                    MAX_BUFFERED_BYTES >> 20
                )));
            }
            self.wait_for_room().await;
        }
    }

    fn take_in(&self, batch: Vec<ProcessEvent>) -> Option<Exit> {
        let mut exit = None;
        self.state.0.send_if_modified(|state| {
            let had_begun = state.begun;
            for mut event in batch {
                match &mut event {
                    ProcessEvent::Other => continue,
                    ProcessEvent::Gap => {
                        state.missed_output = true;
                        continue;
                    }
                    _ if exit.is_some() => break,
                    ProcessEvent::Started(pid) => {
                        state.pid = Some(*pid);
                        self.tag.iter().for_each(|tag| self.commands.queues.learn_tag(tag.clone(), *pid));
                    }
                    ProcessEvent::Output(channel, bytes) => state.capture.push(*channel, bytes),
                    ProcessEvent::Ended(end) => {
                        state.missed_output |= end.missed_output;
                        end.missed_output = state.missed_output;
                        exit = Some(end.clone());
                    }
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

    async fn feed(&self, stdin: Option<Body>) -> Result<()> {
        let Some(stdin) = stdin else { return Ok(()) };
        self.state.until(|state| state.begun).await;
        let pid = self.state.get().pid;
        let process =
            Selector::Pid(pid.ok_or_else(|| Error::unsupported("stdin", "the sandbox gave this command no pid"))?);
        let feed = input::feed(&*self.commands.protocol, &process, stdin, self.reading != Reading::Later);
        self.commands.queues.in_turn(&process, feed).await?;
        self.state.change(|state| state.feeding = false);
        Ok(())
    }

    /// Gives the pid that it tried to kill, which it may first have to wait for.
    async fn kill(&self, events: &mut Batches<ProcessEvent>) -> Option<u64> {
        let learn_pid = async {
            while !self.state.get().begun {
                self.take_in(events.try_next().await.ok()??);
            }
            self.state.get().pid
        };
        let pid = timeout(KILL_TIMEOUT.duration(), learn_pid).await.ok()??;
        try_to_kill(&*self.commands.protocol, pid).await;
        Some(pid)
    }
}
