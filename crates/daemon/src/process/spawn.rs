//! Starts a command with `posix_spawn`, which copies none of the daemon's memory.
//!
//! `std::process::Command` would fork as soon as it is asked for a new session.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_char, c_int},
    io,
    mem::MaybeUninit,
    os::fd::{AsRawFd, OwnedFd},
};

use abx_wire::process::Config;
use rustix::{
    fs::{Access, AtFlags, FileType},
    process::Pid,
};

use super::stdio::ChildEnds;
use crate::Settings;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// Takes over when a program cannot be run directly: it runs a script that has no `#!`, or else says what is
/// wrong and exits 126 or 127.
const SHELL: [&CStr; 4] = [c"/bin/sh", c"-c", c"exec \"$@\"", c"sh"];

pub fn spawn(settings: &Settings, config: &Config, cwd: &OwnedFd, ends: &ChildEnds) -> io::Result<Pid> {
    let home = settings.home.to_string_lossy();
    let user = settings.user.as_str();
    let mut variables = BTreeMap::from([("PATH", DEFAULT_PATH), ("HOME", &home), ("USER", user), ("LOGNAME", user)]);
    variables.extend(settings.env.iter().chain(&config.envs).map(|(name, value)| (name.as_str(), value.as_str())));
    if let Some(name) = variables.keys().find(|name| name.is_empty() || name.contains('=')) {
        return Err(io::Error::other(format!("{name:?} cannot be the name of a variable")));
    }
    let env = c_strings(variables.iter().map(|(name, value)| format!("{name}={value}")))?;
    let args = c_strings([&config.cmd].into_iter().chain(&config.args).cloned())?;
    let args = || args.iter().map(CString::as_c_str);

    let plan = Plan::new(cwd, ends)?;
    if let Some(program) = locate(&config.cmd, variables["PATH"], cwd) {
        match plan.run(&CString::new(program)?, args(), &env) {
            Err(error) if !matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM)) => {}
            outcome => return outcome,
        }
    }
    plan.run(SHELL[0], SHELL.into_iter().chain(args()), &env)
}

fn locate(name: &str, search_path: &str, cwd: &OwnedFd) -> Option<String> {
    if name.contains('/') {
        return Some(name.to_owned());
    }
    let candidates = search_path.split(':').map(|folder| if folder.is_empty() { "." } else { folder });
    candidates.map(|folder| format!("{folder}/{name}")).find(|path| {
        rustix::fs::statat(cwd, path, AtFlags::empty())
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
            && rustix::fs::accessat(cwd, path, Access::EXEC_OK, AtFlags::empty()).is_ok()
    })
}

fn c_strings(texts: impl Iterator<Item = String>) -> io::Result<Vec<CString>> {
    texts
        .map(CString::new)
        .collect::<Result<_, _>>()
        .map_err(|_| io::Error::other("an argument or a variable holds a NUL byte"))
}

/// What the child does before it runs the program. Boxed, since C may not expect these to move.
struct Plan {
    actions: Box<MaybeUninit<libc::posix_spawn_file_actions_t>>,
    attributes: Box<MaybeUninit<libc::posix_spawnattr_t>>,
}

impl Plan {
    fn new(cwd: &OwnedFd, ends: &ChildEnds) -> io::Result<Self> {
        let mut plan = Self { actions: Box::new_uninit(), attributes: Box::new_uninit() };
        // SAFETY: both point to storage of the right type. On Linux these calls only fill it in, and cannot fail.
        unsafe {
            libc::posix_spawn_file_actions_init(plan.actions.as_mut_ptr());
            libc::posix_spawnattr_init(plan.attributes.as_mut_ptr());
        }
        plan.start_afresh()?;
        // SAFETY: the actions are initialised.
        check(unsafe { libc::posix_spawn_file_actions_addfchdir_np(plan.actions.as_mut_ptr(), cwd.as_raw_fd()) })?;
        let (stdout, stderr) = match ends {
            ChildEnds::Terminal(path) => {
                plan.open_stdin(path, libc::O_RDWR)?;
                (libc::STDIN_FILENO, libc::STDIN_FILENO)
            }
            ChildEnds::Pipes { stdin, stdout, stderr } => {
                match stdin {
                    Some(stdin) => plan.duplicate(stdin.as_raw_fd(), libc::STDIN_FILENO)?,
                    None => plan.open_stdin(c"/dev/null", libc::O_RDONLY)?,
                }
                (stdout.as_raw_fd(), stderr.as_raw_fd())
            }
        };
        plan.duplicate(stdout, libc::STDOUT_FILENO)?;
        plan.duplicate(stderr, libc::STDERR_FILENO)?;
        Ok(plan)
    }

    /// A session of its own, with no signal ignored or blocked.
    fn start_afresh(&mut self) -> io::Result<()> {
        // `sigfillset` leaves out the C library's own signals, which the child would then ignore.
        let [none, all] = [0, u8::MAX].map(|byte| {
            // SAFETY: a signal set is plain bits, so every pattern is valid.
            unsafe { std::mem::transmute::<[u8; size_of::<libc::sigset_t>()], libc::sigset_t>([byte; _]) }
        });
        let flags = libc::POSIX_SPAWN_SETSID as c_int | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
        let attributes = self.attributes.as_mut_ptr();
        // SAFETY: the attributes are initialised, and the sets are copied.
        unsafe {
            check(libc::posix_spawnattr_setsigmask(attributes, &none))?;
            check(libc::posix_spawnattr_setsigdefault(attributes, &all))?;
            check(libc::posix_spawnattr_setflags(attributes, flags as _))
        }
    }

    fn open_stdin(&mut self, path: &CStr, flags: c_int) -> io::Result<()> {
        // SAFETY: the actions are initialised, and the path is copied.
        check(unsafe {
            libc::posix_spawn_file_actions_addopen(
                self.actions.as_mut_ptr(),
                libc::STDIN_FILENO,
                path.as_ptr(),
                flags,
                0,
            )
        })
    }

    fn duplicate(&mut self, from: c_int, to: c_int) -> io::Result<()> {
        // SAFETY: the actions are initialised.
        check(unsafe { libc::posix_spawn_file_actions_adddup2(self.actions.as_mut_ptr(), from, to) })
    }

    fn run<'a>(&self, program: &CStr, args: impl Iterator<Item = &'a CStr>, env: &[CString]) -> io::Result<Pid> {
        let (args, env) = (pointers(args), pointers(env.iter().map(CString::as_c_str)));
        let (actions, attributes, mut pid) = (self.actions.as_ptr(), self.attributes.as_ptr(), 0);
        // SAFETY: both lists end in null, and every string outlives the call.
        check(unsafe {
            libc::posix_spawn(&mut pid, program.as_ptr(), actions, attributes, args.as_ptr(), env.as_ptr())
        })?;
        Pid::from_raw(pid).ok_or_else(|| io::Error::other("the child has no pid"))
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: `new` initialised both before anything could fail.
        unsafe {
            libc::posix_spawn_file_actions_destroy(self.actions.as_mut_ptr());
            libc::posix_spawnattr_destroy(self.attributes.as_mut_ptr());
        }
    }
}

fn pointers<'a>(strings: impl Iterator<Item = &'a CStr>) -> Vec<*mut c_char> {
    strings.map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
}

fn check(errno: c_int) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}
