//! What a sandbox may see, as data. Nothing here changes the system: a launcher enforces it.

mod git;
pub mod mounts;
mod package;
mod system;
mod toolchains;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Env;
use super::state::Grants;
use crate::Network;

pub const USER: &str = "user";
/// The user's uid and gid, as seen inside.
pub const USER_ID: u32 = 1000;
pub const HOME: &str = "/home/user";
/// Where `npm install -g` writes. It must not start empty, so it is not in the home folder.
pub const NPM_PREFIX: &str = "/var/npm";
pub const HOSTNAME: &str = "sandbox";
/// Where our own executable is, read-only, so that the first process holds no writable path to the host's copy.
pub const PROGRAM: &str = "/run/abx/daemon";
/// The host's devices that appear in `/dev`.
pub const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

/// Every sandbox also has a fresh `/proc` and a small `/dev`. The root folder is read-only, and otherwise empty.
pub struct View {
    /// By path inside. The order puts a folder before what is in it.
    pub entries: BTreeMap<PathBuf, Entry>,
    /// What commands need in order to find their tools.
    pub env: Env,
    pub host_network: bool,
    /// The size of `/dev/shm`, if not the kernel's default.
    pub shared_memory_bytes: Option<u64>,
}

pub enum Entry {
    Bind(Bind),
    File(String),
    Symlink(PathBuf),
    /// An empty, read-only cover over something that a bind would show.
    Hidden {
        folder: bool,
    },
}

#[derive(Clone)]
pub struct Bind {
    /// On the host, with no link in it.
    pub source: PathBuf,
    pub folder: bool,
    pub writable: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Shown by default. A root caller's sandbox reads only what every user may.
    System,
    /// The sandbox's own folder.
    Own,
    /// The caller's grant. A root caller's sandbox acts there as its owner.
    Granted,
}

impl View {
    /// The system and the caller's toolchains, with nothing writable yet.
    pub fn new(host_env: &Env, executable: &Path, network: &Network, grants: &Grants) -> Self {
        let env = [("HOME", HOME), ("USER", USER), ("LOGNAME", USER), ("LANG", "C.UTF-8"), ("SHELL", system::shell())];
        let mut view = Self {
            entries: BTreeMap::new(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            host_network: *network == Network::Host,
            shared_memory_bytes: None,
        };
        system::add(&mut view, executable);
        // npm's own choice is beside `node`, which is read-only.
        view.env.insert("npm_config_prefix".into(), NPM_PREFIX.into());
        toolchains::add(&mut view, host_env, grants);
        view
    }

    /// Makes `source` the sandbox's own writable folder at `path`.
    pub fn add_own(&mut self, path: &str, source: PathBuf) {
        self.entries
            .insert(path.into(), Entry::Bind(Bind { source, folder: true, writable: true, origin: Origin::Own }));
    }

    pub fn binds(&self) -> impl Iterator<Item = (&Path, &Bind)> {
        self.entries.iter().filter_map(|(path, entry)| match entry {
            Entry::Bind(bind) => Some((path.as_path(), bind)),
            _ => None,
        })
    }

    /// The nearest entry that `path` lies under.
    pub fn enclosing(&self, path: &Path) -> Option<(&PathBuf, &Entry)> {
        path.ancestors().skip(1).find_map(|ancestor| self.entries.get_key_value(ancestor))
    }

    /// Whether the host's `path` can be seen at the same path.
    fn shows(&self, path: &Path) -> bool {
        path.ancestors()
            .any(|at| matches!(self.entries.get(at), Some(Entry::Bind(bind)) if bind.origin == Origin::System))
    }

    /// Shows the host's `path`, read-only and at the same path, if it exists.
    fn show(&mut self, path: &Path) {
        if self.shows(path) {
            return;
        }
        let Ok(metadata) = fs::metadata(path) else { return };
        let Ok(source) = path.canonicalize() else { return };
        self.entries.retain(|inner, entry| !inner.starts_with(path) || matches!(entry, Entry::Hidden { .. }));
        // Some links mean something: the time zone is named by where /etc/localtime leads.
        let entry = if path.starts_with("/etc") && self.shows(&source) {
            Entry::Symlink(source)
        } else {
            Entry::Bind(Bind { source, folder: metadata.is_dir(), writable: false, origin: Origin::System })
        };
        self.entries.insert(path.into(), entry);
    }

    /// Covers the host's `path` wherever a bind shows it.
    fn hide(&mut self, path: &Path) {
        let Ok(metadata) = fs::metadata(path) else { return };
        let Ok(path) = path.canonicalize() else { return };
        for (inside, _) in self.appearances(&path) {
            self.entries.insert(inside, Entry::Hidden { folder: metadata.is_dir() });
        }
    }

    /// Where the host's `path` is seen by way of a folder above it, with that folder's bind.
    fn appearances(&self, path: &Path) -> Vec<(PathBuf, Bind)> {
        let through = |(at, bind): (&Path, &Bind)| {
            let inside = at.join(path.strip_prefix(&bind.source).ok()?);
            let uncovered = !self.entries.contains_key(&inside) && self.enclosing(&inside)?.0 == at;
            uncovered.then(|| (inside, bind.clone()))
        };
        self.binds().filter_map(through).collect()
    }
}
