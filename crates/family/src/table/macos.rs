//! The process table, from `libproc`.

use std::ffi::c_int;

use rustix::process::Pid;

use crate::Member;

/// One more than the highest process number.
const MOST_PROCESSES: usize = 100_000;

pub fn everyone() -> impl Iterator<Item = i32> {
    let mut pids = vec![0; MOST_PROCESSES];
    // SAFETY: it writes at most the size that it is given.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as c_int) };
    pids.into_iter().take(count.try_into().unwrap_or(0))
}

/// macOS does not say.
pub fn is_newest(_: Pid) -> bool {
    false
}

pub fn describe(pid: i32) -> Option<Member> {
    // SAFETY: it holds only numbers.
    let mut info: libc::proc_bsdshortinfo = unsafe { std::mem::zeroed() };
    let size = size_of_val(&info) as c_int;
    // SAFETY: it writes at most the size that it is given.
    if unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDT_SHORTBSDINFO, 0, (&raw mut info).cast(), size) } != size {
        return None;
    }
    // SAFETY: it takes and gives plain numbers.
    let session = unsafe { libc::getsid(pid) };
    Some(Member { pid: Pid::from_raw(pid)?, parent: info.pbsi_ppid as i32, group: info.pbsi_pgid as i32, session })
}
