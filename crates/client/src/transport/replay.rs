//! Lets a request be sent again. Of a streamed body, what has been read is kept.

use std::{
    sync::{Arc, Mutex},
    task::{Poll, ready},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{Body, ByteStream, Fault, Request};
use crate::{limits::MAX_RESENT_BYTES, lock};

pub struct Replay {
    /// With no body. In a mutex only so that a waiting call may hold on to it.
    head: Mutex<Request>,
    content: Content,
}

enum Content {
    Whole(Bytes),
    Recorded { tape: Arc<Mutex<Tape>>, length: u64 },
}

struct Tape {
    read: Vec<Bytes>,
    rest: stream::Fuse<ByteStream>,
    /// Only the latest sending may read on. An earlier one can outlive its answer.
    sending: u32,
}

impl Replay {
    /// `None` if the body is a stream that may be too large to keep. A smaller one is recorded as `request` sends it.
    pub fn of(request: &mut Request) -> Option<Self> {
        let content = match &request.body {
            Body::Whole(bytes) => Content::Whole(bytes.clone()),
            Body::Stream { length, .. } => {
                let length = length.filter(|&length| length <= MAX_RESENT_BYTES)?;
                let rest = std::mem::take(&mut request.body).into_stream().fuse();
                Content::Recorded { tape: Arc::new(Tape { read: Vec::new(), rest, sending: 0 }.into()), length }
            }
        };
        request.body = content.body();
        Some(Self { head: request.with_body(Body::default()).into(), content })
    }

    pub fn request(&self) -> Request {
        lock(&self.head).with_body(self.content.body())
    }
}

impl Content {
    /// All of it, from the start.
    fn body(&self) -> Body {
        match self {
            Self::Whole(bytes) => Body::Whole(bytes.clone()),
            Self::Recorded { tape, length } => Body::Stream { chunks: play(tape.clone()), length: Some(*length) },
        }
    }
}

fn play(tape: Arc<Mutex<Tape>>) -> ByteStream {
    lock(&tape).sending += 1;
    let (sending, mut next) = (lock(&tape).sending, 0);
    let chunks = stream::poll_fn(move |cx| {
        let mut tape = lock(&tape);
        if tape.sending != sending {
            return Poll::Ready(Some(Err(Fault::WriteError.error("the request was sent again"))));
        }
        if next == tape.read.len() {
            match ready!(tape.rest.poll_next_unpin(cx)) {
                Some(Ok(chunk)) => tape.read.push(chunk),
                Some(Err(error)) => {
                    // Or the next sending would take the failure for the end.
                    tape.rest = stream::repeat(Err(error.clone())).boxed().fuse();
                    return Poll::Ready(Some(Err(error)));
                }
                None => return Poll::Ready(None),
            }
        }
        next += 1;
        Poll::Ready(Some(Ok(tape.read[next - 1].clone())))
    });
    chunks.boxed()
}
