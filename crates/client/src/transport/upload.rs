//! A request's body that shows how far the request has got, so that only a stall times out.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::body::{Frame, SizeHint};
use tokio::time::{Instant, sleep_until};

use super::{Body, ByteStream, Fault};
use crate::{Error, Seconds, lock};

/// Small enough that a slow link still takes one well within a timeout.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Progress(Arc<Mutex<State>>);

struct State {
    /// What a stall would be now, or `None` while the wait is for the caller's own source.
    stall: Option<Fault>,
    since: Instant,
    source_error: Option<Error>,
}

impl Progress {
    /// Without a body nothing shows when the connection is made, so the connector's own timeout tells.
    pub fn track(body: Body) -> (Self, Upload) {
        let left = body.length();
        let stall = Some(if left == Some(0) { Fault::ReadTimeout } else { Fault::ConnectTimeout });
        let progress = Self(Arc::new(Mutex::new(State { stall, since: Instant::now(), source_error: None })));
        let (chunk, chunks) = match body {
            Body::Whole(bytes) => (bytes, stream::empty().boxed()),
            Body::Stream { chunks, .. } => (Bytes::new(), chunks),
        };
        (progress.clone(), Upload { chunks, chunk, left, progress })
    }

    /// Resolves once nothing has moved for `timeout`.
    pub async fn stalled(&self, timeout: Seconds) -> Error {
        // Slightly late, so that the connector's timeout of the same length comes first.
        let patience = timeout.duration() + std::time::Duration::from_millis(20);
        loop {
            let now = Instant::now();
            let due = match &*lock(&self.0) {
                State { stall: Some(fault), since, .. } if now >= *since + patience => return fault.after(timeout),
                State { stall: Some(_), since, .. } => *since + patience,
                State { stall: None, .. } => now + patience,
            };
            sleep_until(due).await;
        }
    }

    /// Why the body could not be read, if that is what ended the request.
    pub fn source_error(&self) -> Option<Error> {
        lock(&self.0).source_error.take()
    }

    fn enter(&self, stall: Option<Fault>) {
        let mut state = lock(&self.0);
        (state.stall, state.since) = (stall, Instant::now());
    }
}

pub struct Upload {
    chunks: ByteStream,
    chunk: Bytes,
    left: Option<u64>,
    progress: Progress,
}

impl hyper::body::Body for Upload {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let this = self.get_mut();
        while this.chunk.is_empty() {
            match this.chunks.poll_next_unpin(cx) {
                Poll::Ready(Some(Ok(chunk))) => this.chunk = chunk,
                Poll::Ready(Some(Err(error))) => {
                    lock(&this.progress.0).source_error = Some(error.clone());
                    return Poll::Ready(Some(Err(error)));
                }
                Poll::Ready(None) => {
                    this.progress.enter(Some(Fault::ReadTimeout));
                    return Poll::Ready(None);
                }
                Poll::Pending => {
                    this.progress.enter(None);
                    return Poll::Pending;
                }
            }
        }
        let piece = this.chunk.split_to(this.chunk.len().min(PIECE_BYTES));
        this.left = this.left.map(|left| left.saturating_sub(piece.len() as u64));
        this.progress.enter(Some(if this.is_end_stream() { Fault::ReadTimeout } else { Fault::WriteTimeout }));
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.left == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        self.left.map(SizeHint::with_exact).unwrap_or_default()
    }
}
