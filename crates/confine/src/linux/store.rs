//! The caller's side: blocking calls that read the state folder and talk to supervisors.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::context::Context;
use super::message::{self, Job, Request, Task};
use super::state::{CONTROL_SOCKET, DAEMON_SOCKET, Lock, Slot, StateFolder, Stored, is_damaged};
use super::{Env, SUPERVISE_COMMAND, supervisor};
use crate::{Attached, Error, Record, Snapshot, Spec, Workspace};

/// Where a sandbox's daemon listens. It can be connected to from this process for as long as it is held.
pub struct SocketPath {
    path: PathBuf,
    _folder: Option<Slot>,
}

impl AsRef<Path> for SocketPath {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

/// The local sandboxes and snapshots of one state folder. Any number of processes may use it at once.
#[derive(Clone)]
pub struct Store {
    state: StateFolder,
    host_env: Arc<Env>,
    executable: PathBuf,
}

enum Outcome<T> {
    Answered(T),
    /// The sandbox is paused and has no supervisor, as after a reboot. Its folder is now locked.
    Dormant(Slot, Box<Stored>),
}

impl Store {
    /// `command` is the `abx-native` executable, beside which the supervisor's lies.
    pub fn open(host_env: &Env, command: PathBuf) -> Result<Store, Error> {
        let executable = command.with_file_name("abx-native-daemon");
        Ok(Store { state: StateFolder::open(host_env)?, host_env: Arc::new(host_env.clone()), executable })
    }

    /// Holds a folder for each sandbox, named by its id. A file put there is out of its sight and goes when it does.
    pub fn sandboxes_folder(&self) -> &Path {
        self.state.sandboxes.path()
    }

    /// As `sandboxes_folder`, for snapshots.
    pub fn snapshots_folder(&self) -> &Path {
        self.state.snapshots.path()
    }

    /// Returns once the daemon accepts. A failure leaves nothing behind.
    pub fn create(&self, spec: Spec) -> Result<Record, Error> {
        self.start_supervisor(Task::Create(spec)).map(|(record, _)| record)
    }

    /// As `create`. The sandbox is the caller's alone, so `list` leaves it out.
    pub fn attach(&self, workspace: Workspace) -> Result<Attached, Error> {
        self.start_supervisor(Task::Attach(workspace)).map(|(record, _tether)| Attached { id: record.id, _tether })
    }

    pub fn get(&self, id: &str) -> Result<Record, Error> {
        Ok(Stored::load(&self.find(id)?)?.ok_or_else(|| Error::NotFound(id.into()))?.record(id))
    }

    /// Newest first. One whose record is damaged is passed over.
    pub fn list(&self) -> Result<Vec<Record>, Error> {
        let mut records = Vec::new();
        for slot in self.state.sandboxes.slots()? {
            let slot = slot?;
            match Stored::load(&slot) {
                Err(error) if is_damaged(&error) => {}
                stored => {
                    records.extend(stored?.filter(|stored| !stored.attached).map(|stored| stored.record(&slot.id)))
                }
            }
        }
        records.sort_by_key(|record| std::cmp::Reverse(record.started_at));
        Ok(records)
    }

    /// Returns once none of its processes or files is left.
    pub fn kill(&self, id: &str) -> Result<(), Error> {
        self.ask_or(id, &Request::Kill, |slot, _| Ok(slot.remove()?))
    }

    /// The sandbox then ends `lifetime` from now, not counting pauses.
    pub fn set_timeout(&self, id: &str, lifetime: Duration) -> Result<(), Error> {
        self.ask_or(id, &Request::SetTimeout(lifetime), |slot, stored| {
            Ok(stored.with_lifetime(lifetime).save(&slot)?)
        })
    }

    /// Stops every command and the lifetime. Open streams stay open; the daemon hangs up on new requests.
    pub fn pause(&self, id: &str) -> Result<(), Error> {
        self.ask_or(id, &Request::Pause, |_, _| Ok(()))
    }

    /// A sandbox that was paused before a reboot starts again with its files, and without its processes.
    pub fn resume(&self, id: &str) -> Result<(), Error> {
        while let Outcome::Dormant(slot, _) = self.ask::<()>(id, &Request::Resume)? {
            drop(slot);
            match self.start_supervisor(Task::Revive(id.into())) {
                // Another call has the folder, and asking again tells what became of it.
                Err(Error::NotFound(_)) => {}
                other => return other.map(drop),
            }
        }
        Ok(())
    }

    /// A port on the host's 127.0.0.1 that leads to `port` on the sandbox's, until the sandbox ends.
    pub fn expose(&self, id: &str, port: u16) -> Result<u16, Error> {
        self.ask_or(id, &Request::Expose(port), |_, _| Err(supervisor::is_paused(id)))
    }

