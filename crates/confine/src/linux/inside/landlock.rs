//! Keeps a sandbox from the host's Unix sockets where namespaces do not: abstract ones on the host's network, and
//! those in read-only mounts. Each needs a recent kernel, and is left out on an older one.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags, open};

use super::Brief;
use crate::linux::sys::check;

const ASK_VERSION: u32 = 1;
const RULE_PATH_BENEATH: u32 = 1;
/// Moving a file between folders, which any ruleset on files denies unless it is allowed by name.
const ACCESS_REFER: u64 = 1 << 13;
/// Since version 9: connecting to a socket that a process outside the sandbox bound to a path.
const ACCESS_RESOLVE_UNIX: u64 = 1 << 16;
/// Since version 6.
const SCOPE_ABSTRACT_UNIX: u64 = 1;

#[repr(C)]
struct Ruleset {
    files: u64,
    network: u64,
    scopes: u64,
}

#[repr(C, packed)]
struct PathBeneath {
    access: u64,
    folder: i32,
}

pub fn restrict(brief: &Brief) -> io::Result<()> {
    // SAFETY: asking for the version passes no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    let grants = brief.socket_grants.as_ref().filter(|_| version >= 9);
    let rules = Ruleset {
        files: grants.map_or(0, |_| ACCESS_REFER | ACCESS_RESOLVE_UNIX),
        network: 0,
        scopes: if brief.host_network && version >= 6 { SCOPE_ABSTRACT_UNIX } else { 0 },
    };
    if rules.files == 0 && rules.scopes == 0 {
        return Ok(());
    }
    // SAFETY: the call reads `rules`, whose size is given.
    let ruleset = check(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, &rules, size_of_val(&rules), 0) })?;
    // SAFETY: the descriptor is new, and has no other owner.
    let ruleset = unsafe { OwnedFd::from_raw_fd(ruleset as i32) };
    if let Some(grants) = grants {
        allow(&ruleset, Path::new("/"), ACCESS_REFER)?;
        grants.iter().try_for_each(|path| allow(&ruleset, path, ACCESS_RESOLVE_UNIX))?;
    }
    // SAFETY: the call takes no memory.
    check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) }).map(drop)
}

fn allow(ruleset: &OwnedFd, path: &Path, access: u64) -> io::Result<()> {
    let folder = open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let rule = PathBeneath { access, folder: folder.as_raw_fd() };
    // SAFETY: the call reads one rule of the kind that it is told.
    check(unsafe { libc::syscall(libc::SYS_landlock_add_rule, ruleset.as_raw_fd(), RULE_PATH_BENEATH, &rule, 0) })
        .map(drop)
}
