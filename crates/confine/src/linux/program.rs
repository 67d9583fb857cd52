//! Explains why the executable of local sandboxes does not run on this machine.

use std::path::Path;
use std::process::{Command, Stdio};

use rustix::io::Errno;

use crate::Error;

/// How it ends when it is given no role.
const USAGE: i32 = 2;
const REINSTALL: &str = "In a clone, run `npm run build`. Elsewhere, install again on this machine.";
const PERMIT: &str = "Make the file executable, and keep it off a file system that is mounted noexec.";
const UPGRADE: &str = "Use a newer glibc, or build abx-native on this machine.";

/// `None` if it does run, or if the trouble is not its own.
pub fn fault(executable: &Path) -> Option<Error> {
    let (problem, remedy) = match Command::new(executable).env_clear().stdin(Stdio::null()).output() {
        Ok(output) if output.status.code() == Some(USAGE) => return None,
        Ok(output) => match String::from_utf8_lossy(&output.stderr).trim().replace('\n', " ") {
            said if said.is_empty() => (format!("it ended with {}", output.status), REINSTALL),
            said if said.contains("GLIBC_") => (said, UPGRADE),
            said => (said, REINSTALL),
        },
        Err(error) => match Errno::from_io_error(&error)? {
            // What is missing then is the dynamic linker that it names.
            Errno::NOENT if executable.exists() => ("it was built for another C library".into(), REINSTALL),
            Errno::NOENT => ("the file is missing".into(), REINSTALL),
            Errno::NOEXEC => ("it was built for another CPU, or is damaged".into(), REINSTALL),
            Errno::ACCESS => (error.to_string(), PERMIT),
            _ => return None,
        },
    };
    let cause = format!("cannot load {} on {}: {problem}", executable.display(), platform());
    Some(Error::Unavailable { cause, remedy: remedy.into() })
}

/// As the package's name has it.
fn platform() -> String {
    let cpu = std::env::consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
    format!("linux-{cpu}-{}", if cfg!(target_env = "musl") { "musl" } else { "gnu" })
}
