//! Keeps a process's input in the order in which it was asked for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock, Weak},
};

use bytes::Bytes;
use futures_util::{
    FutureExt,
    future::{BoxFuture, ready},
};
use tokio::{runtime::Handle, sync::OwnedMutexGuard};

use super::input::{PIECE_BYTES, send};
use crate::{
    Kind, Result, lock,
    protocol::{Inlet, ProcessProtocol, Selector},
};

/// It exists while any input waits in it.
struct Queue {
    /// Holds how an earlier input failed.
    turn: Arc<tokio::sync::Mutex<Result<()>>>,
    /// The last in line, if that is a `Waiting`.
    last: Mutex<Weak<Waiting>>,
}

/// An input that the one before it may take along, so that many small ones cost few requests.
struct Waiting {
    inlet: Inlet,
    data: Mutex<Option<Vec<u8>>>,
    next: OnceLock<Weak<Self>>,
}

impl Waiting {
    /// Its data and that of those behind it, unless it has been taken along itself.
    fn take_with_followers(&self) -> Option<Bytes> {
        let (mut parts, mut last) = (vec![lock(&self.data).take()?], None::<Arc<Self>>);
        let mut room = PIECE_BYTES.saturating_sub(parts[0].len());
        while let Some(next) = last.as_deref().unwrap_or(self).next.get().and_then(Weak::upgrade)
            && let Some(data) = { lock(&next.data).take_if(|data| next.inlet == self.inlet && data.len() <= room) }
        {
            room -= data.len();
            parts.push(data);
            last = Some(next.clone());
        }
        if parts.len() == 1 { parts.pop() } else { Some(parts.concat()) }.map(Bytes::from)
    }
}

/// An input that has been asked for. The default is one that has already gone.
#[derive(Default)]
pub struct Queued(Weak<Waiting>);

impl Queued {
    /// Makes `more` a part of it, if it is still last in line and has room. That costs far less than a place in line.
    pub fn append(&self, more: impl FnOnce() -> Option<Bytes>) -> bool {
        let Some(last) = self.0.upgrade().filter(|last| last.next.get().is_none()) else { return false };
        let mut data = lock(&last.data);
        let Some((data, more)) =
            data.as_mut().filter(|data| data.len() < PIECE_BYTES).and_then(|data| Some((data, more()?)))
        else {
            return false;
        };
        data.extend_from_slice(&more);
        true
    }
}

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

    /// Takes its place now, not when it is awaited.
    pub fn in_turn<F: Future<Output = Result<()>>>(
        &self,
        process: &Selector,
        work: F,
    ) -> impl Future<Output = Result<()>> + use<F> {
        self.queue_of(process).join(Weak::new(), work)
    }

    /// As [`Self::in_turn`], for one input.
    pub fn send(
        &self,
        protocol: Arc<dyn ProcessProtocol>,
        process: Selector,
        inlet: Inlet,
        data: Bytes,
    ) -> (Queued, impl Future<Output = Result<()>> + use<>) {
        let waiting = Arc::new(Waiting { inlet, data: Some(data.into()).into(), next: OnceLock::new() });
        let queued = Queued(Arc::downgrade(&waiting));
        let sent = self.queue_of(&process).join(queued.0.clone(), async move {
            let Some(data) = waiting.take_with_followers() else { return Ok(()) };
            send(&*protocol, &process, inlet, data).await
        });
        (queued, sent)
    }

    fn queue_of(&self, process: &Selector) -> Arc<Queue> {
        let pid = if let Selector::Tag(tag) = process { lock(&self.pids).get(tag).copied() } else { None };
        let process = pid.map_or_else(|| process.clone(), Selector::Pid);
        let mut queues = lock(&self.queues);
        queues.get(&process).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::new(Queue { turn: Arc::new(Ok(()).into()), last: Mutex::default() });
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(process, Arc::downgrade(&queue));
            queue
        })
    }
}

impl Queue {
    /// After a failure, what was already queued fails too: sending it would leave a gap in the process's input.
    fn join<F: Future<Output = Result<()>>>(
        self: Arc<Self>,
        newcomer: Weak<Waiting>,
        work: F,
    ) -> impl Future<Output = Result<()>> + use<F> {
        let mut turn = tokio::task::unconstrained(self.turn.clone().lock_owned()).boxed();
        let mut last = lock(&self.last);
        // Tokio's mutex serves waiters in the order of their first poll.
        if let Some(at_once) = (&mut turn).now_or_never() {
            turn = ready(at_once).boxed();
        }
        if let Some(ahead) = std::mem::replace(&mut *last, newcomer.clone()).upgrade() {
            ahead.next.get_or_init(|| newcomer);
        }
        drop(last);
        let mut place = Place { turn: Some(turn), _queue: self };
        async move {
            let mut earlier = place.reached().await;
            earlier.clone()?;
            *earlier = aborted();
            *earlier = work.await;
            earlier.clone()
        }
    }
}

/// A place in line. Leaving it early fails those behind.
struct Place {
    turn: Option<BoxFuture<'static, OwnedMutexGuard<Result<()>>>>,
    _queue: Arc<Queue>,
}

impl Place {
    async fn reached(&mut self) -> OwnedMutexGuard<Result<()>> {
        let earlier = self.turn.as_mut().expect("it is reached once").await;
        self.turn = None;
        earlier
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let (Some(turn), Ok(runtime)) = (self.turn.take(), Handle::try_current()) {
            runtime.spawn(async {
                let mut earlier = turn.await;
                *earlier = earlier.clone().and(aborted());
            });
        }
    }
}

fn aborted() -> Result<()> {
    Err(Kind::Execution.error("This input may not have been sent, because one before it was aborted."))
}
