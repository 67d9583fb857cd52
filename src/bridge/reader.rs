//! A Rust stream that JS pulls, one batch at a time.

use std::sync::Arc;

use futures_util::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, AbortHandle, BoxStream},
};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use tokio::sync::Mutex;

use super::{Promise, background_promise, promise};
use crate::convert::Js;

#[napi]
pub struct Reader {
    batches: Arc<Mutex<BoxStream<'static, abx_client::Result<Js>>>>,
    interrupt: AbortHandle,
}

impl Reader {
    pub fn new<T: ToNapiValue + Send + 'static>(
        batches: impl Stream<Item = abx_client::Result<T>> + Send + 'static,
    ) -> Self {
        let (batches, interrupt) = stream::abortable(batches.map_ok(Js::of).fuse());
        Self { batches: Arc::new(Mutex::new(batches.boxed())), interrupt }
    }
}

#[napi]
impl Reader {
    /// Null after the last batch.
    #[napi]
    pub fn next(&self, env: &Env, in_background: Option<bool>) -> Result<Promise> {
        let batches = self.batches.clone();
        let next = async move { batches.lock().await.try_next().await };
        if in_background == Some(true) { background_promise(env, next) } else { promise(env, next) }
    }

    /// Ends a pending [`Self::next`] too.
    #[napi]
    pub fn close(&self, env: &Env) -> Result<Promise> {
        self.interrupt.abort();
        let batches = self.batches.clone();
        promise(env, async move {
            *batches.lock().await = stream::empty().boxed();
            Ok(())
        })
    }
}
