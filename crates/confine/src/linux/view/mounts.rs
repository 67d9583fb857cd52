//! The caller's mounts, and what stays protected within them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::{Bind, Entry, HOME, Origin, PROGRAM, View};
use crate::{Error, Mount};

/// A mount may be neither at nor above these.
const NEEDED: [&str; 6] = [PROGRAM, "/usr", "/etc", "/bin", "/lib", "/lib64"];

impl View {
    /// Adds `mounts`, which [`resolve`] gave. The `private` folders of the host stay hidden, whichever bind holds them.
    pub fn grant(&mut self, mounts: &[Mount], private: &[&Path]) -> Result<(), Error> {
        let mut granted = Vec::new();
        for mount in mounts {
            let path = checked_path(&mount.path)?;
            if granted.iter().any(|(other, _, _)| *other == path) {
                return Err(invalid(&path, "is the path of two mounts"));
            }
            self.entries.retain(|inner, _| !inner.starts_with(&path));
            granted.push((path, checked_bind(mount, private)?, mount));
        }
        for (path, bind, mount) in &granted {
            if bind.writable && !mount.writable_git {
                self.protect_git(path, bind)?;
            }
        }
        let any_read_only = granted.iter().any(|(_, bind, _)| bind.folder && !bind.writable);
        self.entries.extend(granted.into_iter().map(|(path, bind, _)| (path, Entry::Bind(bind))));
        for folder in private {
            self.protect(folder);
        }
        if any_read_only {
            self.hide_sockets();
        }
        Ok(())
    }

    /// All of `.git`, since the host's git obeys many files there: `config` and `hooks`, but `commondir` too.
    fn protect_git(&mut self, path: &Path, mount: &Bind) -> Result<(), Error> {
        let source = mount.source.join(".git");
        let Ok(metadata) = fs::symlink_metadata(&source) else { return Ok(()) };
        if metadata.is_symlink() {
            return Err(invalid(
                &source,
                "is a symbolic link, which cannot be kept read-only; set writable_git to accept that",
            ));
        }
        let bind = Bind { source, folder: metadata.is_dir(), writable: false, origin: Origin::Granted };
        self.entries.insert(path.join(".git"), Entry::Bind(bind));
        Ok(())
    }

    /// Hides `folder`. Those above it become mount points, which cannot be renamed to put another in its place.
    fn protect(&mut self, folder: &Path) {
        let above: Vec<_> = folder.ancestors().skip(1).collect();
        for source in above.into_iter().rev() {
            for (inside, bind) in self.appearances(source).into_iter().filter(|(_, bind)| bind.writable) {
                self.entries.insert(inside, Entry::Bind(Bind { source: source.into(), ..bind }));
            }
        }
        self.hide(folder);
    }

    /// A read-only mount does not stop `connect`. This covers the sockets bound now; Landlock, where it can, the rest.
    fn hide_sockets(&mut self) {
        let table = fs::read("/proc/net/unix").unwrap_or_default();
        for line in String::from_utf8_lossy(&table).lines() {
            let Some(socket) = line.find(" /").and_then(|start| fs::canonicalize(&line[start + 1..]).ok()) else {
                continue;
            };
            for (inside, _) in self.appearances(&socket).into_iter().filter(|(_, bind)| !bind.writable) {
                self.entries.insert(inside, Entry::Hidden { folder: false });
            }
        }
    }
}

fn checked_path(path: &Path) -> Result<PathBuf, Error> {
    let plain = |part| matches!(part, Component::RootDir | Component::Normal(_));
    if !path.is_absolute() || !path.components().all(plain) || path.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(invalid(path, "must be an absolute path with no `..`"));
    }
    let covers_needed = NEEDED.iter().any(|needed| Path::new(needed).starts_with(path));
    if covers_needed || Path::new(HOME).parent() == Some(path) || path.starts_with("/proc") || path.starts_with("/dev")
    {
        return Err(invalid(path, "is needed by the sandbox itself; choose another path"));
    }
    Ok(path.components().collect())
}

/// Replaces each host path with the real one. A link in one of the writable mounts may be an earlier sandbox's work.
pub fn resolve(mounts: &[Mount]) -> Result<Vec<Mount>, Error> {
    let resolve = |mount: &Mount| Ok(Mount { host: real(&mount.host)?, ..mount.clone() });
    let resolved = mounts.iter().map(resolve).collect::<Result<Vec<_>, Error>>()?;
    let writable = |folder: PathBuf| resolved.iter().any(|mount| mount.writable && folder.starts_with(&mount.host));
    let planted = |link: &&Path| link.is_symlink() && link.parent().and_then(|it| real(it).ok()).is_some_and(writable);
    match mounts.iter().flat_map(|mount| mount.host.ancestors()).find(planted) {
        Some(link) => Err(invalid(link, "is a symbolic link within a writable mount; give the real path")),
        None => Ok(resolved),
    }
}

fn real(host: &Path) -> Result<PathBuf, Error> {
    host.canonicalize().map_err(|error| invalid(host, &format!("cannot be opened: {error}")))
}

fn checked_bind(mount: &Mount, private: &[&Path]) -> Result<Bind, Error> {
    let source = real(&mount.host)?;
    // A paused sandbox starts again from its record, and may have changed the way to a mount since.
    if source != mount.host {
        return Err(invalid(&mount.host, "now leads through a symbolic link"));
    }
    if private.iter().any(|folder| source.starts_with(folder)) {
        return Err(invalid(&mount.host, "is inside the state folder"));
    }
    Ok(Bind { folder: source.is_dir(), source, writable: mount.writable, origin: Origin::Granted })
}

fn invalid(path: &Path, problem: &str) -> Error {
    Error::Invalid(format!("mounts: {} {problem}", path.display()))
}
