//! The queue between what produces a stream's events and the connection that carries them.

use std::{
    cell::RefCell,
    collections::VecDeque,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use abx_wire::{Codec, Message, Status, Trailer, envelope};
use bytes::{Bytes, BytesMut};
use hyper::body::{Body, Frame, SizeHint};
use tokio::{
    sync::Notify,
    time::{Instant, Sleep},
};

use crate::{limits::CHUNK_BYTES, message::BoxError, rpc::deadline_exceeded};

/// Events share a chunk, and so a write, until it is this long.
const GATHER_BYTES: usize = CHUNK_BYTES / 4;

pub struct Feed {
    codec: Codec,
    state: RefCell<State>,
}

struct State {
    /// Each holds whole frames.
    chunks: VecDeque<BytesMut>,
    backlog: usize,
    /// Nothing more is taken: the trailer is queued, or the client has gone.
    closed: bool,
    last_read: Instant,
    deadline: Option<Instant>,
    reader: Option<Waker>,
    producer: Option<Rc<Notify>>,
}

/// The reading end, as a response body. It fills silence with keepalives.
pub struct FeedBody {
    feed: Rc<Feed>,
    keepalive: Bytes,
    interval: Duration,
    timer: Pin<Box<Sleep>>,
}

impl Feed {
    pub fn open(codec: Codec, interval: Duration, keepalive: &impl Message) -> (Rc<Self>, FeedBody) {
        let now = Instant::now();
        let state = State {
            chunks: VecDeque::new(),
            backlog: 0,
            closed: false,
            last_read: now,
            deadline: None,
            reader: None,
            producer: None,
        };
        let feed = Rc::new(Self { codec, state: RefCell::new(state) });
        let mut frame = BytesMut::new();
        envelope::put_message(&mut frame, codec, keepalive);
        let timer = Box::pin(tokio::time::sleep_until(now + interval));
        (feed.clone(), FeedBody { feed, keepalive: frame.freeze(), interval, timer })
    }

    /// Has `producer` notified whenever the client reads or leaves.
    pub fn report_to(&self, producer: Rc<Notify>) {
        self.state.borrow_mut().producer = Some(producer);
    }

    /// Ends the stream at `deadline`. Call it before the reply is returned.
    pub fn expire_at(&self, deadline: Option<Instant>) {
        self.state.borrow_mut().deadline = deadline;
    }

    pub fn send(&self, message: &impl Message) {
        self.append(|chunk| envelope::put_message(chunk, self.codec, message));
    }

    pub fn finish(&self, error: Option<Status>) {
        self.append(|chunk| envelope::put_trailer(chunk, &Trailer { error }));
        self.state.borrow_mut().closed = true;
    }

    /// Drops what the client has yet to read, and fails the stream.
    pub fn cut_off(&self, error: Status) {
        let mut state = self.state.borrow_mut();
        state.chunks.clear();
        state.backlog = 0;
        drop(state);
        self.finish(Some(error));
    }

    pub fn is_closed(&self) -> bool {
        self.state.borrow().closed
    }

    pub fn backlog(&self) -> usize {
        self.state.borrow().backlog
    }

    pub fn last_read(&self) -> Instant {
        self.state.borrow().last_read
    }

    /// Resolves once there is a write's worth to send, or all there will be. Only before the reply is returned.
    pub async fn gathered(&self) {
        std::future::poll_fn(|cx| {
            let mut state = self.state.borrow_mut();
            state.reader = Some(cx.waker().clone());
            if state.closed || state.backlog >= GATHER_BYTES { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn append(&self, write: impl FnOnce(&mut BytesMut)) {
        let state = &mut *self.state.borrow_mut();
        if state.closed {
            return;
        }
        let mut chunk = state.chunks.pop_back_if(|chunk| chunk.len() < GATHER_BYTES).unwrap_or_default();
        let before = chunk.len();
        write(&mut chunk);
        state.backlog += chunk.len() - before;
        state.chunks.push_back(chunk);
        if let Some(reader) = state.reader.take() {
            reader.wake();
        }
    }
}

impl State {
    fn notify_producer(&self) {
        if let Some(producer) = &self.producer {
            producer.notify_one();
        }
    }
}

impl Body for FeedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { feed, keepalive, interval, timer } = self.get_mut();
        if feed.state.borrow().deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            feed.finish(Some(deadline_exceeded()));
        }
        let mut state = feed.state.borrow_mut();
        let chunk = if let Some(chunk) = state.chunks.pop_front() {
            state.backlog -= chunk.len();
            state.notify_producer();
            chunk.freeze()
        } else if state.closed {
            return Poll::Ready(None);
        } else {
            state.reader = Some(cx.waker().clone());
            let quiet_until = state.last_read + *interval;
            timer.as_mut().reset(state.deadline.map_or(quiet_until, |deadline| deadline.min(quiet_until)));
            ready!(timer.as_mut().poll(cx));
            if timer.deadline() < quiet_until {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            keepalive.clone()
        };
        state.last_read = Instant::now();
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.feed.is_closed() && self.feed.backlog() == 0
    }

    fn size_hint(&self) -> SizeHint {
        if self.feed.is_closed() { SizeHint::with_exact(self.feed.backlog() as u64) } else { SizeHint::new() }
    }
}

impl Drop for FeedBody {
    fn drop(&mut self) {
        let mut state = self.feed.state.borrow_mut();
        state.closed = true;
        state.chunks.clear();
        state.notify_producer();
    }
}
