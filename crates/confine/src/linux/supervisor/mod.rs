//! One process for each sandbox, outside the confinement. It owns the lifetime, pausing, the memory limit, the ways in
//! and out, and the clean-up, and it takes no instruction from inside.

mod daemon;
mod freeze;
mod memory;
mod procfs;
mod proxy;
mod relay;
mod start;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Signal, pidfd_send_signal};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime};

use self::freeze::Freeze;
use super::context::Context;
use super::inside::Handles;
use super::launch::{Child, unavailable};
use super::message::{self, Job, Request};
use super::state::{Slot, StateFolder, Stored};
use super::sys;
use crate::{Error, Snapshot};

/// How long a caller may take to send a request, once it has connected.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How often to look whether the sandbox's folder has been deleted.
const FOLDER_CHECK: Duration = Duration::from_secs(2);
/// How long a snapshot waits for the daemon's file calls.
const FILE_CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// Reads a job from standard input, answers on standard output, and returns when the sandbox has ended.
///
/// # Safety
/// Call it first in `main`, while the process has one thread and has opened nothing.
pub unsafe fn supervise() -> io::Result<()> {
    // The caller reaps this process at once. Its child belongs to nobody, and so outlives the caller.
    // SAFETY: the caller vouches for the one thread.
    if unsafe { sys::fork(0) }?.is_some() {
        return Ok(());
    }
    let job: Job = message::receive(io::stdin())?;
    let started = detach_from_caller().map_err(|error| unavailable(error.to_string())).and_then(|()| {
        // SAFETY: there is still one thread.
        unsafe { start::start(job) }
    });
    let (supervisor, reply) = match started {
        Ok(supervisor) => {
            let record = supervisor.stored.record(&supervisor.slot.id);
            (Some(supervisor), Ok(record))
        }
        Err(error) => (None, Err(error)),
    };
    // If the caller has gone, the sandbox lives out its lifetime, as it would have a moment later.
    let _ = message::send(io::stdout(), &reply);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    if !supervisor.as_ref().is_some_and(|supervisor| supervisor.stored.attached) {
        rustix::stdio::dup2_stdin(&null)?;
    }
    rustix::stdio::dup2_stdout(&null)?;
    supervisor.map_or(Ok(()), Supervisor::run)
}

fn detach_from_caller() -> io::Result<()> {
    // SAFETY: nothing has been opened yet.
    unsafe { sys::shed_inheritance() }.step("close inherited descriptors")?;
    rustix::process::setsid()?;
    rustix::process::umask(0o022.into());
    Ok(rustix::process::chdir("/")?)
}

pub fn is_paused(id: &str) -> Error {
    Error::Invalid(format!("sandbox {id} is paused; resume it first"))
}

struct Supervisor {
    state: StateFolder,
    slot: Slot,
    stored: Stored,
    control: UnixListener,
    launcher: Child,
    sandbox: Handles,
    /// Held while the sandbox is paused.
    freeze: Option<Freeze>,
    /// The host's port for each exposed one.
    exposed: HashMap<u16, u16>,
}

enum Ending {
    /// The caller waits for an answer.
    Killed(UnixStream),
    /// Its time is up, or the process that it was attached to has let go.
    Expired,
    Crashed,
}

impl Supervisor {
    fn run(mut self) -> io::Result<()> {
        let ending = self.watch().unwrap_or(Ending::Crashed);
        // A shutdown looks like a crash, and a paused sandbox's files must survive one.
        let keep_files = matches!(ending, Ending::Crashed) && self.stored.paused();
        if !keep_files {
            // Before its streams break, so that whoever then asks why is told that it has gone.
            let _ = self.slot.forget();
        }
        // The end of a PID namespace's first process kills every other, and its last process takes the mounts along.
        let _ = pidfd_send_signal(&self.sandbox.init, Signal::KILL);
        self.freeze = None;
        retry_on_intr(|| poll(&mut [PollFd::new(&self.sandbox.init, PollFlags::IN)], None))?;
        drop(self.launcher);
        let removed = if keep_files { Ok(()) } else { self.slot.remove() };
        let Ending::Killed(caller) = ending else { return removed };
        // The caller waits for the connection to close, which is left to the end of this process.
        message::send(&*ManuallyDrop::new(caller), &removed.map_err(Error::from))
    }

