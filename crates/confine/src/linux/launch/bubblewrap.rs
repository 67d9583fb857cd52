//! The launcher for systems that allow user namespaces only to bubblewrap.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};

use super::trees::{self, Trees};
use super::{Child, Identity, Launch, Stdio, fork_exec, identity, mount_points};
use crate::linux::context::Context;
use crate::linux::sys;
use crate::linux::view::{Entry, HOSTNAME, Origin, USER_ID, View};

/// Where root's mounts wait for bubblewrap, in a mount namespace of their own.
const STAGE: &str = "/tmp";

/// # Safety
/// The process must have one thread.
pub unsafe fn spawn(launch: &Launch, trees: Option<Trees>, stdio: Stdio) -> io::Result<Child> {
    let path = launch.bubblewrap.map(PathBuf::from).or_else(|| find(launch));
    let path = path.ok_or_else(|| io::Error::other("bwrap is not on PATH"))?;
    let program = File::open(&path).on("open", &path)?;
    let namespaces = if trees.is_some() { libc::CLONE_NEWNS } else { 0 };
    let prepare = || {
        let sources = match trees {
            Some(trees) => stage(launch.view, trees)?,
            None => launch.view.binds().map(|(_, bind)| bind.source.clone()).collect(),
        };
        if let Identity::Borrowed(id) = launch.identity {
            identity::assume(id)?;
        }
        // By descriptor, since the stage or the change of ids may have put its path out of reach.
        let mut command = Command::new(sys::path_of(&program));
        std::os::unix::process::CommandExt::arg0(&mut command, "bwrap");
        command.args(arguments(launch.view, sources)?).arg("--").args(launch.argv);
        Ok(command)
    };
    // SAFETY: the caller vouches for the one thread.
    unsafe { fork_exec(namespaces, stdio, prepare) }
}

/// The system's copy comes first, and one that a sandbox could have planted is never run.
fn find(launch: &Launch) -> Option<PathBuf> {
    let path = launch.host_env.get("PATH").into_iter().flat_map(std::env::split_paths);
    let planted = |program: &PathBuf| {
        launch.view.binds().any(|(_, bind)| bind.origin == Origin::Granted && program.starts_with(&bind.source))
    };
    let folders = path.filter(|folder| folder.is_absolute() && !folder.ends_with("node_modules/.bin"));
    let on_path = folders.filter_map(|folder| folder.join("bwrap").canonicalize().ok()).find(|it| !planted(it));
    Some(PathBuf::from("/usr/bin/bwrap")).filter(|system| system.exists()).or(on_path)
}

/// Puts each tree where an unprivileged bubblewrap can reach it.
fn stage(view: &View, trees: Trees) -> io::Result<Vec<PathBuf>> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).step("make mounts private")?;
    mount("tmpfs", STAGE, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755").step("mount the stage")?;
    let stage = File::open(STAGE)?;
    let place = |(index, ((_, bind), tree)): (usize, ((_, &crate::linux::view::Bind), _))| {
        let name = PathBuf::from(index.to_string());
        trees::attach(tree, mount_points::reach(&stage, &name, bind.folder, Some(Identity::Caller))?)?;
        Ok(Path::new(STAGE).join(name))
    };
    view.binds().zip(trees).enumerate().map(place).collect()
}

/// `sources` has the path of each of the view's binds.
fn arguments(view: &View, sources: Vec<PathBuf>) -> io::Result<Vec<OsString>> {
    let mut line = Vec::<OsString>::new();
    let mut add = |words: &[&dyn AsRef<OsStr>]| line.extend(words.iter().map(|word| word.as_ref().to_owned()));
    let id = USER_ID.to_string();
    add(&[&"--unshare-user", &"--unshare-pid", &"--unshare-ipc", &"--unshare-uts", &"--unshare-cgroup-try"]);
    if !view.host_network {
        add(&[&"--unshare-net"]);
    }
    add(&[&"--uid", &id, &"--gid", &id, &"--hostname", &HOSTNAME, &"--cap-drop", &"ALL"]);
    add(&[&"--as-pid-1", &"--die-with-parent", &"--chdir", &"/", &"--proc", &"/proc", &"--dev", &"/dev"]);
    // What /proc/sys shows depends on the reader's namespaces, so the host's copy serves as a read-only cover.
    add(&[&"--ro-bind", &"/proc/sys", &"/proc/sys"]);
    if let Some(bytes) = view.shared_memory_bytes {
        add(&[&"--size", &bytes.to_string()]);
    }
    add(&[&"--tmpfs", &"/dev/shm", &"--remount-ro", &"/dev"]);
    let mut sources = sources.into_iter();
    for (path, entry) in &view.entries {
        match entry {
            Entry::Bind(bind) => {
                let source = sources.next().expect("one source for each bind");
                add(&[if bind.writable { &"--bind" } else { &"--ro-bind" }, &source, path]);
            }
            Entry::File(text) => add(&[&"--perms", &"0644", &"--file", &inheritable(text)?, path]),
            Entry::Symlink(target) => add(&[&"--symlink", target, path]),
            Entry::Hidden { folder: true } => add(&[&"--tmpfs", path, &"--remount-ro", path]),
            Entry::Hidden { folder: false } => add(&[&"--ro-bind-data", &inheritable("")?, path]),
        }
    }
    add(&[&"--remount-ro", &"/"]);
    Ok(line)
}

/// The number of a descriptor that holds `text`, for bubblewrap to read and close.
fn inheritable(text: &str) -> io::Result<String> {
    let mut file = File::from(memfd_create("file", MemfdFlags::empty())?);
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into_raw_fd().to_string())
}
