//! Lets a streamed body be sent again, by keeping what has been read of it.

use std::{
    sync::{Arc, Mutex},
    task::{Poll, ready},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{Body, ByteStream, Fault};
use crate::{limits::MAX_RESENT_BYTES, lock};

pub struct Replay {
    tape: Arc<Mutex<Tape>>,
    length: u64,
}

struct Tape {
    read: Vec<Bytes>,
    rest: stream::Fuse<ByteStream>,
    /// Only the latest sending may read on. An earlier one can outlive its answer.
    sending: u32,
}

impl Replay {
    /// Takes over `body` if it is a stream that is known to be small enough, and puts its first sending there.
    pub fn of(body: &mut Body) -> Option<Self> {
        let length =
            body.length().filter(|&length| matches!(body, Body::Stream { .. }) && length <= MAX_RESENT_BYTES)?;
        let tape = Tape { read: Vec::new(), rest: std::mem::take(body).into_stream().fuse(), sending: 0 };
        let replay = Self { tape: Arc::new(tape.into()), length };
        *body = replay.body();
        Some(replay)
    }

    /// All of it, from the start.
    pub fn body(&self) -> Body {
        let (tape, mut next) = (self.tape.clone(), 0);
        lock(&tape).sending += 1;
        let sending = lock(&tape).sending;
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
        Body::Stream { chunks: chunks.boxed(), length: Some(self.length) }
    }
}
