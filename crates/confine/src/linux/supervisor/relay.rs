//! Carries connections across the boundary, for the proxy and for exposed ports.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{Shutdown, shutdown};

/// For each listener. It bounds the threads that a sandbox can make its supervisor run.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 * 1024;
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

/// Handles each connection on a thread of its own, for as long as the process lives.
pub fn accept_all(
    listener: TcpListener,
    handle: impl Fn(&TcpStream) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<()> {
    let handle = Arc::new(handle);
    let accept = move || {
        let mut clients = Vec::<Weak<TcpStream>>::new();
        while retry_on_intr(|| poll(&mut [PollFd::new(&listener, PollFlags::IN)], None)).is_ok() {
            clients.retain(|client| client.strong_count() > 0);
            let full = clients.len() >= MAX_CONNECTIONS;
            // A client that has gone looks like one that has only finished sending, so it stays until room is needed.
            if full && let Some(oldest) = clients.iter().filter_map(Weak::upgrade).find(|it| is_half_closed(it)) {
                let _ = shutdown(&oldest, Shutdown::Both);
            }
            // Past the cap, or out of descriptors, callers wait in the backlog.
            let Some(Ok((client, _))) = (!full).then(|| listener.accept()) else {
                thread::sleep(Duration::from_millis(10));
                continue;
            };
            let (handle, client) = (Arc::clone(&handle), Arc::new(client));
            clients.push(Arc::downgrade(&client));
            let _ = thread::Builder::new().spawn(move || client.set_nodelay(true).and_then(|()| handle(&client)));
        }
    };
    thread::Builder::new().spawn(accept).map(drop)
}

fn is_half_closed(client: &TcpStream) -> bool {
    let mut state = [PollFd::new(client, PollFlags::RDHUP)];
    poll(&mut state, Some(&Timespec::default())).is_ok() && state[0].revents() == PollFlags::RDHUP
}

/// Reads an HTTP head. Returns it, and the bytes that came after it.
pub fn read_head(mut from: impl Read) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let (mut head, mut chunk) = (Vec::new(), [0; 4096]);
    while head.len() < MAX_HEAD_BYTES {
        let (searched, count) = (head.len().saturating_sub(3), from.read(&mut chunk)?);
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        head.extend_from_slice(&chunk[..count]);
        if let Some(end) = head[searched..].windows(4).position(|bytes| bytes == b"\r\n\r\n") {
            let rest = head.split_off(searched + end + 4);
            return Ok((head, rest));
        }
    }
    Err(io::Error::other("the HTTP head is too long"))
}

/// Copies both ways until both are done, or the client `a` is shut down.
pub fn splice<A, B>(a: A, b: B) -> io::Result<()>
where
    A: Read + Write + AsFd + Copy + Send,
    B: Read + Write + AsFd + Copy + Send,
{
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            pump(a, b);
            // With no event asked for, this waits until `a` is closed both ways. Nothing more from `b` is wanted then.
            let _ = retry_on_intr(|| poll(&mut [PollFd::new(&a, PollFlags::empty())], None));
            let _ = shutdown(b, Shutdown::Both);
        })?;
        pump(b, a);
        Ok(())
    })
}

/// An orderly end is passed on, and the other direction carries on. A failure ends both.
fn pump(mut from: impl Read + AsFd, mut to: impl Write + AsFd) {
    let _ = match io::copy(&mut from, &mut to) {
        Ok(_) => shutdown(&to, Shutdown::Write),
        Err(_) => shutdown(&to, Shutdown::Both).and(shutdown(&from, Shutdown::Both)),
    };
}
