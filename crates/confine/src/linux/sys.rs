//! The system calls that `rustix` does not wrap, and small helpers on descriptors.

use std::ffi::c_long;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::process::Pid;

pub fn check(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Forks into the new `namespaces`. The child gets `None`.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn fork(namespaces: i32) -> io::Result<Option<Pid>> {
    // SAFETY: with no new stack this is fork(2), and the caller has no other thread whose locks the child could inherit.
    let pid = check(unsafe { libc::syscall(libc::SYS_clone, c_long::from(namespaces | libc::SIGCHLD), 0, 0, 0, 0) })?;
    Ok(Pid::from_raw(pid as i32))
}

/// Ends a forked child without running what its parent has yet to run.
pub fn exit_child(code: i32) -> ! {
    // SAFETY: _exit touches no memory.
    unsafe { libc::_exit(code) }
}

/// Closes every descriptor but the standard three, and gives signals their default handling, SIGPIPE aside.
///
/// # Safety
/// Nothing in the process may own a descriptor above 2.
pub unsafe fn shed_inheritance() -> io::Result<()> {
    // SAFETY: the caller vouches that these descriptors have no owner.
    check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) })?;
    for signal in (1..=libc::SIGRTMAX()).filter(|&signal| signal != libc::SIGPIPE) {
        // SAFETY: no handler is installed. A signal that cannot be changed only gives an error.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // SAFETY: a zeroed sigset_t is the empty set, and lives through the call.
    check(unsafe { libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut()) }.into()).map(drop)
}

/// Sets `MOUNT_ATTR_*` flags on a mount, and stops mounts propagating to and from it.
pub fn restrict_mount(mount: impl AsFd, flags: u64, recursive: bool, idmap: Option<BorrowedFd>) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: flags | idmap.map_or(0, |_| libc::MOUNT_ATTR_IDMAP),
        attr_clr: 0,
        propagation: libc::MS_PRIVATE as _,
        userns_fd: idmap.map_or(0, |namespace| namespace.as_raw_fd() as u64),
    };
    let (fd, size) = (mount.as_fd().as_raw_fd(), size_of_val(&attributes));
    let how = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    check(unsafe { libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), how, &attributes, size) }).map(drop)
}

/// Brings up the loopback interface of this network namespace.
pub fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    (ifr_name[0], ifr_name[1]) = (b'l' as _, b'o' as _);
    let request = libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ } };
    // SAFETY: SIOCSIFFLAGS reads one ifreq.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }.into()).map(drop)
}

/// Stops a thread, unseen by its parent, until the calling thread ends.
pub fn seize(thread: i32) -> io::Result<()> {
    for request in [libc::PTRACE_SEIZE, libc::PTRACE_INTERRUPT] {
        // SAFETY: neither request takes an address.
        check(unsafe { libc::ptrace(request, thread, 0usize, 0usize) })?;
    }
    Ok(())
}

/// A short path to whatever `fd` refers to, valid in this process while it is open.
pub fn path_of(fd: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// A handle on `path`, if there is no link in it.
pub fn open_linkless(from: impl AsFd, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    openat2(from, path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

pub fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(u64::from_ne_bytes(bytes))
}
