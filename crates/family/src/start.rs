//! Starts a command in a session of its own with `posix_spawn`, which copies none of this process's memory.
//!
//! `std::process::Command` would fork as soon as it is asked for a new session.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    io,
    mem::MaybeUninit,
    os::fd::{AsRawFd, OwnedFd},
};

use rustix::process::Pid;

#[cfg(not(target_os = "macos"))]
const APART: c_int = libc::POSIX_SPAWN_SETSID as c_int;
/// `POSIX_SPAWN_SETSID` of `<sys/spawn.h>`, which the `libc` crate lacks. Here a new pipe is inheritable for a moment,
/// so the child also keeps only the descriptors that it is given.
#[cfg(target_os = "macos")]
const APART: c_int = 0x0400 | libc::POSIX_SPAWN_CLOEXEC_DEFAULT;

pub enum ChildEnds {
    Pipes {
        stdin: Option<OwnedFd>,
        stdout: OwnedFd,
        stderr: OwnedFd,
    },
    /// The path: opening it is what makes it the child's controlling terminal.
    Terminal(CString),
}

pub fn c_strings(texts: impl Iterator<Item = String>) -> io::Result<Vec<CString>> {
    texts
        .map(CString::new)
        .collect::<Result<_, _>>()
        .map_err(|_| io::Error::other("an argument or a variable holds a NUL byte"))
}

/// What the child does before it runs the program. Boxed, since C may not expect these to move.
pub struct Plan {
    actions: Box<MaybeUninit<libc::posix_spawn_file_actions_t>>,
    attributes: Box<MaybeUninit<libc::posix_spawnattr_t>>,
}

impl Plan {
    pub fn new(cwd: &OwnedFd, ends: &ChildEnds) -> io::Result<Self> {
        let mut plan = Self { actions: Box::new_uninit(), attributes: Box::new_uninit() };
        // SAFETY: both point to storage of the right type. These calls only fill it in.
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
            let bytes = [byte; size_of::<libc::sigset_t>()];
            // SAFETY: a signal set is plain bits, so every pattern is valid.
            unsafe { bytes.as_ptr().cast::<libc::sigset_t>().read_unaligned() }
        });
        let flags = APART | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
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

    pub fn run<'a>(&self, program: &CStr, args: impl Iterator<Item = &'a CStr>, env: &[CString]) -> io::Result<Pid> {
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
