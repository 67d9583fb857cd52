//! The one exchange between a supervisor and its sandbox. It is over before any command has run.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use rustix::process::{PidfdFlags, getpid, pidfd_open};
use serde::{Deserialize, Serialize};

use super::Notices;
use crate::linux::Env;
use crate::linux::context::Context;

/// Where the proxy answers, on the sandbox's own loopback.
pub const PROXY_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 49982);

const MAX_HANDLES: usize = 7;

/// From the supervisor.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub env: Env,
    pub cpus: Option<u32>,
    pub memory_mib: Option<u64>,
    /// Whether any of the caller's files can be changed.
    pub writes_to_host: bool,
    pub proxied: bool,
    pub host_network: bool,
    /// The mounts through which the host's sockets may be reached. `None` if the view has no mount that needs guarding.
    pub socket_grants: Option<Vec<PathBuf>>,
    pub ends_background_jobs: bool,
}

/// To the supervisor, which so needs no pid or path that differs by launcher.
pub struct Handles {
    /// A pidfd of the first process. Every other process is gone by the time that it reports an exit.
    pub init: OwnedFd,
    /// A pipe that hangs up as soon as that process dies. Its pidfd would wait for frozen commands to be let go.
    pub lifeline: OwnedFd,
    pub notices: Notices,
    /// The sandbox's `/proc`.
    pub proc: File,
    /// The sandbox's `/dev/shm`.
    pub shared_memory: File,
    /// The table of System V segments, which shows the namespace of whoever opened it.
    pub segments: File,
    pub proxy: Option<TcpListener>,
}

impl Handles {
    pub(super) fn open(brief: &Brief) -> io::Result<Self> {
        let open = |path| File::open(path).on("open", path);
        let (lifeline, held_until_exit) = io::pipe()?;
        std::mem::forget(held_until_exit);
        Ok(Self {
            init: pidfd_open(getpid(), PidfdFlags::empty()).step("open a pidfd")?,
            lifeline: lifeline.into(),
            notices: Notices::new()?,
            proc: open("/proc")?,
            shared_memory: open("/dev/shm")?,
            // A kernel without System V IPC has no segments to count.
            segments: open("/proc/sysvipc/shm").or_else(|_| open("/dev/null"))?,
            proxy: brief.proxied.then(|| TcpListener::bind(PROXY_ADDRESS)).transpose().step("listen for the proxy")?,
        })
    }

    /// Sends them all, and keeps only the notices.
    pub(super) fn hand_over(self, supervisor: &UnixStream) -> io::Result<Notices> {
        let mut fds = vec![self.init.as_fd(), self.lifeline.as_fd()];
        fds.extend([&self.notices.file, &self.proc, &self.shared_memory, &self.segments].map(File::as_fd));
        fds.extend(self.proxy.as_ref().map(AsFd::as_fd));
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_HANDLES))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&fds));
        net::sendmsg(supervisor, &[IoSlice::new(&[1])], &mut rights, net::SendFlags::NOSIGNAL)?;
        Ok(self.notices)
    }

    pub fn receive(sandbox: &UnixStream) -> io::Result<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_HANDLES))];
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(sandbox, &mut [IoSliceMut::new(&mut [0])], &mut rights, net::RecvFlags::CMSG_CLOEXEC)?;
        let ended = || io::Error::other("the sandbox ended while it was starting");
        let Some(RecvAncillaryMessage::ScmRights(mut fds)) = rights.drain().next() else { return Err(ended()) };
        let mut next = || fds.next().ok_or_else(ended);
        Ok(Self {
            init: next()?,
            lifeline: next()?,
            notices: Notices::over(next()?.into()),
            proc: next()?.into(),
            shared_memory: next()?.into(),
            segments: next()?.into(),
            proxy: next().ok().map(Into::into),
        })
    }
}
