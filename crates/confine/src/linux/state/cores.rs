//! Spreads recursive work over the cores. Unlike a pool it leaves no thread behind, so the process may fork afterwards.

use std::io;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::thread::{self, Scope, ScopedJoinHandle};

const MAX_CORES: usize = 4;

/// Below zero for a moment when a thread that was waiting goes on.
pub struct SpareCores(AtomicIsize);

pub struct Helpers<'scope, 'env> {
    cores: &'env SpareCores,
    scope: &'scope Scope<'scope, 'env>,
    threads: Vec<ScopedJoinHandle<'scope, io::Result<()>>>,
}

impl SpareCores {
    pub fn count() -> Self {
        Self(AtomicIsize::new(thread::available_parallelism().map_or(1, usize::from).min(MAX_CORES) as isize - 1))
    }

    /// Runs `work`, and then waits for the helpers that it started.
    pub fn share<'env>(&'env self, work: impl FnOnce(&mut Helpers<'_, 'env>) -> io::Result<()>) -> io::Result<()> {
        thread::scope(|scope| {
            let mut helpers = Helpers { cores: self, scope, threads: Vec::new() };
            let own = work(&mut helpers);
            if helpers.threads.is_empty() {
                return own;
            }
            self.0.fetch_add(1, Relaxed);
            // The scope alone would wait for their work, but not for the threads to end.
            let outcomes: Vec<_> = helpers.threads.into_iter().map(join).collect();
            self.0.fetch_sub(1, Relaxed);
            own.and(outcomes.into_iter().collect())
        })
    }
}

impl<'env> Helpers<'_, 'env> {
    /// False if no core or no thread is to be had. An error is that of an earlier helper.
    pub fn try_start(&mut self, task: impl FnOnce() -> io::Result<()> + Send + 'env) -> io::Result<bool> {
        self.threads.extract_if(.., |thread| thread.is_finished()).try_for_each(join)?;
        let spare = &self.cores.0;
        if spare.fetch_update(Relaxed, Relaxed, |count| (count > 0).then_some(count - 1)).is_err() {
            return Ok(false);
        }
        let help = move || {
            let outcome = task();
            spare.fetch_add(1, Relaxed);
            outcome
        };
        // A thread that cannot be made keeps its core, so that we soon stop asking.
        Ok(thread::Builder::new().spawn_scoped(self.scope, help).map(|thread| self.threads.push(thread)).is_ok())
    }
}

fn join(thread: ScopedJoinHandle<io::Result<()>>) -> io::Result<()> {
    thread.join().expect("copying does not panic")
}
