//! Stops every command in a sandbox, without cgroups.
//!
//! It attaches as a debugger would. Unlike SIGSTOP that is unseen by a shell, which would take its terminal back from
//! a stopped job, and no SIGCONT from a process's own timer can end it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::procfs::{Fields, numbered};
use crate::linux::context::Context;
use crate::linux::sys;

/// How long to wait for a thread that is deep in the kernel. It stops before it runs its own code again.
const PATIENCE: Duration = Duration::from_millis(200);

/// The commands run on when this is dropped: the kernel lets go of them as the tracing thread ends.
pub struct Freeze(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Freeze {
    /// `proc` is the sandbox's `/proc`. The daemon is left running, so that it can turn callers away.
    pub fn new(proc: &File) -> io::Result<Self> {
        let namespace = fs::read_link(sys::path_of(proc).join("1/ns/pid")).step("find the sandbox's processes")?;
        let (report, outcome) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let tracer = thread::Builder::new().spawn(move || {
            let _ = report.send(seize_all(&namespace));
            let _ = released.recv();
        })?;
        let freeze = Self(Some((release, tracer)));
        outcome.recv().map_err(io::Error::other)?.step("stop the sandbox's processes, which needs ptrace")?;
        Ok(freeze)
    }
}

impl Drop for Freeze {
    fn drop(&mut self) {
        if let Some((release, tracer)) = self.0.take() {
            drop(release);
            let _ = tracer.join();
        }
    }
}

/// Goes round until it finds nothing new, since a thread may fork just before it stops.
fn seize_all(namespace: &Path) -> io::Result<()> {
    let mut seized = HashSet::new();
    loop {
        let new: Vec<_> = threads(namespace).filter(|(id, _)| seized.insert(*id)).collect();
        if new.is_empty() {
            return Ok(());
        }
        for (id, path) in &new {
            if let Err(error) = sys::seize(*id as i32)
                && !in_state(path, "ZX")
                // One that was seized and then called exec has taken its leader's id.
                && Fields::read(path.join("status")).and_then(|status| status.number("TracerPid")) == Some(0)
            {
                return Err(error);
            }
        }
        let deadline = Instant::now() + PATIENCE;
        for (_, path) in &new {
            while !in_state(path, "tZX") && Instant::now() < deadline {
                thread::sleep(Duration::from_micros(200));
            }
        }
    }
}

/// By their ids on the host, which is what `ptrace` takes.
fn threads(namespace: &Path) -> impl Iterator<Item = (u32, PathBuf)> {
    let inside = move |path: &Path| fs::read_link(path.join("ns/pid")).is_ok_and(|link| link == namespace);
    let daemon = |path: &Path| {
        Fields::read(path.join("status"))
            .is_some_and(|status| status.text("NSpid").is_some_and(|ids| ids.ends_with("\t1")))
    };
    numbered("/proc")
        .filter(move |(_, path)| inside(path) && !daemon(path))
        .flat_map(|(_, path)| numbered(path.join("task")))
}

/// True too for a thread that has gone.
fn in_state(thread: &Path, letters: &str) -> bool {
    let status = Fields::read(thread.join("status"));
    status.as_ref().and_then(|status| status.text("State")?.chars().next()).is_none_or(|state| letters.contains(state))
}
