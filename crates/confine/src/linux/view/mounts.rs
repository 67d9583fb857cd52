//! The caller's mounts, and what stays protected within them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::git::Repository;
use super::package::Package;
use super::{Bind, Entry, HOME, Origin, PROGRAM, View};
use crate::linux::state::Grants;
use crate::{Error, Mount};

/// A mount may be neither at nor above these.
const NEEDED: [&str; 6] = [PROGRAM, "/usr", "/etc", "/bin", "/lib", "/lib64"];

impl View {
    /// Adds `mounts`, which [`resolve`] gave. The `private` folders of the host stay hidden, whichever bind holds them.
    /// Files that stand in for the host's are written to `covers`.
    pub fn grant(&mut self, mounts: &[Mount], private: &[&Path], covers: &Path) -> Result<(), Error> {
        let mut granted = Vec::new();
        for mount in mounts {
            let path = checked_path(&mount.path)?;
            if granted.iter().any(|(other, _, _)| *other == path) {
                return Err(invalid(&path, "is the path of two mounts"));
            }
            self.entries.retain(|inner, _| !inner.starts_with(&path));
            granted.push((path, checked_bind(mount, private)?, mount));
        }
        self.entries.extend(granted.iter().map(|(path, bind, _)| (path.clone(), Entry::Bind(bind.clone()))));
        let mut guarded = BTreeSet::from_iter(self.own_package()?);
        for (path, bind, mount) in &granted {
            let repository = Repository::of(&bind.source)
                .filter(|it| checked_path(&it.common).is_ok() && !private.iter().any(|at| it.common.starts_with(at)));
            if let Some(repository) = &repository {
                self.show_repository(repository, path, bind.writable && mount.writable_git, covers)?;
            }
            if !bind.writable {
                guarded.insert(bind.source.clone());
            } else if !mount.writable_git {
                guarded.extend(git_of(bind)?.into_iter().chain(repository.map(|it| it.common)));
            }
        }
        // In order, so that a folder is read-only before one within it would pin it as writable.
        for source in &guarded {
            self.keep_read_only(source);
        }
        for (path, _, _) in &granted {
            self.pin_mount_point(path);
        }
        for folder in private {
            self.protect(folder);
        }
        if granted.iter().any(|(_, bind, _)| bind.folder && !bind.writable) {
            self.hide_sockets();
        }
        Ok(())
    }

    /// The folders of this package. Each is guarded only where it lies below a mount, so a mount of the package's own
    /// checkout stays writable but for `dist`, and a writable mount of `dist` or of a file there is refused.
    fn own_package(&self) -> Result<Vec<PathBuf>, Error> {
        let Some(Entry::Bind(program)) = self.entries.get(Path::new(PROGRAM)) else { return Ok(Vec::new()) };
        let Package { code, roots } = Package::of(&program.source);
        let is_code = |bind: &Bind| {
            let folder = if bind.folder { Some(&*bind.source) } else { bind.source.parent() };
            code.iter().any(|code| folder == Some(code))
        };
        match self.binds().find(|(_, bind)| bind.writable && is_code(bind)) {
            Some((_, bind)) => Err(invalid(&bind.source, "runs outside the sandbox, and cannot be writable")),
            None => Ok([code, roots].concat()),
        }
    }

    /// Makes the host's `source` read-only wherever a writable bind shows it.
    fn keep_read_only(&mut self, source: &Path) {
        self.pin_above(source);
        for (inside, bind) in self.appearances(source).into_iter().filter(|(_, bind)| bind.writable) {
            let bind = Bind { source: source.into(), folder: source.is_dir(), writable: false, ..bind };
            self.entries.insert(inside, Entry::Bind(bind));
        }
    }

    /// Keeps a mount that lies within a writable one from being moved aside with its parent.
    fn pin_mount_point(&mut self, path: &Path) {
        let Some((at, Entry::Bind(outer))) = self.enclosing(path) else { return };
        let point = outer.source.join(path.strip_prefix(at).expect("it encloses the path"));
        // One that is missing, or behind a link, is refused at launch.
        if outer.origin == Origin::Granted && point.canonicalize().is_ok_and(|real| real == point) {
            self.pin_above(&point);
        }
    }

    /// Hides `folder`, and keeps it in place.
    fn protect(&mut self, folder: &Path) {
        self.pin_above(folder);
        self.hide(folder);
    }

    /// The folders above the host's `path` become mount points, which cannot be renamed to put another in its place.
    fn pin_above(&mut self, path: &Path) {
        let above: Vec<_> = path.ancestors().skip(1).collect();
        for source in above.into_iter().rev() {
            for (inside, bind) in self.appearances(source).into_iter().filter(|(_, bind)| bind.writable) {
                self.entries.insert(inside, Entry::Bind(Bind { source: source.into(), ..bind }));
            }
        }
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

/// All of `.git` is guarded, since the host's git obeys many files there: `config` and `hooks`, but `commondir` too.
fn git_of(mount: &Bind) -> Result<Option<PathBuf>, Error> {
    let git = mount.source.join(".git");
    if git.is_symlink() {
        return Err(invalid(
            &git,
            "is a symbolic link, which cannot be kept read-only; set writable_git to accept that",
        ));
    }
    Ok(git.exists().then_some(git))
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

/// Replaces each host path with the real one. A link in a writable mount, past or present, may be a sandbox's work.
pub fn resolve(mounts: &[Mount], grants: &Grants) -> Result<Vec<Mount>, Error> {
    let resolve = |mount: &Mount| Ok(Mount { host: real(&mount.host)?, ..mount.clone() });
    let resolved = mounts.iter().map(resolve).collect::<Result<Vec<_>, Error>>()?;
    let writable: Vec<_> = resolved.iter().filter(|mount| mount.writable).map(|mount| &*mount.host).collect();
    for (mount, real) in mounts.iter().zip(&resolved) {
        if let Some(link) = grants.planted_link(&mount.host, &writable) {
            let problem = format!(
                "is a symbolic link within a writable mount, this sandbox's or an earlier one's, so a sandbox may have \
                 made it; if you mean {}, give that path",
                real.host.display()
            );
            return Err(invalid(&link, &problem));
        }
    }
    Ok(resolved)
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
