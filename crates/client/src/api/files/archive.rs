//! A folder's contents as a tar archive, and back.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Seek, Write},
    path::{Component, Path, PathBuf},
};

use ignore::{
    WalkBuilder,
    gitignore::{Gitignore, GitignoreBuilder},
};
use tar::{Archive, Builder, EntryType};

use super::disk::{CHUNK_BYTES, Outlet};
use crate::{Error, Kind, Result};

/// Patterns as in `.gitignore`.
#[derive(Clone)]
pub struct Exclusions(Gitignore);

impl Exclusions {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let invalid = |error| Kind::Value.error(format!("exclude: {error}"));
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            builder.add_line(None, pattern).map_err(invalid)?;
        }
        builder.build().map(Self).map_err(invalid)
    }

    fn hide(&self, relative: &Path, is_dir: bool) -> bool {
        self.0.matched_path_or_any_parents(relative, is_dir).is_ignore()
    }
}

pub fn pack(folder: &Path, exclusions: Exclusions, outlet: Outlet) -> Result<()> {
    let mut archive = Builder::new(BufWriter::with_capacity(CHUNK_BYTES, outlet));
    archive.follow_symlinks(false);
    archive.sparse(false);
    let root = folder.to_owned();
    let wanted = move |entry: &ignore::DirEntry| {
        let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.path().strip_prefix(&root).is_ok_and(|relative| !exclusions.hide(relative, is_dir))
    };
    for entry in WalkBuilder::new(folder).standard_filters(false).filter_entry(wanted).build().skip(1) {
        let entry = entry.map_err(|error| Error::local_file(folder, &io::Error::other(error)))?;
        // Sockets, pipes and devices mean nothing on another machine.
        if entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_dir() || kind.is_symlink()) {
            let name = entry.path().strip_prefix(folder).map_err(Error::internal)?;
            archive
                .append_path_with_name(entry.path(), name)
                .map_err(|error| Error::local_file(entry.path(), &error))?;
        }
    }
    archive.into_inner().and_then(|mut rest| rest.flush()).map_err(|error| Error::local_file(folder, &error))
}

/// The archive is the sandbox's, so nothing in it may lead outside `folder`. Setuid bits and owners are dropped.
pub fn unpack(mut file: File, folder: &Path, exclusions: &Exclusions) -> io::Result<()> {
    file.rewind()?;
    fs::create_dir_all(folder)?;
    let mut archive = Archive::new(BufReader::with_capacity(CHUNK_BYTES, file));
    let mut folders = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (name, kind) = (relative(&entry.path()?)?, entry.header().entry_type());
        let is_ordinary =
            matches!(kind, EntryType::Regular | EntryType::Directory | EntryType::Symlink | EntryType::Link);
        if name.as_os_str().is_empty() || !is_ordinary || exclusions.hide(&name, kind.is_dir()) {
            continue;
        }
        if kind.is_dir() {
            folders.push(entry);
            continue;
        }
        if kind.is_hard_link() {
            // The library refuses to link over a file, as a second download would.
            refuse_links(folder, name.parent().unwrap_or(&name))?;
            let _ = fs::remove_file(folder.join(&name));
        }
        entry.unpack_in(folder)?;
    }
    // Last and deepest first, since a read-only folder takes no more entries.
    for mut entry in folders.into_iter().rev() {
        refuse_links(folder, &relative(&entry.path()?)?)?;
        entry.unpack_in(folder)?;
    }
    Ok(())
}

fn relative(name: &Path) -> io::Result<PathBuf> {
    let part = |part| match part {
        Component::CurDir => None,
        Component::Normal(part) => Some(Ok(part)),
        _ => Some(Err(io::Error::other(format!("the sandbox sent the path {name:?}, which leads outside it")))),
    };
    name.components().filter_map(part).collect()
}

/// The library checks the way to an entry, but would set a folder's mode through a link in its place.
fn refuse_links(folder: &Path, name: &Path) -> io::Result<()> {
    match name.ancestors().find(|part| !part.as_os_str().is_empty() && folder.join(part).is_symlink()) {
        Some(link) => Err(io::Error::other(format!("{link:?} is a link here, and a folder in the sandbox"))),
        None => Ok(()),
    }
}
