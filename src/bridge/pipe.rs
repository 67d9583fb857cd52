//! Bytes from JS to Rust. Each chunk is copied on the JS thread, so Rust never reads memory that JS can free.

use std::collections::VecDeque;

use abx_client::{Kind, transport::Body};
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use tokio::sync::watch;

use super::{Promise, background_promise, promise};
use crate::convert::{arg, thrown};

const HIGH_WATER_BYTES: usize = 4 << 20;
/// Chunks that are waiting are joined up to this size, since each may cost a request.
const JOINED_BYTES: usize = 32 << 10;

#[derive(Default)]
struct State {
    chunks: VecDeque<Bytes>,
    queued: usize,
    end: Option<abx_client::Result<()>>,
    /// Rust has begun to read.
    wanted: bool,
    abandoned: bool,
}

#[napi]
pub struct Pipe {
    state: watch::Sender<State>,
    length: Option<u64>,
    written: u64,
    /// Large chunks, oldest first, for reuse once they are sent: fresh memory costs more than the copy.
    lent: VecDeque<Bytes>,
}

#[napi]
impl Pipe {
    #[napi(constructor)]
    pub fn new(length: Option<f64>) -> Self {
        let length = length.map(|length| length as u64);
        Self { state: watch::Sender::default(), length, written: 0, lent: VecDeque::new() }
    }

    /// False once the writer should wait for [`Self::drained`].
    #[napi(catch_unwind)]
    pub fn write(&mut self, chunk: Unknown) -> Result<bool> {
        let chunk = match chunk.is_typedarray()?.then(|| <&[u8]>::from_unknown(chunk)) {
            Some(Ok(bytes)) if bytes.len() > JOINED_BYTES => self.copy(bytes),
            _ => arg("Each chunk", chunk)?,
        };
        self.written += chunk.len() as u64;
        self.state.send_modify(|state| {
            state.queued += chunk.len();
            state.chunks.push_back(chunk);
        });
        let state = self.state.borrow();
        Ok(state.queued < HIGH_WATER_BYTES && state.chunks.len() < 4096 && !state.abandoned)
    }

    /// False if nobody wants more.
    #[napi]
    pub fn drained(&self, env: &Env) -> Result<Promise> {
        let mut state = self.state.subscribe();
        let has_room = |state: &State| {
            state.abandoned || (state.wanted && state.queued <= HIGH_WATER_BYTES / 2 && state.chunks.len() < 2048)
        };
        promise(env, async move { Ok(state.wait_for(has_room).await.is_ok_and(|state| !state.abandoned)) })
    }

    /// Resolves once Rust reads no more, and does not keep Node alive.
    #[napi]
    pub fn abandoned(&self, env: &Env) -> Result<Promise> {
        let mut state = self.state.subscribe();
        background_promise(env, async move { Ok(state.wait_for(|state| state.abandoned).await.is_ok()) })
    }

    #[napi]
    pub fn end(&mut self) {
        let changed = self.length.is_some_and(|length| length != self.written);
        self.finish(if changed {
            Err(Kind::Value.error("The data changed size while it was being sent."))
        } else {
            Ok(())
        });
    }

    #[napi]
    pub fn fail(&mut self, error: Unknown) -> Result<()> {
        self.finish(Err(thrown(error, None)?));
        Ok(())
    }
}

impl Pipe {
    fn copy(&mut self, bytes: &[u8]) -> Bytes {
        let spare = self.lent.pop_front_if(|oldest| oldest.is_unique());
        let mut buffer = spare.map(BytesMut::from).unwrap_or_default();
        buffer.clear();
        buffer.extend_from_slice(bytes);
        let chunk = buffer.freeze();
        self.lent.push_back(chunk.clone());
        chunk
    }

    fn finish(&mut self, end: abx_client::Result<()>) {
        self.lent.clear();
        self.state.send_modify(|state| state.end = Some(end));
    }

    pub fn body(&self) -> Body {
        let chunks = stream::try_unfold(Outlet(self.state.clone()), async |outlet| {
            Ok(outlet.next().await?.map(|chunk| (chunk, outlet)))
        });
        Body::Stream { chunks: chunks.boxed(), length: self.length }
    }
}

struct Outlet(watch::Sender<State>);

impl Outlet {
    async fn next(&self) -> abx_client::Result<Option<Bytes>> {
        self.0.send_if_modified(|state| !std::mem::replace(&mut state.wanted, true));
        let _ = self.0.subscribe().wait_for(|state| !state.chunks.is_empty() || state.end.is_some()).await;
        let mut next = Ok(None);
        self.0.send_modify(|state| {
            let mut total = 0;
            let fits = |chunk: &&Bytes| {
                total += chunk.len();
                total <= JOINED_BYTES
            };
            let count = state.chunks.iter().take_while(fits).count();
            let chunk = match count {
                0 | 1 => state.chunks.pop_front(),
                _ => Some(state.chunks.drain(..count).collect::<Vec<_>>().concat().into()),
            };
            state.queued -= chunk.as_ref().map_or(0, Bytes::len);
            next = match (chunk, &state.end) {
                (None, Some(Err(error))) => Err(error.clone()),
                (chunk, _) => Ok(chunk),
            };
        });
        next
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.0.send_modify(|state| *state = State { abandoned: true, ..State::default() });
    }
}
