//! A Rust future as a JS promise that can be cancelled.

use std::{collections::HashMap, panic::AssertUnwindSafe, ptr};

use abx_client::{Kind, cancellable, lock};
use futures_util::FutureExt;
use napi::{bindgen_prelude::*, check_status, sys};
use napi_derive::napi;
use tokio::sync::oneshot;

use super::{Bridge, runtime};
use crate::convert::{Js, rejection};

/// A promise whose `ticket` property names it to [`cancel`].
pub type Promise = Object<'static>;

#[derive(Default)]
pub struct Calls {
    /// Dropping a sender cancels its call.
    running: HashMap<u32, oneshot::Sender<()>>,
    /// How many of the unsettled promises keep Node alive.
    awaited: usize,
}

struct Deferred(sys::napi_deferred);

// SAFETY: other threads only carry it. It is used in a job, which runs on its own environment's thread.
unsafe impl Send for Deferred {}

pub fn promise<T: ToNapiValue + Send + 'static>(
    env: &Env,
    call: impl Future<Output = abx_client::Result<T>> + Send + 'static,
) -> Result<Promise> {
    spawn(env, call.map(|outcome| outcome.map(Js::of)).boxed(), true)
}

/// One that does not keep Node alive.
pub fn background_promise<T: ToNapiValue + Send + 'static>(
    env: &Env,
    call: impl Future<Output = abx_client::Result<T>> + Send + 'static,
) -> Result<Promise> {
    spawn(env, call.map(|outcome| outcome.map(Js::of)).boxed(), false)
}

fn spawn(
    env: &Env,
    call: futures_util::future::BoxFuture<'static, abx_client::Result<Js>>,
    keeps_alive: bool,
) -> Result<Promise> {
    let bridge = Bridge::of(env)?;
    let (mut deferred, mut promise) = (Deferred(ptr::null_mut()), ptr::null_mut());
    // SAFETY: `env` is this thread's, and both pointers are to locals.
    check_status!(unsafe { sys::napi_create_promise(env.raw(), &mut deferred.0, &mut promise) })?;
    let (ticket, mut promise) = (bridge.new_id(), Object::from_raw(env.raw(), promise));
    promise.set_c_named_property(c"ticket", ticket)?;

    let (cancel, cancelled) = oneshot::channel();
    lock(&bridge.calls).running.insert(ticket, cancel);
    if keeps_alive {
        bridge.count_awaited(env, 1)?;
    }
    runtime::spawn(async move {
        let outcome = match cancellable(AssertUnwindSafe(call).catch_unwind(), cancelled).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(panic)) => {
                let said = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
                Err(abx_client::Error::internal(said.unwrap_or("a panic")))
            }
            None => Err(Kind::Other.error("The call was cancelled.")),
        };
        let outcome = outcome.map_err(rejection);
        bridge.post(move |env, bridge| {
            lock(&bridge.calls).running.remove(&ticket);
            if keeps_alive {
                bridge.count_awaited(env, -1)?;
            }
            deferred.settle(env, outcome).map(|()| None)
        });
    });
    Ok(promise)
}

impl Deferred {
    fn settle(self, env: &Env, outcome: std::result::Result<Js, Js>) -> Result<()> {
        let built = outcome.and_then(|value| value.build(env).map_err(|e| rejection(abx_client::Error::internal(e))));
        check_status!(match built {
            // SAFETY: this is `env`'s thread, and taking `self` means that the promise is settled once.
            Ok(value) => unsafe { sys::napi_resolve_deferred(env.raw(), self.0, value.raw()) },
            // SAFETY: as above.
            Err(error) => unsafe { sys::napi_reject_deferred(env.raw(), self.0, error.build(env)?.raw()) },
        })
    }
}

impl Bridge {
    /// Node stays alive exactly while a promise is awaited.
    fn count_awaited(&self, env: &Env, change: isize) -> Result<()> {
        let mut calls = lock(&self.calls);
        calls.awaited = calls.awaited.saturating_add_signed(change);
        let Some(wake) = self.wake.get().filter(|wake| !wake.aborted()) else { return Ok(()) };
        let set =
            if calls.awaited == 0 { sys::napi_unref_threadsafe_function } else { sys::napi_ref_threadsafe_function };
        // SAFETY: this is `env`'s thread, the only one that can finalize the function, and it has not.
        check_status!(unsafe { set(env.raw(), wake.raw()) })
    }
}

/// Stops a call. Its promise settles once the call has cleaned up after itself.
#[napi]
pub fn cancel(env: &Env, ticket: u32) -> Result<()> {
    lock(&Bridge::of(env)?.calls).running.remove(&ticket);
    Ok(())
}
