//! Starts a program as the first process of new namespaces that hold a [`View`] and nothing else.

mod bubblewrap;
mod builtin;
mod identity;
mod mount_points;
mod trees;

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

pub use identity::Identity;
pub use mount_points::missing as missing_mount_points;

use super::view::View;
use super::{Env, sys};
use crate::Error;

#[derive(Clone, Copy)]
enum Launcher {
    Builtin,
    Bubblewrap,
}

pub struct Launch<'a> {
    pub view: &'a View,
    pub identity: Identity,
    /// The program's path inside, and its arguments.
    pub argv: &'a [&'a str],
    pub host_env: &'a Env,
    /// The caller's choice of bubblewrap, which is then the only launcher.
    pub bubblewrap: Option<&'a Path>,
}

/// The launched program's standard input, output and error. It inherits nothing else.
pub type Stdio<'a> = [BorrowedFd<'a>; 3];

/// The launcher's process. Dropping it kills the sandbox, as does the end of the thread that launched it.
pub struct Child(Pid);

impl Drop for Child {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::KILL);
        let _ = waitpid(Some(self.0), WaitOptions::empty());
    }
}

impl Launch<'_> {
    /// Tries each launcher for real, until `greet` hears from the program. `stdio` makes its input and output anew
    /// for each try, with a value for `greet`.
    ///
    /// # Safety
    /// The process must have one thread.
    pub unsafe fn start<Link, Greeting>(
        &self,
        stdio: impl Fn() -> io::Result<([OwnedFd; 2], Link)>,
        greet: impl Fn(Link) -> io::Result<Greeting>,
    ) -> Result<(Child, Greeting), Error> {
        let launchers = self.launchers()?;
        mount_points::prepare(self.view, self.identity)?;
        let mut causes = Vec::new();
        for &launcher in launchers {
            let ([input, output], link) = stdio()?;
            let (mut complaints, errors) = io::pipe()?;
            let stdio = [input.as_fd(), output.as_fd(), errors.as_fd()];
            // SAFETY: the caller vouches for the one thread.
            let child = unsafe { self.spawn(launcher, stdio) };
            drop((input, output, errors));
            let failure = match child.and_then(|child| Ok((child, greet(link)?))) {
                Ok(started) => return Ok(started),
                Err(error) => error,
            };
            if failure.get_ref().is_some_and(|inner| inner.is::<Error>()) {
                return Err(failure.downcast()?);
            }
            let mut said = String::new();
            complaints.read_to_string(&mut said)?;
            let cause = if said.is_empty() { failure.to_string() } else { said.trim().into() };
            causes.push(match launcher {
                Launcher::Builtin => format!("built-in launcher: {cause}"),
                Launcher::Bubblewrap => format!("bubblewrap: {cause}"),
            });
        }
        Err(unavailable(causes.join("; ")))
    }

    fn launchers(&self) -> Result<&'static [Launcher], Error> {
        match self.host_env.get("ABX_LAUNCHER").map(String::as_str) {
            _ if self.bubblewrap.is_some() => Ok(&[Launcher::Bubblewrap]),
            None | Some("") => Ok(&[Launcher::Builtin, Launcher::Bubblewrap]),
            Some("builtin") => Ok(&[Launcher::Builtin]),
            Some("bubblewrap") => Ok(&[Launcher::Bubblewrap]),
            Some(other) => Err(Error::Invalid(format!("ABX_LAUNCHER must be builtin or bubblewrap, not {other:?}"))),
        }
    }

    /// # Safety
    /// The process must have one thread.
    unsafe fn spawn(&self, launcher: Launcher, stdio: Stdio) -> io::Result<Child> {
        // Only root can map a mount's owner, and only from outside the new user namespace.
        let trees = match self.identity {
            // SAFETY: the caller vouches for the one thread.
            Identity::Borrowed(id) => Some(unsafe { trees::clone_as_root(self.view, id) }?),
            Identity::Caller => None,
        };
        match launcher {
            // SAFETY: as above.
            Launcher::Builtin => unsafe { builtin::spawn(self, trees, stdio) },
            // SAFETY: as above.
            Launcher::Bubblewrap => unsafe { bubblewrap::spawn(self, trees, stdio) },
        }
    }
}

/// Forks into `namespaces`, and there runs the command that `prepare` gives. Failures go to its standard error.
///
/// # Safety
/// The process must have one thread.
unsafe fn fork_exec(namespaces: i32, stdio: Stdio, prepare: impl FnOnce() -> io::Result<Command>) -> io::Result<Child> {
    use super::context::Context;
    // SAFETY: the caller vouches for the one thread.
    if let Some(child) = unsafe { sys::fork(namespaces) }.step("create namespaces")? {
        return Ok(Child(child));
    }
    let run = || -> io::Result<()> {
        rustix::stdio::dup2_stderr(stdio[2])?;
        rustix::stdio::dup2_stdout(stdio[1])?;
        rustix::stdio::dup2_stdin(stdio[0])?;
        let mut command = prepare()?;
        Err(command.env_clear().exec()).on("run", command.get_program())
    };
    if let Err(error) = run() {
        eprintln!("{error}");
    }
    sys::exit_child(1)
}

pub fn unavailable(cause: String) -> Error {
    let restricted =
        std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").is_ok_and(|on| on == b"1\n");
    let remedy = if restricted {
        "AppArmor restricts user namespaces here: install bubblewrap and enable its profile bwrap-userns-restrict, \
         or set the sysctl kernel.apparmor_restrict_unprivileged_userns to 0"
    } else {
        "Local sandboxes need Linux 5.12 or later, with user namespaces allowed (the sysctl user.max_user_namespaces) or \
         bubblewrap installed. Start a Docker container with --security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined, and run as an ordinary user in it"
    };
    Error::Unavailable { cause, remedy: format!("{remedy}. A cloud provider needs none of this.") }
}
