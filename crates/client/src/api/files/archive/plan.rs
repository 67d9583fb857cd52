//! What is in a folder, and how it is shared out among archives. Unpacking many files is the kernel's work in making
//! each one, which several `tar`s get through sooner.

use std::{
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::Exclusions;
use crate::{Error, Result};

const MAX_ARCHIVES_AT_ONCE: usize = 4;
/// Fewer are not worth another `tar`.
const MIN_FILES_EACH: usize = 1000;

#[derive(Clone)]
pub struct Entry {
    /// Within the folder.
    pub name: PathBuf,
    pub kind: EntryKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Link,
    Folder,
    /// A folder that its owner may write in for now, whatever its mode.
    OpenFolder,
}

/// Archives that may be unpacked at once.
pub type Stage = Vec<Vec<Entry>>;

pub fn walk(folder: &Path, exclusions: &Exclusions, wanted: impl Fn() -> bool) -> Result<Vec<Entry>> {
    let name_of = |entry: &DirEntry| entry.path().strip_prefix(folder).expect("the walk began there").to_owned();
    let is_shown = |entry: &DirEntry| !exclusions.match_alone(&name_of(entry), entry.file_type().is_dir());
    folder.read_dir().map_err(|error| Error::local_file(folder, &error))?;
    let mut entries = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_shown).take_while(|_| wanted()) {
        let entry = match entry {
            Err(error) if error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound) => continue,
            entry => entry.map_err(|error| Error::local_file(folder, &io::Error::other(error)))?,
        };
        let kind = match entry.file_type() {
            kind if kind.is_file() => EntryKind::File,
            kind if kind.is_symlink() => EntryKind::Link,
            kind if kind.is_dir() => EntryKind::Folder,
            // Sockets, pipes and devices mean nothing on another machine.
            _ => continue,
        };
        entries.push(Entry { name: name_of(&entry), kind });
    }
    Ok(entries)
}

/// Folders come first, so that no file goes through a link that stood in one's place, and again last, for their modes
/// and times.
pub fn stages(entries: Vec<Entry>) -> Vec<Stage> {
    let is_folder = |entry: &Entry| entry.kind == EntryKind::Folder;
    let count = (entries.iter().filter(|entry| !is_folder(entry)).count() / MIN_FILES_EACH).min(MAX_ARCHIVES_AT_ONCE);
    if count < 2 {
        return vec![vec![entries]];
    }
    let (folders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_folder);
    let open = folders.iter().map(|folder| Entry { kind: EntryKind::OpenFolder, ..folder.clone() }).collect();
    let shares = files.chunks(files.len().div_ceil(count)).map(Vec::from).collect();
    if folders.is_empty() { vec![shares] } else { vec![vec![open], shares, vec![folders]] }
}
