//! The thread on which all calls run.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::{
    runtime::{Builder, Handle},
    sync::Notify,
};

/// A call that ends within this had its server on this machine.
const QUICK_CALL: Duration = Duration::from_micros(250);
/// How long the thread then looks for its next event before it sleeps.
const VIGIL: Duration = Duration::from_micros(60);

static LAST_CALL_WAS_QUICK: AtomicBool = AtomicBool::new(false);
static EVENT_IS_NEAR: Notify = Notify::const_new();

/// One thread was faster than a pool: calls are short, and handing them over costs more than running them.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    // Without a pidfd each command on the host has a thread waiting for it, and a kill must never queue behind those.
    let runtime = Builder::new_current_thread()
        .max_blocking_threads(1 << 16)
        .enable_all()
        .build()
        .expect("descriptors for an event loop");
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("abx-native".into());
    thread.spawn(move || runtime.block_on(keep_vigil())).expect("a thread for the event loop");
    handle
});

pub fn spawn(call: impl Future<Output = ()> + Send + 'static) {
    RUNTIME.spawn(async move {
        let began = Instant::now();
        if LAST_CALL_WAS_QUICK.load(Relaxed) {
            EVENT_IS_NEAR.notify_one();
        }
        call.await;
        let was_quick = began.elapsed() < QUICK_CALL;
        LAST_CALL_WAS_QUICK.store(was_quick, Relaxed);
        if was_quick {
            EVENT_IS_NEAR.notify_one();
        }
    });
}

/// Waking a thread costs more than a quick call's own work, so it stays up for the reply, and then for the next call.
/// Across a network no call is quick, and this never runs.
async fn keep_vigil() {
    loop {
        EVENT_IS_NEAR.notified().await;
        let mut since = Instant::now();
        while since.elapsed() < VIGIL {
            tokio::task::yield_now().await;
            // The thread that we wait for may need this core.
            std::thread::yield_now();
            if EVENT_IS_NEAR.notified().now_or_never().is_some() {
                since = Instant::now();
            }
        }
    }
}
