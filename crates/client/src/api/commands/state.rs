//! What a command's handle shares with the task that follows the command.

use std::{collections::VecDeque, time::Duration};

use tokio::sync::watch;

use super::{Reading, capture::Capture};
use crate::{
    Error, Output, Result,
    limits::{MAX_BUFFERED_BYTES, MAX_UNREAD_BYTES},
    protocol::events::{Exit, ProcessEvent},
};

#[derive(Clone)]
pub struct Shared(pub watch::Sender<State>);

impl Shared {
    pub async fn until(&self, ready: impl FnMut(&State) -> bool) {
        // It fails only without a sender, and `self` is one.
        let _ = self.0.subscribe().wait_for(ready).await;
    }

    pub fn get(&self) -> watch::Ref<'_, State> {
        self.0.borrow()
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.0.send_modify(|state| result = Some(change(state)));
        result.expect("send_modify calls its closure")
    }
}

pub struct State {
    pub pid: Option<u64>,
    /// An event has come, so the command did start.
    pub begun: bool,
    pub capture: Capture,
    /// Present once there is a reader.
    pub unread: Option<Unread>,
    pub link: Link,
    /// The `stdin` option is still being written.
    pub feeding: bool,
    /// How many wait for the end while someone else may be the reader.
    pub waiters: usize,
    /// The stream was closed for a while, and nothing is replayed.
    pub missed_output: bool,
    pub elapsed: Duration,
}

#[derive(Clone)]
pub enum Link {
    Following,
    /// Whoever wanted the result has gone.
    Abandoned,
    Detaching,
    Detached,
    Ended(Result<Exit>),
}

impl State {
    pub fn is_over(&self) -> bool {
        matches!(self.link, Link::Detached | Link::Ended(_))
    }

    pub fn failure(&self) -> Option<Error> {
        if let Link::Ended(Err(error)) = &self.link { Some(error.clone()) } else { None }
    }

    /// What has been kept of it.
    pub fn output(&mut self, reading: Reading) -> Output {
        let output = reading.output_of(&mut self.capture);
        Output { truncated: output.truncated || self.missed_output, ..output }
    }

    /// Whether more output may be taken in.
    pub fn has_room(&self) -> bool {
        self.unread.as_ref().is_none_or(|unread| {
            unread.bytes < if unread.left_behind && self.waiters > 0 { MAX_BUFFERED_BYTES } else { MAX_UNREAD_BYTES }
        })
    }
}

#[derive(Default)]
pub struct Unread {
    events: VecDeque<ProcessEvent>,
    bytes: usize,
    /// The reader seems to have stopped, so it must not keep others from the end.
    pub left_behind: bool,
}

impl Unread {
    pub fn push(&mut self, event: ProcessEvent) {
        self.bytes += cost(&event);
        self.events.push_back(event);
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn take_batch(&mut self) -> Vec<ProcessEvent> {
        let mut batch = Self::default();
        while batch.bytes < MAX_UNREAD_BYTES
            && let Some(event) = self.events.pop_front()
        {
            batch.push(event);
        }
        (self.bytes, self.left_behind) = (self.bytes - batch.bytes, false);
        batch.events.into()
    }
}

/// Each event costs something besides its bytes, which bounds a queue of tiny ones too.
fn cost(event: &ProcessEvent) -> usize {
    256 + if let ProcessEvent::Output(_, bytes) = event { bytes.len() } else { 0 }
}
