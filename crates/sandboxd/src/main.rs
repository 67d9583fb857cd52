//! Each local sandbox's supervisor and daemon. It is apart from the command so that a sandbox maps little code.

#[cfg(target_os = "linux")]
mod linux;

use std::process::ExitCode;

// Each launch runs this program twice, and loading `libgcc_s` is a seventh of the time that it takes to start.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
unsafe extern "C" {}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    // SAFETY: nothing has run yet, so there is one thread and nothing is open.
    if let Some(code) = unsafe { linux::dispatch() } {
        return code;
    }
    eprintln!("abx-native starts this program for its local sandboxes. The command is abx-native.");
    ExitCode::from(2)
}
