//! Input to processes, in the order in which it was asked for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use bytes::Bytes;
use futures_util::{FutureExt, TryStreamExt, future::maybe_done};
use tokio::sync::OwnedMutexGuard;

use crate::{
    Error, Kind, Result, Seconds, lock,
    protocol::{Input, ProcessProtocol, Selector},
    transport::Body,
};

/// The most that one request carries.
const PIECE_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Queues(Mutex<HashMap<Selector, Weak<tokio::sync::Mutex<()>>>>);

impl Queues {
    /// Takes its place in the queue now, not when it is awaited.
    pub fn turn(&self, process: &Selector) -> impl Future<Output = Option<OwnedMutexGuard<()>>> + use<> {
        let mut queues = lock(&self.0);
        let queue = queues.get(process).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(process.clone(), Arc::downgrade(&queue));
            queue
        });
        // Tokio's mutex serves waiters in the order of their first poll.
        let mut turn = Box::pin(maybe_done(tokio::task::unconstrained(queue.lock_owned())));
        turn.as_mut().now_or_never();
        async move {
            turn.as_mut().await;
            turn.as_mut().take_output()
        }
    }
}

pub async fn send(
    protocol: &dyn ProcessProtocol,
    process: &Selector,
    mut data: Bytes,
    wrap: fn(Bytes) -> Input,
    timeout: Option<Seconds>,
) -> Result<()> {
    loop {
        protocol.send_input(process, wrap(data.split_to(data.len().min(PIECE_BYTES))), timeout).await?;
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
                // A process reads when it likes, and its own limits cover the wait.
                send(protocol, process, chunk, Input::Stdin, Some(Seconds::FOREVER)).await?;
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
    (failure.status_code == 404 && says("process") && !says("/process.")) || says("broken pipe") || says("closed")
}
