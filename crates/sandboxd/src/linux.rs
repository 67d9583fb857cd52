//! Joins the confinement to the daemon, which know nothing of each other.

use std::io;
use std::process::ExitCode;

use abx_confine::{Confined, ENTER_COMMAND, Notices, SUPERVISE_COMMAND};

/// Takes the role that the first argument names, if it names one.
///
/// # Safety
/// Call it first in `main`, while the process has one thread and has opened nothing.
pub unsafe fn dispatch() -> Option<ExitCode> {
    let result = match std::env::args_os().nth(1)?.to_str()? {
        // SAFETY: the caller's promise is the one that this asks for.
        SUPERVISE_COMMAND => unsafe { abx_confine::supervise() },
        // SAFETY: as above.
        ENTER_COMMAND => unsafe { abx_confine::enter() }.and_then(serve),
        _ => return None,
    };
    Some(result.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn serve(confined: Confined) -> io::Result<()> {
    let Confined { listener, user, home, env, ends_background_jobs, notices, memory_mib, openat2_key } = confined;
    abx_daemon::set_supervisor(Supervisor { notices, memory_mib, openat2_key });
    abx_daemon::serve(listener, abx_daemon::Settings { user, home, env, ends_background_jobs })
}

struct Supervisor {
    notices: Notices,
    memory_mib: Option<u64>,
    openat2_key: u64,
}

impl abx_daemon::Supervisor for Supervisor {
    fn paused(&self) -> bool {
        self.notices.paused()
    }

    fn take_out_of_memory(&self, pid: u32) -> bool {
        self.notices.take_out_of_memory(pid)
    }

    fn memory_mib(&self) -> Option<u64> {
        self.memory_mib
    }

    fn begin_change(&self) {
        self.notices.begin_change();
    }

    fn end_change(&self) {
        self.notices.end_change();
    }

    fn openat2_key(&self) -> u64 {
        self.openat2_key
    }
}
