//! Who a sandbox is on the host.

use std::fs;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Gid, Uid, chownat};
use rustix::process::{Pid, getegid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::linux::context::Context;
use crate::linux::sys;
use crate::linux::view::USER_ID;

/// Ids that no account has: above those that systemd gives to containers, or else among a container's own 65,536.
const SPARE_IDS: [Range<u32>; 2] = [0x7000_0000..0x7ff0_0000, 40_000..60_000];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Identity {
    /// An ordinary user's sandbox runs as that user.
    Caller,
    /// Root's runs under a uid and gid of its own. As uid 0 it would own the host's files, capabilities or not; as
    /// `nobody` it would be open to every process that is.
    Borrowed(u32),
}

impl Identity {
    pub fn choose() -> Result<Self, Error> {
        if !geteuid().is_root() {
            return Ok(Self::Caller);
        }
        let known = mapped_ids("uid_map").map_err(|error| super::unavailable(error.to_string()))?;
        let mapped =
            |ids: &&Range<u32>| known.iter().any(|it| it.start <= ids.start.into() && it.end >= ids.end.into());
        let ids = SPARE_IDS.iter().find(mapped).ok_or_else(|| Error::Unavailable {
            cause: "this process is root in a user namespace that has no spare uid to run the sandbox as".into(),
            remedy: "Run as an ordinary user.".into(),
        })?;
        Ok(Self::Borrowed(ids.start + (sys::random()? % ids.len() as u64) as u32))
    }

    /// Makes `path` the sandbox's. A link is not followed.
    pub fn give(self, path: &Path) -> io::Result<()> {
        self.give_at(CWD, path).on("change the owner of", path)
    }

    pub fn give_at(self, folder: impl AsFd, name: impl rustix::path::Arg) -> io::Result<()> {
        let Self::Borrowed(id) = self else { return Ok(()) };
        Ok(chownat(folder, name, Some(Uid::from_raw(id)), Some(Gid::from_raw(id)), AtFlags::SYMLINK_NOFOLLOW)?)
    }

    /// Makes this identity the only user of `process`'s new user namespace.
    pub(super) fn map_into(self, process: Pid) -> io::Result<()> {
        match self {
            Self::Borrowed(id) => write_maps(process, (USER_ID, USER_ID), (id, id)),
            Self::Caller => {
                fs::write(format!("/proc/{}/setgroups", process.as_raw_nonzero()), "deny").step("deny setgroups")?;
                write_maps(process, (USER_ID, USER_ID), (geteuid().as_raw(), getegid().as_raw()))
            }
        }
    }
}

/// Maps one uid and one gid of `process`'s user namespace to those outside it.
fn write_maps(process: Pid, inside: (u32, u32), outside: (u32, u32)) -> io::Result<()> {
    for (map, inside, outside) in [("uid_map", inside.0, outside.0), ("gid_map", inside.1, outside.1)] {
        fs::write(format!("/proc/{}/{map}", process.as_raw_nonzero()), format!("{inside} {outside} 1"))
            .on("write", map)?;
    }
    Ok(())
}

/// For an idmapped mount: shows `owner` as `sandbox_id`, and the other ids as themselves. The kernel lets nobody
/// change a file whose user or group has no mapping.
pub(super) fn write_mount_maps(process: Pid, owner: (u32, u32), sandbox_id: u32) -> io::Result<()> {
    for (map, owner) in [("uid_map", owner.0), ("gid_map", owner.1)] {
        let mut lines = format!("{owner} {sandbox_id} 1\n");
        let taken = [owner.min(sandbox_id), owner.max(sandbox_id)].map(u64::from);
        for Range { mut start, end } in mapped_ids(map).on("read", map)? {
            for stop in taken.into_iter().filter(|&id| id < end).chain([end]) {
                if start < stop {
                    lines += &format!("{start} {start} {}\n", stop - start);
                }
                start = start.max(stop + 1);
            }
        }
        fs::write(format!("/proc/{}/{map}", process.as_raw_nonzero()), lines).on("write", map)?;
    }
    Ok(())
}

/// The ids that exist in this process's user namespace.
fn mapped_ids(map: &str) -> io::Result<Vec<Range<u64>>> {
    let map = fs::read_to_string(format!("/proc/self/{map}"))?;
    let numbers: Vec<u64> = map.split_whitespace().filter_map(|number| number.parse().ok()).collect();
    Ok(numbers.chunks_exact(3).map(|line| line[0]..line[0] + line[2]).collect())
}

/// Leaves root's ids and groups for good. The process must have one thread.
pub(super) fn assume(id: u32) -> io::Result<()> {
    let (uid, gid) = (Uid::from_raw(id), Gid::from_raw(id));
    set_thread_groups(&[]).step("leave root's groups")?;
    set_thread_res_gid(gid, gid, gid).step("leave root's gid")?;
    set_thread_res_uid(uid, uid, uid).step("leave root's uid")
}
