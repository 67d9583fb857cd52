//! Rust's one way of asking the user's JS for something.

use std::sync::Arc;

use abx_client::{Kind, lock};
use futures_util::{StreamExt, stream, stream::BoxStream};
use napi::{UnknownRef, bindgen_prelude::*};
use napi_derive::napi;
use tokio::sync::oneshot;

use super::Bridge;
use crate::convert::{Arg, Js, arg, thrown, wrong_type};

/// Takes what JS answered. It fails, and can be called again, if that is of the wrong shape.
pub type Answer = Box<dyn FnMut(abx_client::Result<Unknown>) -> Result<()> + Send>;

/// Any JS value, kept alive for Rust.
pub struct Held {
    /// In an array, because Node-API 8 keeps references only to objects.
    boxed: Option<Reference>,
    bridge: Arc<Bridge>,
}

struct Reference(UnknownRef<false>);

// SAFETY: other threads only carry it. It is read and released in jobs, on its own environment's thread.
unsafe impl Send for Reference {}
// SAFETY: as above.
unsafe impl Sync for Reference {}

impl Held {
    pub fn new(value: Unknown) -> Result<Self> {
        let env = Env::from_raw(value.value().env);
        let boxed = UnknownRef::from_unknown(vec![value].into_unknown(&env)?)?;
        Ok(Self { boxed: Some(Reference(boxed)), bridge: Bridge::of(&env)? })
    }

    pub fn to_js(self: Arc<Self>) -> Js {
        Js::new(move |env| {
            let boxed = self.boxed.as_ref().expect("it is taken only on drop").0.get_value(env)?;
            Object::from_unknown(boxed)?.get_element(0)
        })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(boxed) = self.boxed.take() {
            self.bridge.post(move |env, _| {
                let Reference(reference) = { boxed };
                reference.unref(env).map(|()| None)
            });
        }
    }
}

/// A JS function, sync or async.
#[derive(Clone)]
pub struct Callback(Arc<Held>);

impl Arg for Callback {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        match value.get_type()? {
            ValueType::Function => Ok(Self(Arc::new(Held::new(value)?))),
            _ => Err(wrong_type(name, "a function", value)),
        }
    }
}

impl Callback {
    pub(super) fn bridge(&self) -> &Arc<Bridge> {
        &self.0.bridge
    }

    /// Queues the call at once, so it is made even if the answer is never awaited. `name` is for errors about the answer.
    pub fn call<T: Arg + Send + 'static>(
        &self,
        name: &'static str,
        args: Vec<Js>,
    ) -> impl Future<Output = abx_client::Result<T>> + use<T> {
        let (sender, receiver) = oneshot::channel();
        let mut sender = Some(sender);
        let answer: Answer = Box::new(move |outcome| {
            let outcome = match outcome {
                Ok(value) => Ok(arg(name, value)?),
                Err(error) => Err(error),
            };
            sender.take().map(|sender| sender.send(outcome));
            Ok(())
        });
        let function = self.0.clone().to_js();
        self.bridge().post(move |_, bridge| {
            let id = bridge.new_id();
            lock(&bridge.questions).insert(id, answer);
            Ok(Some(Js::of((id, function, args))))
        });
        async { receiver.await.unwrap_or_else(|_| Err(Kind::Other.error("The JS environment has ended."))) }
    }

    /// The items of a JS iterator: `self(true)` gives the next, in an array, or null; `self(false)` closes it.
    pub fn into_items<T: Arg + Send + 'static>(
        self,
        name: &'static str,
    ) -> BoxStream<'static, abx_client::Result<Vec<T>>> {
        struct CloseOnDrop(Callback);
        impl Drop for CloseOnDrop {
            fn drop(&mut self) {
                drop(self.0.call::<()>("", vec![Js::of(false)]));
            }
        }
        let next = move |pull: CloseOnDrop| async move {
            Ok(pull.0.call::<Option<Vec<T>>>(name, vec![Js::of(true)]).await?.map(|items| (items, pull)))
        };
        stream::try_unfold(CloseOnDrop(self), next).boxed()
    }
}

fn settle(env: &Env, id: u32, outcome: abx_client::Result<Unknown>) -> Result<()> {
    let bridge = Bridge::of(env)?;
    let Some(mut answer) = lock(&bridge.questions).remove(&id) else { return Ok(()) };
    answer(outcome).inspect_err(|_| drop(lock(&bridge.questions).insert(id, answer)))
}

/// Throws if `value` is of the wrong shape, and leaves the question open for [`refuse`].
#[napi(catch_unwind)]
pub fn answer(env: &Env, id: u32, value: Unknown) -> Result<()> {
    settle(env, id, Ok(value))
}

/// `meaning` is what the layers may need to know of `error`.
#[napi(catch_unwind)]
pub fn refuse(env: &Env, id: u32, error: Unknown, meaning: Unknown) -> Result<()> {
    settle(env, id, Err(thrown(error, meaning)?))
}
