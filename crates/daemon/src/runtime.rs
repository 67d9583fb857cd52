//! Sets up the process and its threads.

use std::{
    io,
    os::fd::{OwnedFd, RawFd},
    panic::AssertUnwindSafe,
    time::Duration,
};

use abx_wire::{Code, Status};
use rustix::process::{self, DumpableBehavior, Resource};
use tokio::{
    io::{Interest, unix::AsyncFd},
    runtime::Runtime,
    sync::oneshot,
};

use crate::limits::MAX_FILE_THREADS;

/// How long spare threads and memory are kept after the work that needed them.
const IDLE_AFTER: Duration = Duration::from_secs(2);
/// Each running command takes up to four descriptors, so the usual 1,024 are too few.
const WANTED_DESCRIPTORS: u64 = 65_536;

pub fn build() -> io::Result<Runtime> {
    // Commands share the daemon's uid, and could otherwise read its memory and descriptors.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    process::set_child_subreaper(Some(process::getpid()))?;
    keep_descriptors_from_children()?;
    allow_many_descriptors()?;
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(MAX_FILE_THREADS).thread_keep_alive(IDLE_AFTER);
    #[cfg(target_env = "gnu")]
    return heap::build_with_trimming(builder);
    #[cfg(not(target_env = "gnu"))]
    builder.build()
}

/// Runs `work`, which may wait for a disk, on another thread.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Status> + Send + 'static,
) -> Result<T, Status> {
    start_blocking(work)?.await.map_err(|_| Status::new(Code::Internal, "the file operation was interrupted"))?
}

/// Starts `work` at once. It is skipped if the receiver is dropped before its turn comes.
pub fn start_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<oneshot::Receiver<T>, Status> {
    let (sender, receiver) = oneshot::channel();
    let job = move || {
        if !sender.is_closed() {
            let _ = sender.send(work());
        }
    };
    // Threads count against the sandbox's cap on processes, and tokio panics when it cannot have even one.
    match std::panic::catch_unwind(AssertUnwindSafe(|| tokio::task::spawn_blocking(job))) {
        Ok(_) => Ok(receiver),
        Err(_) => Err(Status::new(Code::Unavailable, "the sandbox has reached its limit on processes")),
    }
}

/// Has the runtime report when `fd`, which this makes non-blocking, is ready.
pub fn register(fd: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::fs::fcntl_setfl(&fd, rustix::fs::OFlags::NONBLOCK)?;
    // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is registered.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}

fn keep_descriptors_from_children() -> io::Result<()> {
    for entry in std::fs::read_dir("/proc/self/fd")? {
        if let Ok(fd @ 3..) = entry?.file_name().to_string_lossy().parse::<RawFd>() {
            // SAFETY: setting a descriptor's flags touches no memory.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

fn allow_many_descriptors() -> io::Result<()> {
    let mut limit = process::getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(WANTED_DESCRIPTORS);
    limit.current = limit.current.map(|current| current.max(wanted));
    Ok(process::setrlimit(Resource::Nofile, limit)?)
}

/// glibc either returns each large buffer to the kernel, which slows transfers, or keeps them all for good.
#[cfg(target_env = "gnu")]
mod heap {
    use futures_util::FutureExt;
    use tokio::{runtime::Builder, sync::Notify};

    use super::*;

    static WOKEN: Notify = Notify::const_new();

    pub fn build_with_trimming(mut builder: Builder) -> io::Result<Runtime> {
        for (option, value) in
            [(libc::M_ARENA_MAX, 1), (libc::M_MMAP_THRESHOLD, 4 << 20), (libc::M_TRIM_THRESHOLD, 32 << 20)]
        {
            // SAFETY: these options only tune the allocator, and no other thread exists yet.
            unsafe { libc::mallopt(option, value) };
        }
        let runtime = builder.on_thread_unpark(|| WOKEN.notify_one()).build()?;
        runtime.spawn(async {
            loop {
                WOKEN.notified().await;
                tokio::time::sleep(IDLE_AFTER).await;
                // Waking for this timer is no reason to wake again.
                WOKEN.notified().now_or_never();
                // SAFETY: it releases only pages that hold no allocation.
                unsafe { libc::malloc_trim(0) };
            }
        });
        Ok(runtime)
    }
}
