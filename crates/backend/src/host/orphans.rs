//! Ends the host's commands when this process dies, however it dies.
//!
//! Each command has a session of its own, which neither Ctrl-C nor our death would reach. So one idle shell waits
//! for our end of a pipe to close, and then kills the sessions that a file lists.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    os::unix::{fs::FileExt, process::CommandExt},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use abx_client::lock;
use rustix::process::Pid;

/// A session's first group has its number. Its other groups, as `timeout` makes, are found in `/proc`.
const SCRIPT: &str = r#"read -r _; read -r groups <&1; kill -s KILL -- $groups
[ -z "$groups" ] || for file in /proc/[0-9]*/stat; do
  read -r stat <"$file" && set -- ${stat##*) } && case " $groups " in *" -$4 "*) kill -s KILL -- "-$3"; esac
done"#;

static RUNNING: Mutex<Running> = Mutex::new(Running { groups: BTreeSet::new(), watcher: None });

struct Running {
    groups: BTreeSet<i32>,
    watcher: Option<Watcher>,
}

impl Running {
    /// Commands still run where there is no temporary folder to keep the list in.
    fn start_watcher(&mut self) {
        self.watcher = self.watcher.take().or_else(|| Watcher::start().ok());
    }
}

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

/// Watches the session whose leader `start` gives, until [`forget`].
pub fn watch(start: impl FnOnce() -> io::Result<Pid>) -> io::Result<Pid> {
    // Before the command, so that it never runs unwatched for longer than one write.
    lock(&RUNNING).start_watcher();
    let leader = start()?;
    change(|groups| _ = groups.insert(leader.as_raw_pid()));
    Ok(leader)
}

pub fn forget(leader: Pid) {
    change(|groups| _ = groups.remove(&leader.as_raw_pid()));
}

fn change(edit: impl FnOnce(&mut BTreeSet<i32>)) {
    let Running { groups, watcher } = &mut *lock(&RUNNING);
    edit(groups);
    if let Some(watcher) = watcher {
        let line: String = groups.iter().map(|group| format!("-{group} ")).chain(["\n".into()]).collect();
        let _ = watcher.list.write_all_at(line.as_bytes(), 0);
    }
}
