//! Finds a command's program, and starts it with its variables.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString},
    io,
    os::fd::OwnedFd,
};

use abx_family::{ChildEnds, Plan, c_strings};
use abx_wire::process::Config;
use rustix::{
    fs::{Access, AtFlags, FileType},
    process::Pid,
};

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
