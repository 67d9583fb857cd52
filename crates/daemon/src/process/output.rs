//! Carries a process's output to its readers, and sees it through to its end.

use std::{
    cell::RefCell,
    future::{pending, poll_fn},
    os::fd::OwnedFd,
    rc::Rc,
    task::{Context, Poll},
};

use abx_wire::process::output::From;
use bytes::{Bytes, BytesMut};
use rustix::io::Errno;
use tokio::{
    io::unix::AsyncFd,
    time::{Instant, timeout},
};

use super::{Process, events, family, readers::Readers};
use crate::{feed::Feed, limits::CHUNK_BYTES, rpc::deadline_exceeded};

/// What a pipe holds until it is widened.
const NARROW_PIPE_BYTES: usize = 64 << 10;

thread_local! {
    /// Output is encoded as soon as it is read, so all processes share one buffer.
    static BUFFER: RefCell<BytesMut> = RefCell::default();
}

/// The daemon's end of a stdout, a stderr or a terminal.
pub struct Source {
    /// `None` once its last writer has gone.
    fd: Option<Rc<AsyncFd<OwnedFd>>>,
    label: fn(Bytes) -> From,
    widened: bool,
}

/// With a deadline comes the stream that asked for it, which alone is told that it passed.
pub async fn relay(process: Rc<Process>, mut sources: Vec<Source>, mut deadline: Option<(Instant, Rc<Feed>)>) {
    let readers = &process.readers;
    let outcome = loop {
        tokio::select! {
            biased;
            outcome = process.exit.wait() => break *outcome,
            starter = expiry(&deadline) => {
                family::kill(process.pid);
                sources.iter_mut().for_each(|source| source.drain(readers));
                starter.finish(Some(deadline_exceeded()));
                deadline = None;
            }
            () = forward_some(&mut sources, readers) => {}
        }
    };
    sources.iter_mut().for_each(|source| source.drain(readers));
    if any_open(&sources) {
        let _ = timeout(family::LINGER, forward_all(&mut sources, readers)).await;
        sources.iter_mut().for_each(|source| source.drain(readers));
    }
    if process.ends_its_jobs {
        // A session keeps its number from reuse while it has a member.
        family::kill_survivors(process.pid);
    }
    readers.send(&events::ended(outcome));
    readers.finish();
    drop((process, deadline));

    // Children in the background may still write, and a closed pipe would kill them.
    forward_all(&mut sources, &Readers::default()).await;
}

fn any_open(sources: &[Source]) -> bool {
    sources.iter().any(|source| source.fd.is_some())
}

async fn forward_all(sources: &mut [Source], readers: &Readers) {
    while any_open(sources) {
        forward_some(sources, readers).await;
    }
}

async fn expiry(deadline: &Option<(Instant, Rc<Feed>)>) -> Rc<Feed> {
    let Some((deadline, starter)) = deadline else { return pending().await };
    tokio::time::sleep_until(*deadline).await;
    starter.clone()
}

async fn forward_some(sources: &mut [Source], readers: &Readers) {
    readers.room().await;
    // Every source gets its turn, so that a flood on one does not hold back the other.
    let moved = poll_fn(|cx| {
        let moved = sources.iter_mut().filter_map(|source| source.forward_if_ready(cx, readers));
        moved.reduce(|a, b| a + b).map_or(Poll::Pending, Poll::Ready)
    });
    if moved.await >= NARROW_PIPE_BYTES {
        tokio::task::yield_now().await;
    }
}

impl Source {
    pub fn new(fd: Rc<AsyncFd<OwnedFd>>, label: fn(Bytes) -> From) -> Self {
        Self { fd: Some(fd), label, widened: false }
    }

    /// How many bytes it forwarded; `None` if `cx` has to wait.
    fn forward_if_ready(&mut self, cx: &mut Context<'_>, readers: &Readers) -> Option<usize> {
        let fd = self.fd.clone()?;
        let Poll::Ready(ready) = fd.poll_read_ready(cx) else { return None };
        let moved = self.forward(readers);
        if let (0, Ok(mut ready)) = (moved, ready) {
            ready.clear_ready();
        }
        Some(moved)
    }

    /// Forwards all that has been written so far, and not much more: a child may still be writing.
    fn drain(&mut self, readers: &Readers) {
        let Some(fd) = &self.fd else { return };
        // A terminal counts only part of what it holds, which is less than a chunk in all.
        let mut budget = (rustix::io::ioctl_fionread(fd.get_ref()).unwrap_or(0) as usize).max(CHUNK_BYTES);
        while budget > 0
            && let moved @ 1.. = self.forward(readers)
        {
            budget = budget.saturating_sub(moved);
        }
    }

    fn forward(&mut self, readers: &Readers) -> usize {
        let Some(fd) = &self.fd else { return 0 };
        let bytes = match read(fd.get_ref()) {
            Err(Errno::AGAIN) => return 0,
            Ok(bytes) if !bytes.is_empty() => bytes,
            // A pipe ends with an empty read, a terminal with `EIO`.
            _ => {
                self.fd = None;
                return 0;
            }
        };
        let moved = bytes.len();
        // Pipe memory is rationed per user, so only a pipe that fills up gets more, and it may be refused.
        if moved >= NARROW_PIPE_BYTES / 2 && !std::mem::replace(&mut self.widened, true) {
            let _ = rustix::pipe::fcntl_setpipe_size(fd.get_ref(), CHUNK_BYTES);
        }
        readers.send(&events::data((self.label)(bytes)));
        moved
    }
}

fn read(fd: &OwnedFd) -> rustix::io::Result<Bytes> {
    BUFFER.with_borrow_mut(|buffer| {
        buffer.reserve(CHUNK_BYTES);
        let length = rustix::io::read(fd, &mut buffer.spare_capacity_mut()[..CHUNK_BYTES])?.0.len();
        // SAFETY: the buffer was empty, and the read has just initialised this many bytes of it.
        unsafe { buffer.set_len(length) };
        Ok(buffer.split().freeze())
    })
}
