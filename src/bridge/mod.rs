//! Connects one JS environment (the main thread, or a worker) to the thread on which all calls run.

mod callback;
mod logging;
mod memory;
mod panic;
mod pipe;
mod promise;
mod reader;
mod runtime;

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use abx_client::lock;
pub use callback::{Callback, Held};
pub use memory::Charge;
use napi::{
    bindgen_prelude::*,
    threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode},
};
use napi_derive::napi;
pub use pipe::Pipe;
pub use promise::{Promise, background_promise, promise};
pub use reader::Reader;

use crate::convert::Js;

/// Work for the JS thread. It may leave a question for JS to answer.
type Job = Box<dyn FnOnce(&Env, &Bridge) -> Result<Option<Js>> + Send>;

#[derive(Default)]
pub struct Bridge {
    /// `None` once the environment has ended.
    jobs: Mutex<Option<Vec<Job>>>,
    wake: OnceLock<ThreadsafeFunction<(), (), Vec<Js>, Status, false, true>>,
    calls: Mutex<promise::Calls>,
    questions: Mutex<HashMap<u32, callback::Answer>>,
    last_id: AtomicU32,
    /// The test seam.
    pub transport_hook: Mutex<Option<Callback>>,
}

/// `dispatch` is given Rust's questions for JS, as `[id, function, arguments]`.
#[napi]
pub fn init(env: &Env, dispatch: Function<Unknown<'static>, ()>) -> Result<()> {
    if Bridge::of(env).is_ok() {
        return Ok(());
    }
    let bridge = Arc::new(Bridge { jobs: Mutex::new(Some(Vec::new())), ..Bridge::default() });
    let woken = Arc::downgrade(&bridge);
    let run_jobs = move |context: napi::threadsafe_function::ThreadsafeCallContext<()>| {
        Ok(woken.upgrade().map(|bridge| bridge.run_jobs(&context.env)).unwrap_or_default())
    };
    let _ = bridge.wake.set(dispatch.build_threadsafe_function().weak::<true>().build_callback(run_jobs)?);
    env.add_env_cleanup_hook(bridge.clone(), |bridge| bridge.end())?;
    env.set_instance_data(bridge, (), |_| {})
}

impl Bridge {
    pub fn of(env: &Env) -> Result<Arc<Self>> {
        env.get_instance_data::<Arc<Self>>()?.cloned().ok_or_else(|| Error::from_reason("init() has not been called"))
    }

    fn new_id(&self) -> u32 {
        self.last_id.fetch_add(1, Relaxed)
    }

    /// Jobs that arrive while JS is busy share one wake-up.
    fn post(&self, job: impl FnOnce(&Env, &Self) -> Result<Option<Js>> + Send + 'static) {
        let mut jobs = lock(&self.jobs);
        let Some(queue) = &mut *jobs else {
            // Dropping a job may post another.
            drop(jobs);
            return;
        };
        queue.push(Box::new(job));
        let is_first = queue.len() == 1;
        // Or JS would wake only to wait for the lock.
        drop(jobs);
        if let Some(wake) = self.wake.get().filter(|_| is_first) {
            wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
        }
    }

    fn run_jobs(&self, env: &Env) -> Vec<Js> {
        let jobs = lock(&self.jobs).as_mut().map(std::mem::take).unwrap_or_default();
        // A job fails only while its environment is being torn down.
        jobs.into_iter().filter_map(|job| job(env, self).ok().flatten()).collect()
    }

    /// Cancels what this environment started, and nobody else's calls.
    fn end(&self) {
        let jobs = lock(&self.jobs).take();
        let calls = std::mem::take(&mut *lock(&self.calls));
        let questions = std::mem::take(&mut *lock(&self.questions));
        let hook = lock(&self.transport_hook).take();
        logging::forget(self);
        drop((jobs, calls, questions, hook));
    }
}
