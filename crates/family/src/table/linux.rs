//! The process table, from `/proc`.

use rustix::process::Pid;

use crate::Member;

pub fn everyone() -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Whether no process has been made since `leader`, which then has no family to look for. Numbers are reused, but not
/// one that is still held, so `leader` must not have been reaped.
pub fn is_newest(leader: Pid) -> bool {
    let last = std::fs::read_to_string("/proc/sys/kernel/ns_last_pid");
    last.is_ok_and(|last| last.trim_end().parse() == Ok(leader.as_raw_pid()))
}

pub fn describe(pid: i32) -> Option<Member> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name, in parentheses, may hold any byte. What follows it is field 3 of proc_pid_stat(5) and on.
    let rest = std::str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let fields: Vec<_> = rest.split_ascii_whitespace().collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<i64>().ok();
    Some(Member {
        pid: Pid::from_raw(pid)?,
        parent: field(4)? as i32,
        group: field(5)? as i32,
        session: field(6)? as i32,
        cpu_ticks: (14..=17).filter_map(field).sum::<i64>() as u64,
        resident_pages: field(24)? as u64,
    })
}