    fn watch(&mut self) -> io::Result<Ending> {
        // On the wall clock, which also runs while a laptop sleeps.
        let expiry = timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC)?;
        let mut watchdog = self.stored.spec.memory_mib.map(memory::Watchdog::new);
        loop {
            let running = !self.stored.paused();
            set_alarm(&expiry, running.then(|| self.stored.end_at()))?;
            let watchdog = watchdog.as_mut().filter(|_| running);
            let timeout = timespec(watchdog.map_or(FOLDER_CHECK, |watchdog| watchdog.check(&self.sandbox)));
            let mut events = [
                PollFd::new(&self.sandbox.lifeline, PollFlags::IN),
                PollFd::new(&expiry, PollFlags::IN),
                PollFd::new(&self.control, PollFlags::IN),
                // Reports only a hang-up, which `/dev/null` never does.
                PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::empty()),
            ];
            retry_on_intr(|| poll(&mut events, Some(&timeout)))?;
            match events.map(|event| !event.revents().is_empty()) {
                [true, ..] => return Ok(Ending::Crashed),
                // A request that is waiting was made in time, and may be for more time.
                [_, true, false, _] | [.., true] => return Ok(Ending::Expired),
                // One caller's trouble must not end the sandbox.
                [_, _, true, _] => {
                    if let Ok(Some(ending)) = self.answer() {
                        return Ok(ending);
                    }
                }
                // No call could reach it again.
                _ if self.slot.is_forgotten() => return Ok(Ending::Expired),
                _ => {}
            }
        }
    }

    fn answer(&mut self) -> io::Result<Option<Ending>> {
        let (caller, _) = self.control.accept()?;
        caller.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        match message::receive(&caller) {
            Ok(Request::Kill) => return Ok(Some(Ending::Killed(caller))),
            Ok(Request::SetTimeout(lifetime)) => message::send(caller, &self.save(self.stored.with_lifetime(lifetime))),
            Ok(Request::Pause) => message::send(caller, &self.pause()),
            Ok(Request::Resume) => message::send(caller, &self.resume()),
            Ok(Request::Expose(port)) => message::send(caller, &self.expose(port)),
            Ok(Request::Snapshot) => message::send(caller, &self.snapshot()),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let problem = "this sandbox was started by an earlier release, which lacks that operation";
                message::send(caller, &Err::<(), _>(Error::State(problem.into())))
            }
            Err(error) => Err(error),
        }?;
        Ok(None)
    }

    fn save(&mut self, stored: Stored) -> Result<(), Error> {
        stored.save(&self.slot)?;
        self.stored = stored;
        Ok(())
    }

    fn pause(&mut self) -> Result<(), Error> {
        if self.stored.paused() {
            return Ok(());
        }
        // The record comes first: a caller whom the daemon hangs up on reads it to learn why.
        self.save(self.stored.with_paused(true))?;
        let frozen = self.sandbox.notices.set_paused(true).and_then(|()| {
            daemon::wait_until_idle(&self.slot);
            Freeze::new(&self.sandbox.proc)
        });
        self.freeze = Some(frozen.inspect_err(|_| drop(self.resume()))?);
        Ok(())
    }

    fn resume(&mut self) -> Result<(), Error> {
        if !self.stored.paused() {
            return Ok(());
        }
        self.save(self.stored.with_paused(false))?;
        self.freeze = None;
        Ok(self.sandbox.notices.set_paused(false)?)
    }

    fn expose(&mut self, port: u16) -> Result<u16, Error> {
        if self.stored.paused() {
            return Err(is_paused(&self.slot.id));
        }
        if self.stored.spec.network == crate::Network::Host {
            return Ok(port);
        }
        if let Some(&known) = self.exposed.get(&port) {
            return Ok(known);
        }
        let opened = daemon::expose(&self.slot, port).step("listen on the host's loopback")?;
        self.exposed.insert(port, opened);
        Ok(opened)
    }

    /// The lifetime stops with the commands, as in a pause.
    fn snapshot(&mut self) -> Result<Snapshot, Error> {
        let stopped = self.stored.with_paused(true);
        let snapshot = self.copy_files();
        if !self.stored.paused() {
            self.stored = stopped.with_paused(false);
            // The snapshot's id matters more to the caller than a record that shows too early an end.
            let _ = self.stored.save(&self.slot);
        }
        snapshot
    }

    fn copy_files(&self) -> Result<Snapshot, Error> {
        let _held = self.sandbox.notices.hold_files()?;
        let _still = self.freeze.is_none().then(|| Freeze::new(&self.sandbox.proc)).transpose()?;
        let deadline = Instant::now() + FILE_CALL_TIMEOUT;
        while self.sandbox.notices.changing_files() {
            let mut death = [PollFd::new(&self.sandbox.lifeline, PollFlags::IN)];
            if poll(&mut death, Some(&timespec(Duration::from_millis(2)))) == Ok(1) || Instant::now() > deadline {
                return Err(Error::State("cannot take a snapshot: a file call in the sandbox has not finished".into()));
            }
        }
        self.state.create_snapshot(&self.slot, &self.stored)
    }
}

fn set_alarm(timer: &OwnedFd, at: Option<SystemTime>) -> io::Result<()> {
    // Zero turns the timer off.
    let it_value = timespec(at.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default());
    timerfd_settime(timer, TimerfdTimerFlags::ABSTIME, &Itimerspec { it_interval: Timespec::default(), it_value })?;
    Ok(())
}

fn timespec(duration: Duration) -> Timespec {
    Timespec { tv_sec: duration.as_secs() as _, tv_nsec: duration.subsec_nanos().into() }
}
