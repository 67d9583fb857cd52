//! What the supervisor asks of the daemon, through its socket.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use super::relay::{HEAD_TIMEOUT, accept_all, read_head, splice};
use crate::linux::state::{DAEMON_SOCKET, Slot};

/// The way in: opens a port on the host that leads to `port` in the sandbox, and returns it.
pub fn expose(slot: &Slot, port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let opened = listener.local_addr()?.port();
    let daemon = slot.short_path(DAEMON_SOCKET);
    accept_all(listener, move |client| tunnel(client, &daemon, port))?;
    Ok(opened)
}

fn tunnel(client: &TcpStream, daemon: &Path, port: u16) -> io::Result<()> {
    let mut daemon = &UnixStream::connect(daemon)?;
    daemon.write_all(format!("CONNECT 127.0.0.1:{port} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n").as_bytes())?;
    daemon.set_read_timeout(Some(HEAD_TIMEOUT))?;
    let (head, early) = read_head(daemon)?;
    if !head.starts_with(b"HTTP/1.1 200") {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    daemon.set_read_timeout(None)?;
    (&*client).write_all(&early)?;
    splice(client, daemon)
}

/// Returns once the daemon, which handles one thing at a time, is done with what it had begun.
pub fn wait_until_idle(slot: &Slot) {
    let _ = UnixStream::connect(slot.short_path(DAEMON_SOCKET)).and_then(|mut daemon| {
        daemon.set_read_timeout(Some(Duration::from_secs(2)))?;
        daemon.write_all(b"GET /health HTTP/1.1\r\nHost: sandbox\r\n\r\n")?;
        daemon.read(&mut [0])
    });
}
