//! Stdin and the terminal, on Linux and macOS.

use std::io;

use futures_util::{Stream, stream};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::getpgrp,
    termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr},
};
use tokio::signal::unix::{SignalKind, signal};

/// A background job that reads its terminal is stopped.
pub fn may_read_stdin() -> bool {
    !tcgetpgrp(io::stdin()).is_ok_and(|foreground| foreground != getpgrp())
}

/// Whether a read is known not to wait. Of some devices, macOS says only that it cannot tell.
pub fn stdin_is_ready() -> bool {
    let stdin = io::stdin();
    let mut asked = [PollFd::new(&stdin, PollFlags::IN)];
    poll(&mut asked, Some(&Timespec::default())).is_ok() && !(asked[0].revents() - PollFlags::NVAL).is_empty()
}

pub fn resizes() -> io::Result<impl Stream<Item = ()> + Unpin> {
    let mut changes = signal(SignalKind::window_change())?;
    Ok(stream::poll_fn(move |cx| changes.poll_recv(cx)))
}

/// Keys such as Ctrl-C go to the sandbox, until this is dropped.
pub struct RawMode(Termios);

impl RawMode {
    pub fn enter() -> Option<Self> {
        let usual = tcgetattr(io::stdin()).ok()?;
        let mut raw = usual.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok().map(|()| Self(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}
