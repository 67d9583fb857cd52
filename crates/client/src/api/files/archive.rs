//! A folder's contents as a tar archive, and back.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufReader, BufWriter, Read, Seek, Write},
    path::{Component, Path, PathBuf},
};

use ignore::{
    WalkBuilder,
    gitignore::{Gitignore, GitignoreBuilder},
};
use tar::{Archive, Builder, EntryType, Header};

use super::disk::{self, CHUNK_BYTES, Outlet};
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

    /// As in git, nothing comes back from within a folder that is left out.
    fn hide(&self, relative: &Path, is_dir: bool) -> bool {
        let ancestors = relative.ancestors().filter(|path| !path.as_os_str().is_empty());
        ancestors.enumerate().any(|(level, path)| self.0.matched(path, is_dir || level > 0).is_ignore())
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
        let name = entry.path().strip_prefix(folder).map_err(Error::internal)?;
        let appended = match entry.file_type() {
            Some(kind) if kind.is_file() => append_file(&mut archive, entry.path(), name),
            Some(kind) if kind.is_dir() || kind.is_symlink() => archive.append_path_with_name(entry.path(), name),
            // Sockets, pipes and devices mean nothing on another machine.
            _ => Ok(()),
        };
        appended.map_err(|error| Error::local_file(entry.path(), &error))?;
    }
    archive.into_inner().and_then(|mut rest| rest.flush()).map_err(|error| Error::local_file(folder, &error))
}

/// Exactly as many bytes as the header says, whatever happens to the file: any other count would garble the rest.
fn append_file(archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    let (metadata, mut header) = (file.metadata()?, Header::new_gnu());
    header.set_metadata(&metadata);
    let mut content = file.take(metadata.len());
    archive.append_data(&mut header, name, &mut content)?;
    if content.limit() > 0 { Err(disk::shrank()) } else { Ok(()) }
}

/// The archive is the sandbox's, so nothing in it may lead outside `folder`. Setuid bits and owners are dropped.
pub fn unpack(file: File, folder: &Path, exclusions: &Exclusions, wanted: impl Fn() -> bool) -> io::Result<()> {
    check(&file, folder, exclusions)?;
    fs::create_dir_all(folder)?;
    let mut archive = from_start(&file)?;
    let (mut folders, mut orphans) = (Vec::new(), Orphans::new());
    // The library checks the way to each entry anew, but a run of plain files in one folder cannot change it.
    let mut checked: Option<PathBuf> = None;
    for entry in archive.entries()?.take_while(|_| wanted()) {
        let mut entry = entry?;
        let (name, kind) = (relative(&entry.path()?)?, entry.header().entry_type());
        if name.as_os_str().is_empty() || exclusions.hide(&name, kind.is_dir()) {
            continue;
        }
        match kind {
            EntryType::Directory => {
                refuse_links(folder, &name)?;
                make_writable(&folder.join(&name));
                folders.push(entry);
            }
            EntryType::Regular if checked.as_deref() == name.parent() => drop(entry.unpack(folder.join(&name))?),
            EntryType::Regular | EntryType::Symlink => {
                let unpacked = entry.unpack_in(folder)?;
                checked = name.parent().filter(|_| unpacked && kind.is_file()).map(Path::to_owned);
            }
            EntryType::Link => {
                let first_name = relative(&entry.link_name()?.unwrap_or_default())?;
                checked = None;
                make_room(folder, &name)?;
                if exclusions.hide(&first_name, false) {
                    orphans.entry(first_name).or_default().push(name);
                } else {
                    entry.unpack_in(folder)?;
                }
            }
            // Pipes and devices.
            _ => {}
        }
    }
    adopt(&file, folder, orphans)?;
    // Last and deepest first, since a read-only folder takes no more entries.
    for mut entry in folders.into_iter().rev() {
        refuse_links(folder, &relative(&entry.path()?)?)?;
        entry.unpack_in(folder)?;
    }
    Ok(())
}

/// Finds, before anything is written, a path that leads outside and a link that stands where a folder is to go.
fn check(file: &File, folder: &Path, exclusions: &Exclusions) -> io::Result<()> {
    for entry in from_start(file)?.entries()? {
        let entry = entry?;
        let name = relative(&entry.path()?)?;
        if entry.header().entry_type().is_dir() && !exclusions.hide(&name, true) {
            refuse_links(folder, &name)?;
        }
    }
    Ok(())
}

/// An earlier copy may have left it read-only. Its mode is set again at the end.
fn make_writable(folder: &Path) {
    #[cfg(unix)]
    if fs::metadata(folder).is_ok_and(|metadata| metadata.is_dir() && metadata.permissions().readonly()) {
        let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    }
}

/// The other names of each excluded file. An archive holds a file's content under its first name alone.
type Orphans = HashMap<PathBuf, Vec<PathBuf>>;

fn adopt(file: &File, folder: &Path, mut orphans: Orphans) -> io::Result<()> {
    if orphans.is_empty() {
        return Ok(());
    }
    for entry in from_start(file)?.entries_with_seek()? {
        let mut entry = entry?;
        let is_content = matches!(entry.header().entry_type(), EntryType::Regular | EntryType::Symlink);
        if let (true, Some(names)) = (is_content, orphans.remove(&relative(&entry.path()?)?)) {
            let first = make_room(folder, &names[0])?;
            entry.unpack(&first)?;
            names[1..].iter().try_for_each(|name| fs::hard_link(&first, make_room(folder, name)?))?;
        }
    }
    Ok(())
}

fn from_start(mut file: &File) -> io::Result<Archive<BufReader<&File>>> {
    file.rewind()?;
    Ok(Archive::new(BufReader::with_capacity(64 << 10, file)))
}

/// Clears the place for a hard link, which cannot be made over a file.
fn make_room(folder: &Path, name: &Path) -> io::Result<PathBuf> {
    let parent = name.parent().unwrap_or(name);
    refuse_links(folder, parent)?;
    fs::create_dir_all(folder.join(parent))?;
    let _ = fs::remove_file(folder.join(name));
    Ok(folder.join(name))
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
