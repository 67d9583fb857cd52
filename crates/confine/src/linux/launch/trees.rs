//! Detached copies of the host's mounts, restricted before a sandbox can see them.

use std::collections::hash_map::{self, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{CWD, OFlags};
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};

use super::{Child, identity};
use crate::Error;
use crate::linux::context::Context;
use crate::linux::sys;
use crate::linux::view::{Bind, Origin, View};

/// One tree for each of the view's binds, in their order.
pub type Trees = Vec<OwnedFd>;

pub fn clone_all(view: &View) -> io::Result<Trees> {
    view.binds().map(|(_, bind)| clone(bind)).collect()
}

/// As [`clone_all`], and shows the owner of each granted mount as `sandbox_id`, which then acts there as that owner.
///
/// # Safety
/// The process must have one thread.
pub unsafe fn clone_as_root(view: &View, sandbox_id: u32) -> io::Result<Trees> {
    let trees = clone_all(view)?;
    let mut idmaps = HashMap::new();
    for ((_, bind), tree) in view.binds().zip(&trees).filter(|((_, bind), _)| bind.origin == Origin::Granted) {
        let metadata = fs::metadata(sys::path_of(tree))?;
        let idmap = match idmaps.entry((metadata.uid(), metadata.gid())) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => {
                // SAFETY: the caller vouches for the one thread.
                let idmap = unsafe { idmap(*new.key(), sandbox_id) }?;
                new.insert(idmap)
            }
        };
        // Where the file system has no idmapped mounts, what every user may read is still there to be read.
        if let Err(error) = sys::restrict_mount(tree, 0, true, Some(idmap.as_fd()))
            && (bind.writable || metadata.mode() & 0o004 == 0)
        {
            return Err(io::Error::other(Error::Invalid(format!(
                "mounts: root cannot share {}, whose file system has no idmapped mounts ({error}); \
                 run as an ordinary user, or use a folder on ext4, XFS or Btrfs",
                bind.source.display()
            ))));
        }
    }
    Ok(trees)
}

fn clone(bind: &Bind) -> io::Result<OwnedFd> {
    // The path had no link when it was checked. One there now may be another sandbox's work.
    let source = sys::open_linkless(CWD, &bind.source, OFlags::empty());
    let read_only = if bind.writable { 0 } else { libc::MOUNT_ATTR_RDONLY };
    clone_with(source.on("open", &bind.source)?.as_fd(), read_only | libc::MOUNT_ATTR_NODEV).on("mount", &bind.source)
}

/// A copy of everything at `source`, with no setuid and with the `MOUNT_ATTR_*` `flags`.
pub fn clone_with(source: BorrowedFd, flags: u64) -> io::Result<OwnedFd> {
    use OpenTreeFlags as How;
    let tree =
        open_tree(source, "", How::OPEN_TREE_CLONE | How::OPEN_TREE_CLOEXEC | How::AT_EMPTY_PATH | How::AT_RECURSIVE)?;
    sys::restrict_mount(&tree, flags | libc::MOUNT_ATTR_NOSUID, true, None)?;
    Ok(tree)
}

pub fn attach(tree: impl AsFd, point: impl AsFd) -> io::Result<()> {
    Ok(move_mount(
        tree,
        "",
        point,
        "",
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH,
    )?)
}

/// A user namespace that maps `owner` to `sandbox_id`. Only a process can make one, so one is forked to wait in it.
///
/// # Safety
/// The process must have one thread.
unsafe fn idmap(owner: (u32, u32), sandbox_id: u32) -> io::Result<File> {
    let (mut wait, release) = io::pipe()?;
    // SAFETY: the caller vouches for the one thread.
    let Some(holder) = unsafe { sys::fork(libc::CLONE_NEWUSER) }.step("create a user namespace")?.map(Child) else {
        drop(release);
        let _ = io::Read::read(&mut wait, &mut [0]);
        sys::exit_child(0)
    };
    identity::write_mount_maps(holder.0, owner, sandbox_id)?;
    File::open(format!("/proc/{}/ns/user", holder.0.as_raw_nonzero()))
}
