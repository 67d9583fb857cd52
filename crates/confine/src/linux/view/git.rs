//! The repository of a worktree or a submodule, whose `.git` is only a file that names it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{Bind, Entry, Origin, View};
use crate::linux::context::Context;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The parts of a repository's config that git needs. Others, such as `http` and `credential`, hold passwords.
const SHOWN_SECTIONS: [&str; 6] = ["core", "extensions", "user", "branch", "remote", "submodule"];

pub struct Repository {
    /// Has the objects and the config.
    pub common: PathBuf,
    /// Has this checkout's `HEAD` and index. For a submodule it is `common`.
    own: PathBuf,
}

impl Repository {
    /// A sandbox may have written `.git`, so it is believed only if a repository elsewhere names `checkout` in turn.
    pub fn of(checkout: &Path) -> Option<Self> {
        let follow = |from: &Path, to: &str| from.join(to.trim_end_matches(['\r', '\n'])).canonicalize().ok();
        let file = checkout.join(".git");
        let own = follow(checkout, text(&file)?.strip_prefix("gitdir: ")?).filter(|own| !own.starts_with(checkout))?;
        let common = match text(&own.join("gitdir")) {
            // By its place, and not by `commondir`, which could name any folder.
            Some(back) if follow(&own, &back)? == file => {
                own.parent().filter(|it| it.ends_with("worktrees"))?.parent()?
            }
            Some(_) => return None,
            None => {
                let back = text(&own.join("config"))?.lines().find_map(|line| follow(&own, worktree_in(line)?))?;
                (back == checkout).then_some(&*own)?
            }
        };
        let common = common.to_owned();
        (common.join("HEAD").is_file() && common.join("objects").is_dir()).then_some(Self { common, own })
    }
}

impl View {
    /// Shows `repository` at its host path, for the checkout that is mounted at `checkout`.
    pub(super) fn show_repository(
        &mut self,
        repository: &Repository,
        checkout: &Path,
        writable: bool,
        covers: &Path,
    ) -> io::Result<()> {
        let Repository { common, own } = repository;
        let bind = |source: &Path, writable| {
            Entry::Bind(Bind { source: source.into(), folder: true, writable, origin: Origin::Granted })
        };
        let nearest = common.ancestors().find_map(|at| self.entries.get(at));
        if nearest.is_none_or(|entry| matches!(entry, Entry::Bind(outer) if outer.origin == Origin::Own)) {
            self.entries.insert(common.clone(), bind(common, writable));
            if let Some(config) = text(&common.join("config")) {
                self.cover(common.join("config"), &shown_config(&config), covers)?;
            }
            if own != common {
                // The other checkouts are out of sight, and git would prune what it keeps for them.
                let worktrees = common.join("worktrees");
                self.entries.insert(worktrees.clone(), bind(&worktrees, false));
                self.entries.insert(own.clone(), bind(own, writable));
                self.hide_other_checkouts(common, checkout);
            }
        } else if !self.binds().any(|(at, shown)| at == shown.source && common.starts_with(at)) {
            // Something else is mounted there.
            return Ok(());
        }
        // The two name each other by paths that the mount has changed.
        if own != common && writable {
            self.cover(own.join("gitdir"), &format!("{}/.git\n", checkout.display()), covers)?;
        }
        self.cover(checkout.join(".git"), &format!("gitdir: {}\n", own.display()), covers)
    }

    /// The main checkout's submodules, and the worktrees that a bare repository often holds.
    fn hide_other_checkouts(&mut self, common: &Path, checkout: &Path) {
        let entries = fs::read_dir(common).into_iter().flatten().flatten();
        for folder in entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()) {
            if (folder.ends_with("modules") || folder.join(".git").exists()) && !checkout.starts_with(&folder) {
                self.entries.entry(folder).or_insert(Entry::Hidden { folder: true });
            }
        }
    }

    /// Puts a read-only `text` over the file at `path`.
    fn cover(&mut self, path: PathBuf, text: &str, covers: &Path) -> io::Result<()> {
        let made = self.binds().filter(|(_, bind)| bind.source.parent() == Some(covers)).count();
        let source = covers.join(format!("cover-{made}"));
        fs::write(&source, text).on("write", &source)?;
        // As a grant it belongs to the sandbox's user, which git insists on.
        let bind = Bind { source, folder: false, writable: false, origin: Origin::Granted };
        self.entries.entry(path).or_insert(Entry::Bind(bind));
        Ok(())
    }
}

/// The caller did not mount this file, so whatever may be a password is left out. So is the checkout's host path.
fn shown_config(config: &str) -> String {
    let mut shown = false;
    let keep = |line: &&str| {
        if let Some(header) = line.trim_start().strip_prefix('[') {
            let name = header.split([' ', ']', '.']).next().unwrap_or_default();
            shown = SHOWN_SECTIONS.iter().any(|section| name.eq_ignore_ascii_case(section));
            return shown;
        }
        let signed_in = line.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']));
        shown && !signed_in && worktree_in(line).is_none()
    };
    config.lines().filter(keep).flat_map(|line| [line, "\n"]).collect()
}

fn worktree_in(line: &str) -> Option<&str> {
    line.split_once('=').filter(|(key, _)| key.trim() == "worktree").map(|(_, path)| path.trim().trim_matches('"'))
}

/// Only of a small, regular file: a pipe would never end.
fn text(path: &Path) -> Option<String> {
    fs::symlink_metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}
