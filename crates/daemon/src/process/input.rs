//! Writes to a process.

use std::{io, os::fd::OwnedFd, rc::Rc};

use abx_wire::{
    Code, Status,
    process::{Input, Pty, input::To},
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    sync::Mutex,
};

use super::{Process, stdio};
use crate::{failure::reason, limits::CHUNK_BYTES};

pub struct Stdin {
    /// `None` once closed. The lock is fair, so writes and the close keep their order and never interleave.
    writer: Mutex<Option<Rc<AsyncFd<OwnedFd>>>>,
    terminal: Option<Rc<AsyncFd<OwnedFd>>>,
}

impl Stdin {
    pub fn pipe(writer: Option<AsyncFd<OwnedFd>>) -> Self {
        Self { writer: Mutex::new(writer.map(Rc::new)), terminal: None }
    }

    pub fn terminal(master: Rc<AsyncFd<OwnedFd>>) -> Self {
        Self { writer: Mutex::new(Some(master.clone())), terminal: Some(master) }
    }

    pub fn resize(&self, pty: Pty) -> Result<(), Status> {
        let master = self.terminal.as_ref().ok_or_else(|| io::Error::other("tty not assigned to process"));
        master
            .and_then(|master| stdio::resize(master.get_ref(), pty))
            .map_err(|error| internal("error resizing tty", &error))
    }

    pub async fn close(&self) -> Result<(), Status> {
        if self.terminal.is_some() {
            let message = "error closing stdin: cannot close stdin for PTY process — send Ctrl+D (0x04) instead";
            return Err(Status::new(Code::Unknown, message));
        }
        self.writer.lock().await.take();
        Ok(())
    }

    async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        let turn = self.writer.lock().await;
        let writer = turn.as_ref().ok_or_else(|| io::Error::other("stdin not enabled or closed"))?;
        if bytes.len() > CHUNK_BYTES {
            // Pipe memory is rationed per user, so only bulk input gets more, and it may be refused.
            let _ = rustix::pipe::fcntl_setpipe_size(writer.get_ref(), CHUNK_BYTES);
        }
        while !bytes.is_empty() {
            let mut ready = writer.ready(Interest::WRITABLE).await?;
            let hung_up = ready.ready().is_write_closed();
            match ready.try_io(|fd| Ok(rustix::io::write(fd, bytes)?)) {
                Ok(written) => bytes = &bytes[written?..],
                // A full terminal that nothing holds open stays "ready" for ever.
                Err(_) if hung_up => return Err(rustix::io::Errno::PIPE.into()),
                Err(_) => {}
            }
        }
        Ok(())
    }
}

impl Process {
    pub(super) async fn write(&self, input: Option<Input>) -> Result<(), Status> {
        let (doing, bytes, mismatch) = match (input.and_then(|input| input.to), self.stdin.terminal.is_some()) {
            (None, _) => return Err(Status::new(Code::Unimplemented, "invalid input type <nil>")),
            (Some(To::Stdin(bytes)), is_terminal) => {
                let mismatch = "tty assigned to process — input should be written to the pty, not the stdin";
                ("error writing to stdin", bytes, is_terminal.then_some(mismatch))
            }
            (Some(To::Pty(bytes)), is_terminal) => {
                let mismatch = "tty not assigned to process — input should be written to the stdin, not the tty";
                ("error writing to tty", bytes, (!is_terminal).then_some(mismatch))
            }
        };
        let written = match mismatch {
            Some(mismatch) => Err(io::Error::other(mismatch)),
            None => tokio::select! {
                biased;
                written = self.stdin.write_all(&bytes) => written,
                // A background child may keep the pipe open, and never read it.
                _ = self.exit.wait() => Err(rustix::io::Errno::PIPE.into()),
            },
        };
        written.map_err(|error| internal(doing, &error))
    }
}

fn internal(doing: &str, error: &io::Error) -> Status {
    Status::new(Code::Internal, format!("{doing}: {}", reason(error)))
}
