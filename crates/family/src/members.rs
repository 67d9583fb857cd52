//! Finds and signals everything that a command has started.

use std::collections::{HashMap, HashSet};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::table::{describe, everyone};

/// A process may fork between being found and being killed, so the search is repeated, at most this often.
const KILL_ROUNDS: usize = 8;

pub struct Member {
    pub(crate) pid: Pid,
    pub(crate) parent: i32,
    pub(crate) group: i32,
    pub(crate) session: i32,
    /// Its own, and those of the children that it has waited for.
    #[cfg(target_os = "linux")]
    pub cpu_ticks: u64,
    #[cfg(target_os = "linux")]
    pub resident_pages: u64,
}

/// `leader`, its session, and their descendants. That leaves out only an orphan that has a session of its own.
pub fn of(leader: Pid) -> Vec<Member> {
    let mut family = Vec::new();
    let mut others = HashMap::<i32, Vec<Member>>::new();
    for member in everyone().filter_map(describe) {
        if member.pid == leader || member.session == leader.as_raw_pid() {
            family.push(member);
        } else {
            others.entry(member.parent).or_default().push(member);
        }
    }
    let mut next = 0;
    while let Some(member) = family.get(next) {
        family.extend(others.remove(&member.pid.as_raw_pid()).unwrap_or_default());
        next += 1;
    }
    family
}

/// `leader` must not have been reaped, or its number could be another's by now. The same goes for `kill`.
pub fn terminate(leader: Pid) {
    signal(leader, &of(leader), Signal::TERM);
}

pub fn kill(leader: Pid) {
    // Stopped, the group can neither fork nor orphan its children while they are being found.
    let _ = kill_process_group(leader, Signal::STOP);
    let mut killed = HashSet::new();
    for _ in 0..KILL_ROUNDS {
        let mut found = of(leader);
        found.retain(|member| killed.insert(member.pid));
        signal(leader, &found, Signal::KILL);
        if found.iter().all(|member| member.group == leader.as_raw_pid()) {
            break;
        }
    }
}

/// As `kill`, once `leader` has exited. It usually leaves nothing, and then this reads no process's details.
pub fn kill_survivors(leader: Pid) {
    let leader_id = leader.as_raw_pid();
    // SAFETY: it takes and gives plain numbers. A kernel thread's session is 0, which `rustix` does not expect.
    if everyone().any(|pid| pid != leader_id && unsafe { libc::getsid(pid) } == leader_id) {
        kill(leader);
    }
}

/// Each gets the signal once. One that has exited meanwhile needs none.
fn signal(leader: Pid, family: &[Member], signal: Signal) {
    let _ = kill_process_group(leader, signal);
    for member in family.iter().filter(|member| member.group != leader.as_raw_pid()) {
        let _ = kill_process(member.pid, signal);
    }
}
