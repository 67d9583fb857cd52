//! What the daemon learns from whoever confined it.

use std::sync::OnceLock;

pub trait Supervisor: Send + Sync {
    /// While this holds, commands are stopped, and the daemon hangs up on every new request.
    fn paused(&self) -> bool;
    /// Whether the command with this pid, or a descendant, was killed for memory. Asked once, as the command ends.
    fn take_out_of_memory(&self, pid: u32) -> bool;
    /// The limit for the whole sandbox.
    fn memory_mib(&self) -> Option<u64>;
    /// Waits for any snapshot, and keeps the next from starting until `end_change`.
    fn begin_change(&self);
    fn end_change(&self);
    /// The spare fifth argument with which the system call filter lets `openat2` through. Commands do not know it.
    fn openat2_key(&self) -> u64;
}

static SUPERVISOR: OnceLock<Box<dyn Supervisor>> = OnceLock::new();

/// Call it before [`serve`](crate::serve). A process has one supervisor: the first that it is given.
pub fn set_supervisor(supervisor: impl Supervisor + 'static) {
    SUPERVISOR.get_or_init(|| Box::new(supervisor));
}

pub(crate) fn paused() -> bool {
    SUPERVISOR.get().is_some_and(|supervisor| supervisor.paused())
}

pub(crate) fn take_out_of_memory(pid: u32) -> bool {
    SUPERVISOR.get().is_some_and(|supervisor| supervisor.take_out_of_memory(pid))
}

pub(crate) fn openat2_key() -> u64 {
    SUPERVISOR.get().map_or(0, |supervisor| supervisor.openat2_key())
}

pub(crate) fn memory_mib() -> Option<u64> {
    SUPERVISOR.get()?.memory_mib()
}

/// A change to files that a snapshot has whole or not at all. It must not wait for a client, nor begin another.
pub(crate) struct Change(());

impl Change {
    pub fn begin() -> Self {
        SUPERVISOR.get().inspect(|supervisor| supervisor.begin_change());
        Self(())
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        SUPERVISOR.get().inspect(|supervisor| supervisor.end_change());
    }
}
