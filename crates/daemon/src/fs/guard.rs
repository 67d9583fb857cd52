//! The one way in which a request's path is opened.
//!
//! The kernel confines the daemon like any command, with one gap: a process may always look at itself in `/proc`,
//! and follow the links there to whatever it holds. So those links are never followed, and the daemon's own
//! entries are refused. What is checked is the opened descriptor, so no rename or link can race the check.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, ResolveFlags, Stat},
    io::Errno,
};

/// A name in an opened folder. Calls on it do not follow a link of that name.
pub struct Place {
    pub folder: OwnedFd,
    pub name: OsString,
}

impl Place {
    pub fn of(path: &Path) -> io::Result<Self> {
        Self::relative_to(CWD, path)
    }

    pub fn relative_to(base: impl AsFd, path: &Path) -> io::Result<Self> {
        let (folder, name) = path.parent().zip(path.file_name()).unwrap_or((path, ".".as_ref()));
        let folder = if folder.as_os_str().is_empty() { ".".as_ref() } else { folder };
        Ok(Self { folder: open_at(base, folder, OFlags::DIRECTORY)?, name: name.to_owned() })
    }

    pub fn making_parents(path: &Path) -> io::Result<Self> {
        match Self::of(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => return outcome,
        }
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| open_folder(folder).is_err()).collect();
        for folder in missing.into_iter().rev() {
            match Self::of(folder)?.make_folder() {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Self::of(path)
    }

    pub fn beside(&self, name: impl Into<OsString>) -> io::Result<Self> {
        Ok(Self { folder: self.folder.try_clone()?, name: name.into() })
    }

    pub fn stat(&self) -> io::Result<Stat> {
        Ok(rustix::fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub fn make_folder(&self) -> io::Result<()> {
        Ok(rustix::fs::mkdirat(&self.folder, &self.name, Mode::from_raw_mode(0o755))?)
    }

    pub fn rename(&self, to: &Self) -> rustix::io::Result<()> {
        rustix::fs::renameat(&self.folder, &self.name, &to.folder, &to.name)
    }
}

/// A handle that reads nothing, so opening a FIFO or a device neither waits nor has any effect.
pub fn open_at(base: impl AsFd, path: impl AsRef<Path>, flags: OFlags) -> io::Result<OwnedFd> {
    let (path, flags) = (path.as_ref(), flags | OFlags::PATH | OFlags::CLOEXEC);
    let handle = match open_without_magic_links(base.as_fd(), path, flags) {
        // The kernel reports a refused link as a loop.
        Err(Errno::LOOP) if rustix::fs::statat(&base, path, AtFlags::empty()).err() != Some(Errno::LOOP) => {
            Err(Errno::ACCESS)
        }
        outcome => outcome,
    }?;
    if rustix::fs::fstatfs(&handle)?.f_type == rustix::fs::PROC_SUPER_MAGIC && is_private(&real_path(&handle)?) {
        return Err(Errno::ACCESS.into());
    }
    Ok(handle)
}

/// `openat2`, by hand because it takes the supervisor's key.
fn open_without_magic_links(base: BorrowedFd, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    // The kernel's `open_how`: flags, mode and resolve.
    let how = [flags.bits().into(), 0, ResolveFlags::NO_MAGICLINKS.bits()];
    let (base, key) = (base.as_raw_fd(), crate::supervisor::openat2_key());
    rustix::path::Arg::into_with_c_str(path, |path| {
        // SAFETY: the call only reads the path and `how`, whose size is given.
        match unsafe { libc::syscall(libc::SYS_openat2, base, path.as_ptr(), &how, size_of_val(&how), key) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            // SAFETY: the descriptor is new, and has no other owner.
            fd => Ok(unsafe { OwnedFd::from_raw_fd(fd as _) }),
        }
    })
}

pub fn open(path: &Path) -> io::Result<OwnedFd> {
    open_at(CWD, path, OFlags::empty())
}

pub fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    open_at(CWD, path, OFlags::DIRECTORY)
}

/// Opens for real what a handle stands for, which the caller knows to be a regular file or a folder.
pub fn reopen(handle: &impl AsFd, flags: OFlags) -> io::Result<File> {
    Ok(rustix::fs::open(handle_path(handle), flags | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Names what is behind a descriptor, for calls that take only paths.
pub fn handle_path(handle: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd()).into()
}

pub fn real_path(handle: &impl AsFd) -> io::Result<PathBuf> {
    std::fs::read_link(handle_path(handle))
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub fn names_in(folder: &OwnedFd) -> impl Iterator<Item = io::Result<OsString>> + use<> {
    let (entries, error) = match reopen(folder, OFlags::DIRECTORY).and_then(|folder| Ok(Dir::new(folder)?)) {
        Ok(entries) => (Some(entries), None),
        Err(error) => (None, Some(Err(error))),
    };
    let names =
        entries.into_iter().flatten().map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()));
    error.into_iter().chain(names).filter(|name| !name.as_ref().is_ok_and(|name| name == "." || name == ".."))
}

/// `path` is the real path of something in a proc filesystem.
fn is_private(path: &Path) -> bool {
    // In one that is mounted elsewhere, the daemon may go by another number.
    let Ok(inside) = path.strip_prefix("/proc") else { return true };
    let mut names = inside.iter();
    let is_ours = names.next().is_some_and(|id| Path::new("/proc/self/task").join(id).exists());
    // `/proc/net` and `/proc/mounts` lead into these, which describe the whole sandbox.
    is_ours && !names.next().is_some_and(|name| name == "net" || name == "mounts")
}
