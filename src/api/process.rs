use std::{
    cell::RefCell,
    sync::{Arc, OnceLock},
};

use abx_client::{
    api,
    protocol::{Behaviour, Inlet},
};
use bytes::Bytes;
use futures_util::FutureExt;
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{call, commands::terminal_size};
use crate::{
    bridge::{Bridge, Charge, Promise, Reader, background_promise, promise},
    convert::{Options, OrThrow, arg, chunk_reader, finished, raw_chunk_reader},
};

#[napi]
pub struct Process {
    pub(super) inner: Arc<api::Process>,
    binary: bool,
    last_input: RefCell<api::Queued>,
    /// For the output that a finished command's handle holds.
    _charge: Arc<OnceLock<Charge>>,
}

/// A promise of the handle that `opening` gives.
pub(super) fn handle(
    env: &Env,
    binary: bool,
    opening: impl Future<Output = abx_client::Result<Arc<api::Process>>> + Send + 'static,
) -> Result<Promise> {
    let bridge = Bridge::of(env)?;
    promise(env, async move {
        let process =
            Process { inner: opening.await?, binary, last_input: RefCell::default(), _charge: Arc::default() };
        let (over, charge) = (process.inner.over(), process._charge.clone());
        tokio::spawn(async move { drop(charge.set(Charge::new(bridge, over.await))) });
        Ok(process)
    })
}

#[napi]
impl Process {
    #[napi]
    pub fn pid(&self) -> Option<f64> {
        self.inner.pid().map(|pid| pid as f64)
    }

    #[napi]
    pub fn reader(&self) -> Reader {
        let events = self.inner.clone().events();
        if self.binary { raw_chunk_reader(events) } else { chunk_reader(events, Behaviour::Corrected) }
    }

    #[napi(catch_unwind)]
    pub fn wait(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let (binary, ()) = (self.binary, Options::signal_only(options)?);
        call!(env, process = self.inner, process.wait().await.map(|result| finished(result, binary)))
    }

    #[napi]
    pub fn over(&self, env: &Env) -> Result<Promise> {
        background_promise(env, self.inner.over().map(|_| Ok(())))
    }

    #[napi]
    pub fn fed(&self, env: &Env) -> Result<Promise> {
        call!(env, process = self.inner, process.fed().map(Ok).await)
    }

    #[napi]
    pub fn ignore_output(&self) {
        self.inner.ignore_output();
    }

    #[napi]
    pub fn disconnect(&self, env: &Env) -> Result<Promise> {
        call!(env, process = self.inner, process.disconnect().map(Ok).await)
    }

    #[napi]
    pub fn abort(&self, env: &Env) -> Result<Promise> {
        call!(env, process = self.inner, process.abort().map(Ok).await)
    }

    #[napi(catch_unwind)]
    pub fn send_signal(&self, env: &Env, signal: Unknown, options: Unknown) -> Result<Promise> {
        let (signal, ()) = (arg("signal", signal)?, Options::signal_only(options)?);
        call!(env, process = self.inner, process.send_signal(signal).await)
    }

    #[napi(catch_unwind)]
    pub fn send_input(&self, env: &Env, data: Unknown, to_terminal: bool, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        let inlet = if to_terminal { Inlet::Pty } else { Inlet::Stdin };
        let (queued, sent) =
            self.inner.commands().queue_input(self.inner.selector().or_throw()?, arg("data", data)?, inlet);
        self.last_input.replace(queued);
        promise(env, sent)
    }

    #[napi(catch_unwind)]
    pub fn append_input(&self, data: Unknown) -> bool {
        // An array whose buffer is detached looks empty, and must be refused.
        self.last_input.borrow().append(|| arg::<Bytes>("data", data).ok().filter(|data| !data.is_empty()))
    }

    #[napi(catch_unwind)]
    pub fn close_stdin(&self, env: &Env, options: Unknown) -> Result<Promise> {
        Options::signal_only(options)?;
        promise(env, self.inner.commands().close_stdin(self.inner.selector().or_throw()?))
    }

    #[napi(catch_unwind)]
    pub fn resize(&self, env: &Env, cols: Unknown, rows: Unknown, options: Unknown) -> Result<Promise> {
        let (size, ()) = (terminal_size(arg("cols", cols)?, arg("rows", rows)?)?, Options::signal_only(options)?);
        call!(env, process = self.inner, process.commands().resize(&process.selector()?, size).await)
    }
}
