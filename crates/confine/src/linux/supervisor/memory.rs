//! Holds a sandbox to its memory limit by measuring it often, since an ordinary user may have no cgroup to do so.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Signal, pidfd_send_signal};

use super::procfs::{self, Fields, numbered};
use crate::linux::inside::Handles;
use crate::linux::sys;

const INTERVAL: Duration = Duration::from_millis(25);
/// A check that is slow, with many processes, is followed by this many times as long a rest.
const REST: u32 = 4;
const MAX_INTERVAL: Duration = Duration::from_millis(250);

pub struct Watchdog {
    limit_kib: u64,
    kills: usize,
}

struct Process {
    pid: u32,
    parent: u32,
    /// The folder in `/proc` that describes its memory.
    path: PathBuf,
    kib: u64,
}

impl Watchdog {
    pub fn new(limit_mib: u64) -> Self {
        Self { limit_kib: limit_mib.saturating_mul(1024), kills: 0 }
    }

    /// Kills the largest processes until the rest fit. Returns how long to wait before the next check.
    pub fn check(&mut self, sandbox: &Handles) -> Duration {
        let started = Instant::now();
        let proc = sys::path_of(&sandbox.proc);
        let mut processes: Vec<_> = numbered(&proc).filter(|&(pid, _)| pid != 1).filter_map(estimate).collect();
        let unowned = unowned_kib(sandbox).unwrap_or(0);
        let total = |processes: &[Process]| unowned + processes.iter().map(|process| process.kib).sum::<u64>();
        // The estimate counts a shared page once for each process. The exact figure is slow, and seldom needed.
        if total(&processes) > self.limit_kib {
            for process in &mut processes {
                process.kib = exact_kib(&process.path).unwrap_or(process.kib);
            }
            processes.sort_by_key(|process| process.kib);
            let mut used = total(&processes);
            for victim in processes.iter().rev() {
                if used <= self.limit_kib {
                    break;
                }
                used -= victim.kib;
                // The notice comes first, so that the daemon has it when it sees the command end.
                let _ = sandbox.notices.post_out_of_memory(self.kills, command_of(victim, &processes));
                self.kills += 1;
                let _ = File::open(proc.join(victim.pid.to_string())).map(|it| pidfd_send_signal(it, Signal::KILL));
            }
        }
        (started.elapsed() * REST).clamp(INTERVAL, MAX_INTERVAL)
    }
}

fn estimate((pid, path): (u32, PathBuf)) -> Option<Process> {
    let measure = |path: PathBuf| {
        let status = Fields::read(path.join("status"))?;
        let kib = ["RssAnon", "RssShmem", "VmSwap"].iter().map(|name| status.number(name)).sum::<Option<u64>>()?;
        Some(Process { pid, parent: status.number("PPid")? as u32, path, kib })
    };
    // A process whose first thread has ended shows its memory only under the others.
    measure(path.clone()).or_else(|| numbered(path.join("task")).find_map(|(_, thread)| measure(thread)))
}

/// Its share of private pages and of anonymous shared ones. The page cache is the host's to reclaim.
fn exact_kib(process: &Path) -> Option<u64> {
    let Some(rollup) = Fields::read(process.join("smaps_rollup")) else {
        // A process that has just ended holds nothing.
        return Fields::read(process.join("status")).and_then(|status| status.number("RssAnon")).is_none().then_some(0);
    };
    let mut kib = rollup.number("Pss_Anon")? + rollup.number("SwapPss")?;
    if rollup.number("Pss_Shmem")? > 0 {
        let mut anonymous = false;
        for line in Fields::read(process.join("smaps"))?.0.lines() {
            if line.split(' ').next().is_some_and(|first| !first.ends_with(':')) {
                anonymous = line.ends_with(" /dev/zero (deleted)") || line.contains("[anon_shmem:");
            } else if anonymous {
                kib += procfs::number(line, "Pss").unwrap_or(0);
            }
        }
    }
    Some(kib)
}

/// Memory that outlasts processes: files in `/dev/shm`, and System V segments.
fn unowned_kib(sandbox: &Handles) -> io::Result<u64> {
    const RESIDENT_COLUMN: usize = 14;
    let usage = rustix::fs::fstatvfs(&sandbox.shared_memory)?;
    let (mut table, mut segments) = (String::new(), &sandbox.segments);
    segments.rewind()?;
    segments.read_to_string(&mut table)?;
    let resident = table.lines().filter_map(|line| line.split_whitespace().nth(RESIDENT_COLUMN)?.parse::<u64>().ok());
    Ok(((usage.f_blocks - usage.f_bfree) * usage.f_frsize + resident.sum::<u64>()) / 1024)
}

/// The ancestor that the daemon started.
fn command_of(victim: &Process, processes: &[Process]) -> u32 {
    let parent = |child: &&Process| processes.iter().find(|process| process.pid == child.parent);
    std::iter::successors(Some(victim), parent).take(processes.len()).last().map_or(victim.pid, |command| command.pid)
}
