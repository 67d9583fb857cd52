//! The commands that are running, and those that have just exited.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    io,
    mem::MaybeUninit,
    rc::Rc,
    time::Instant,
};

use abx_wire::{
    Code, Status,
    process::{Listed, Selector, selector::By},
};
use rustix::process::{WaitOptions, WaitStatus};
use tokio::signal::unix::{SignalKind, signal};

use super::{Process, events::Outcome};
use crate::limits::{EXIT_RETENTION, MAX_RETAINED_EXITS};

#[derive(Default)]
pub struct Table {
    /// A process leaves as it is reaped, so a pid in here is never someone else's.
    running: RefCell<BTreeMap<u32, Rc<Process>>>,
    /// Oldest first.
    exits: RefCell<VecDeque<Exit>>,
}

struct Exit {
    at: Instant,
    pid: u32,
    tag: Option<String>,
    outcome: Outcome,
}

impl Table {
    /// Reaps every child from now on, orphans too.
    pub fn start_reaping(&'static self) -> io::Result<()> {
        let mut exits = signal(SignalKind::child())?;
        let mut none = MaybeUninit::uninit();
        // SAFETY: the set is initialised before it is read. The launcher may have left `SIGCHLD` blocked.
        unsafe {
            libc::sigemptyset(none.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        }
        tokio::task::spawn_local(async move {
            loop {
                while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                    self.record_exit(pid.as_raw_pid().unsigned_abs(), status);
                }
                exits.recv().await;
            }
        });
        Ok(())
    }

    pub(super) fn insert(&self, process: Rc<Process>) {
        self.running.borrow_mut().insert(process.id(), process);
    }

    pub(super) fn list(&self) -> Vec<Listed> {
        let running = self.running.borrow();
        let describe = |(&pid, process): (&u32, &Rc<Process>)| Listed {
            config: Some(process.config.clone()),
            pid,
            tag: process.tag.clone(),
        };
        running.iter().map(describe).collect()
    }

    pub(super) fn find(&self, selector: &Option<Selector>) -> Result<Rc<Process>, Status> {
        let running = self.running.borrow();
        let not_found = |what| Status::new(Code::NotFound, format!("process with {what} not found"));
        match selector.as_ref().and_then(|selector| selector.by.as_ref()) {
            Some(By::Pid(pid)) => running.get(pid).ok_or_else(|| not_found(format!("pid {pid}"))),
            Some(By::Tag(tag)) => running
                .values()
                .rfind(|process| process.tag.as_ref() == Some(tag))
                .ok_or_else(|| not_found(format!("tag {tag}"))),
            None => Err(Status::new(Code::Unimplemented, "invalid input type *process.ProcessSelector")),
        }
        .cloned()
    }

    pub(super) fn find_exit(&self, selector: &Option<Selector>) -> Option<(u32, Outcome)> {
        let by = selector.as_ref()?.by.as_ref()?;
        let exits = self.exits.borrow();
        let mut recent = exits.iter().rev().take_while(|exit| exit.at.elapsed() < EXIT_RETENTION);
        let exit = recent.find(|exit| match by {
            By::Pid(pid) => exit.pid == *pid,
            By::Tag(tag) => exit.tag.as_ref() == Some(tag),
        })?;
        Some((exit.pid, exit.outcome))
    }

    fn record_exit(&self, pid: u32, status: WaitStatus) {
        // A thread that asked to be traced reports its stops to its parent, whatever `wait` asks for.
        if status.stopped() {
            return;
        }
        let outcome = Outcome { status, out_of_memory: crate::supervisor::take_out_of_memory(pid) };
        let Some(process) = self.running.borrow_mut().remove(&pid) else { return };
        let _ = process.exit.set(outcome);
        let mut exits = self.exits.borrow_mut();
        while exits.len() >= MAX_RETAINED_EXITS || exits.front().is_some_and(|exit| exit.at.elapsed() >= EXIT_RETENTION)
        {
            exits.pop_front();
        }
        exits.push_back(Exit { at: Instant::now(), pid, tag: process.tag.clone(), outcome });
    }
}