    pub fn socket(&self, id: &str) -> Result<SocketPath, Error> {
        let slot = self.find(id)?;
        let path = slot.path.join(DAEMON_SOCKET);
        Ok(match std::os::unix::net::SocketAddr::from_pathname(&path) {
            Ok(_) => SocketPath { path, _folder: None },
            Err(_) => SocketPath { path: slot.short_path(DAEMON_SOCKET), _folder: Some(slot) },
        })
    }

    /// Copies the sandbox's own folders, with its commands stopped meanwhile.
    pub fn create_snapshot(&self, id: &str) -> Result<Snapshot, Error> {
        self.ask_or(id, &Request::Snapshot, |slot, stored| self.state.create_snapshot(&slot, stored))
    }

    /// Oldest first.
    pub fn list_snapshots(&self) -> Result<Vec<Snapshot>, Error> {
        Ok(self.state.list_snapshots()?)
    }

    pub fn delete_snapshot(&self, id: &str) -> Result<(), Error> {
        self.state.delete_snapshot(id)
    }

    fn find(&self, id: &str) -> Result<Slot, Error> {
        self.state.sandboxes.find(id)?.ok_or_else(|| Error::NotFound(id.into()))
    }

    fn ask_or<T: DeserializeOwned>(
        &self,
        id: &str,
        request: &Request,
        dormant: impl FnOnce(Slot, &Stored) -> Result<T, Error>,
    ) -> Result<T, Error> {
        match self.ask(id, request)? {
            Outcome::Answered(answer) => Ok(answer),
            Outcome::Dormant(slot, stored) => dormant(slot, &stored),
        }
    }

    fn ask<T: DeserializeOwned>(&self, id: &str, request: &Request) -> Result<Outcome<T>, Error> {
        use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
        loop {
            let slot = self.find(id)?;
            let reply = UnixStream::connect(slot.short_path(CONTROL_SOCKET)).and_then(|control| {
                message::send(&control, request)?;
                let mut reply = Vec::new();
                (&control).read_to_end(&mut reply)?;
                message::receive::<Result<T, Error>>(&*reply)
            });
            match reply.on("reach the supervisor in", &slot.path) {
                Ok(reply) => return reply.map(Outcome::Answered),
                Err(error)
                    if matches!(
                        error.kind(),
                        NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof
                    ) => {}
                Err(error) => return Err(error.into()),
            }
            if slot.try_lock(Lock::Exclusive)? {
                let stored = match slot.read::<Stored>() {
                    Err(error) if is_damaged(&error) && matches!(request, Request::Kill) => None,
                    stored => stored?,
                };
                let Some(stored) = stored.filter(Stored::paused) else {
                    slot.remove()?;
                    return Err(Error::NotFound(id.into()));
                };
                return Ok(Outcome::Dormant(slot, stored.into()));
            }
            // The lock's holder is starting, ending or only looking, and no one event marks the end of all three.
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn start_supervisor(&self, task: Task) -> Result<(Record, ChildStdin), Error> {
        let (answer, input) =
            self.ask_starter(task).map_err(|error| super::program::fault(&self.executable).unwrap_or(error.into()))?;
        Ok((answer?, input))
    }

    fn ask_starter(&self, task: Task) -> std::io::Result<(Result<Record, Error>, ChildStdin)> {
        let executable = self.executable.canonicalize().on("find the executable", &self.executable)?;
        // With no `pre_exec` this is posix_spawn, which does not copy the caller's memory.
        let mut starter = Command::new(&executable)
            .arg(SUPERVISE_COMMAND)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .on("start", &executable)?;
        let (mut input, output) = starter.stdin.take().zip(starter.stdout.take()).expect("both were piped");
        let job = Job { state: self.state.clone(), host_env: Env::clone(&self.host_env), executable, task };
        let sent = message::send(&mut input, &job);
        self.clear_stale();
        // The starter forks the supervisor and exits. Waiting fails only where children are reaped unasked.
        let _ = starter.wait();
        let answer = sent.and_then(|()| message::receive::<Result<Record, Error>>(output));
        Ok((answer.on("get an answer from the supervisor", &job.executable)?, input))
    }

    /// Housekeeping for the time that a launch takes anyway. `list` reports what goes wrong here.
    fn clear_stale(&self) {
        for slot in self.state.sandboxes.slots().into_iter().flatten().flatten() {
            if slot.try_lock(Lock::Shared).unwrap_or(false) {
                let _ = Stored::load(&slot);
            }
        }
    }
}
