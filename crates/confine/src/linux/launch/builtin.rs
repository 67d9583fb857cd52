//! The launcher that needs nothing installed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use rustix::fs::{Mode, OFlags, open, symlinkat};
use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_change, unmount};
use rustix::process::{Signal, chdir, fchdir, pivot_root, set_parent_process_death_signal};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

use super::trees::{self, Trees};
use super::{Child, Identity, Launch, Stdio, fork_exec, identity, mount_points};
use crate::linux::context::{Context, if_present};
use crate::linux::sys;
use crate::linux::view::{DEVICES, Entry, HOSTNAME, USER_ID, View};

/// Where the new root is put together. Any folder serves, since every source is open by then.
const STAGE: &str = "/tmp";
const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;
const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// # Safety
/// The process must have one thread.
pub unsafe fn spawn(launch: &Launch, trees: Option<Trees>, stdio: Stdio) -> io::Result<Child> {
    use libc::{CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUSER, CLONE_NEWUTS};
    let network = if launch.view.host_network { 0 } else { CLONE_NEWNET };
    let namespaces =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP | network;
    let (mut mapped, announce) = io::pipe()?;
    let mut announce = Some(announce);
    let prepare = || {
        announce.take();
        mapped.read_exact(&mut [0]).step("wait for the user to be mapped")?;
        confine(launch, trees)?;
        let mut command = Command::new(launch.argv[0]);
        command.args(&launch.argv[1..]);
        Ok(command)
    };
    // SAFETY: the caller vouches for the one thread.
    let child = unsafe { fork_exec(namespaces, stdio, prepare) }?;
    launch.identity.map_into(child.0)?;
    announce.expect("only the child takes it").write_all(&[1])?;
    Ok(child)
}

fn confine(launch: &Launch, trees: Option<Trees>) -> io::Result<()> {
    let view = launch.view;
    if let Identity::Borrowed(_) = launch.identity {
        identity::assume(USER_ID)?;
    }
    // After the change of ids, which would clear it.
    set_parent_process_death_signal(Some(Signal::KILL)).step("tie the sandbox to its supervisor")?;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).step("make mounts private")?;
    let trees = trees.map_or_else(|| trees::clone_all(view), Ok)?;

    mount("tmpfs", STAGE, "tmpfs", PLAIN, c"mode=755").step("mount the new root")?;
    let root = Root(File::open(STAGE)?);
    fchdir(&root.0)?;
    // While the host's /proc is in sight, or the kernel refuses a new one.
    root.add_proc().step("mount /proc")?;
    root.add_dev(view).step("mount /dev")?;
    root.add_entries(view, trees)?;
    sys::restrict_mount(&root.0, READ_ONLY, false, None).step("make the root read-only")?;

    // The old root ends up on top of the new one, and is then taken away.
    pivot_root(".", ".").step("change the root")?;
    unmount(".", UnmountFlags::DETACH).step("detach the host's root")?;
    chdir("/")?;

    rustix::system::sethostname(HOSTNAME.as_bytes()).step("set the host name")?;
    if !view.host_network {
        sys::raise_loopback().step("bring up loopback")?;
    }
    // The capabilities in use go at exec, since the uid is not 0. This stops a file from bringing any back.
    let capabilities = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    match capabilities.map(remove_capability_from_bounding_set).find_map(Result::err) {
        None | Some(rustix::io::Errno::INVAL) => Ok(()),
        Some(error) => Err(error).step("drop capabilities"),
    }
}

/// The new root, which is also the working folder while it is filled.
struct Root(File);

impl Root {
    fn point(&self, path: impl AsRef<Path>, folder: bool) -> io::Result<OwnedFd> {
        mount_points::reach(&self.0, path.as_ref(), folder, Some(Identity::Caller))
    }

    fn add_proc(&self) -> io::Result<()> {
        fs::create_dir("proc")?;
        mount("proc", "proc", "proc", PLAIN | MountFlags::NOEXEC, None)?;
        for path in ["proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus"] {
            if let Some(point) = if_present(open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()))? {
                trees::attach(trees::clone_with(point.as_fd(), READ_ONLY)?, point)?;
            }
        }
        Ok(())
    }

    fn add_dev(&self, view: &View) -> io::Result<()> {
        for name in DEVICES {
            let path = Path::new("/dev").join(name);
            let device = open(&path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            // A device in a read-only mount can still be written, but not have its mode or times changed.
            trees::attach(trees::clone_with(device.as_fd(), READ_ONLY)?, self.point(&path, false)?)?;
        }
        let descriptors = [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")];
        for (name, number) in descriptors {
            symlinkat(format!("/proc/self/fd{number}"), &self.0, format!("dev/{name}"))?;
        }
        fs::create_dir("dev/pts")?;
        mount("devpts", "dev/pts", "devpts", MountFlags::NOSUID | MountFlags::NOEXEC, c"ptmxmode=666,mode=620")?;
        symlinkat("pts/ptmx", &self.0, "dev/ptmx")?;
        fs::create_dir("dev/shm")?;
        let size =
            std::ffi::CString::new(view.shared_memory_bytes.map_or(String::new(), |bytes| format!("size={bytes}")))?;
        Ok(mount("tmpfs", "dev/shm", "tmpfs", PLAIN, size.as_c_str())?)
    }

    fn add_entries(&self, view: &View, trees: Trees) -> io::Result<()> {
        let mut trees = trees.into_iter();
        for (path, entry) in &view.entries {
            let mut add = || match entry {
                Entry::Bind(bind) => {
                    trees::attach(trees.next().expect("one tree for each bind"), self.point(path, bind.folder)?)
                }
                Entry::File(text) => fs::write(sys::path_of(&self.point(path, false)?), text),
                Entry::Symlink(target) => {
                    let (folder, name) = path.parent().zip(path.file_name()).expect("no entry is the root");
                    Ok(symlinkat(target, self.point(folder, true)?, name)?)
                }
                &Entry::Hidden { folder } => {
                    let cover = self.point(if folder { "/run/abx/empty.d" } else { "/run/abx/empty" }, folder)?;
                    let point = mount_points::reach(&self.0, path, folder, None)?;
                    trees::attach(trees::clone_with(cover.as_fd(), READ_ONLY)?, point)
                }
            };
            add().on("set up", path)?;
        }
        Ok(())
    }
}
