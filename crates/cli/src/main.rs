//! The one executable: the command, and each local sandbox's supervisor and daemon.

#[cfg(target_os = "linux")]
mod internal;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    // SAFETY: nothing has run yet, so there is one thread and nothing is open.
    if let Some(code) = unsafe { internal::dispatch() } {
        return code;
    }
    eprintln!("usage: abx-native is started by the abx-native package, and takes no commands of its own");
    ExitCode::from(2)
}
