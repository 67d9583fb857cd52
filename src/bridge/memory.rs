//! Tells V8 of memory that a JS value holds in Rust. Otherwise it sees no reason to collect that value.

use std::sync::Arc;

use super::Bridge;

/// Counted until it is dropped, on any thread.
pub struct Charge {
    bridge: Arc<Bridge>,
    bytes: i64,
}

impl Charge {
    pub fn new(bridge: Arc<Bridge>, bytes: usize) -> Self {
        let charge = Self { bridge, bytes: bytes as i64 };
        charge.adjust(charge.bytes);
        charge
    }

    /// As a job, since V8 must not be called in the midst of a collection.
    fn adjust(&self, change: i64) {
        self.bridge.post(move |env, _| env.adjust_external_memory(change).map(|_| None));
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.adjust(-self.bytes);
    }
}
