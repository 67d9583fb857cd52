//! Input to processes, in the order in which it was asked for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use bytes::Bytes;
use futures_util::{FutureExt, TryStreamExt, future::maybe_done};

use crate::{
    Error, Kind, Result, lock,
    protocol::{Input, ProcessProtocol, Selector},
    transport::Body,
};

/// The most that one request carries.
const PIECE_BYTES: usize = 512 << 10;

/// It exists while any input waits in it, and holds how an earlier one failed.
type Queue = tokio::sync::Mutex<Result<()>>;

#[derive(Default)]
pub struct Queues {
    queues: Mutex<HashMap<Selector, Weak<Queue>>>,
    /// So that a process has one queue, by whichever name it is called.
    pids: Mutex<HashMap<String, u64>>,
}

impl Queues {
    pub fn learn_tag(&self, tag: String, pid: u64) {
        lock(&self.pids).insert(tag, pid);
    }

    pub fn forget_tags(&self, pid: u64) {
        lock(&self.pids).retain(|_, tagged| *tagged != pid);
    }

    /// Takes its place now, not when it is awaited. After a failure, what was already queued fails too: sending it
    /// would hand the process its input with a gap in it.
    pub fn in_turn<F: Future<Output = Result<()>>>(
        &self,
        process: &Selector,
        send: F,
    ) -> impl Future<Output = Result<()>> + use<F> {
        // Tokio's mutex serves waiters in the order of their first poll.
        let mut turn = Box::pin(maybe_done(tokio::task::unconstrained(self.queue_of(process).lock_owned())));
        turn.as_mut().now_or_never();
        async move {
            turn.as_mut().await;
            let mut earlier = turn.as_mut().take_output().expect("it has just finished");
            earlier.clone()?;
            *earlier =
                Err(Kind::Execution.error("This input was not sent, because the one before it was aborted part way."));
            *earlier = send.await;
            earlier.clone()
        }
    }

    fn queue_of(&self, process: &Selector) -> Arc<Queue> {
        let pid = if let Selector::Tag(tag) = process { lock(&self.pids).get(tag).copied() } else { None };
        let process = pid.map_or_else(|| process.clone(), Selector::Pid);
        let mut queues = lock(&self.queues);
        queues.get(&process).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::new(Queue::new(Ok(())));
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(process, Arc::downgrade(&queue));
            queue
        })
    }
}

pub async fn send(
    protocol: &dyn ProcessProtocol,
    process: &Selector,
    mut data: Bytes,
    wrap: fn(Bytes) -> Input,
) -> Result<()> {
    loop {
        protocol.send_input(process, wrap(data.split_to(data.len().min(PIECE_BYTES)))).await?;
        if data.is_empty() {
            return Ok(());
        }
    }
}

/// Writes all of `stdin`, or as much as the process wants.
pub async fn feed(protocol: &dyn ProcessProtocol, process: &Selector, stdin: Body, then_close: bool) -> Result<()> {
    let write = async {
        let mut chunks = stdin.into_stream();
        while let Some(chunk) = chunks.try_next().await? {
            if !chunk.is_empty() {
                send(protocol, process, chunk, Input::Stdin).await?;
            }
        }
        if then_close { protocol.close_stdin(process).await } else { Ok(()) }
    };
    write.await.or_else(|error| if stopped_reading(&error) { Ok(()) } else { Err(error) })
}

/// It has exited or closed its end, as `head` does. A bare 404 is an envd that lacks the RPC.
fn stopped_reading(error: &Error) -> bool {
    let Kind::EnvdRpc(failure) = &error.kind else { return false };
    let says = |words: &str| failure.body_text.to_lowercase().contains(words);
    match failure.status_code {
        404 => says("process") && !says("/process."),
        // Only from envd itself: a gateway's "connection closed" means that the input was lost.
        500 => (says("\"internal\"") || says("\"unknown\"")) && (says("broken pipe") || says("closed")),
        _ => false,
    }
}
