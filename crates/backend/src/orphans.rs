//! Ends the host's commands when this process dies, however it dies.
//!
//! Each command has a process group of its own, which neither Ctrl-C nor our death would reach. So one idle shell waits
//! for our end of a pipe to close, and then kills the groups that a file lists.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    os::unix::{fs::FileExt, process::CommandExt},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use abx_client::lock;

const SCRIPT: &str = "read -r _; read -r groups <&1; kill -s KILL -- $groups";

static RUNNING: Mutex<(BTreeSet<u32>, Option<Watcher>)> = Mutex::new((BTreeSet::new(), None));

struct Watcher {
    list: File,
    _shell: Child,
}

impl Watcher {
    fn start() -> io::Result<Self> {
        let list = tempfile::tempfile()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).env_clear().current_dir("/").process_group(0);
        let _shell = shell.stdin(Stdio::piped()).stdout(list.try_clone()?).stderr(Stdio::null()).spawn()?;
        Ok(Self { list, _shell })
    }
}

/// Starts `command` as the leader of a new group, which is watched until [`forget`].
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // Before the command, so that it never runs unwatched for longer than one write.
    change(|_| {});
    let child = command.process_group(0).spawn()?;
    change(|groups| _ = groups.insert(child.id()));
    Ok(child)
}

pub fn forget(leader: u32) {
    change(|groups| _ = groups.remove(&leader));
}

/// Commands still run where there is no temporary folder to keep the list in.
fn change(edit: impl FnOnce(&mut BTreeSet<u32>)) {
    let (groups, watcher) = &mut *lock(&RUNNING);
    edit(groups);
    *watcher = watcher.take().or_else(|| Watcher::start().ok());
    if let Some(watcher) = watcher {
        let line: String = groups.iter().map(|group| format!("-{group} ")).chain(["\n".into()]).collect();
        let _ = watcher.list.write_all_at(line.as_bytes(), 0);
    }
}
