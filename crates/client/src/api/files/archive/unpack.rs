//! The archive is the sandbox's, so nothing in it may lead outside the folder. Setuid bits and owners are dropped.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, BufReader, Seek},
    path::{Component, Path, PathBuf},
    thread,
};

use tar::{Archive, EntryType};

use super::{Exclusions, writers::Writers};

pub fn unpack(file: File, folder: &Path, exclusions: &Exclusions, wanted: impl Fn() -> bool) -> io::Result<()> {
    check(&file, folder, exclusions)?;
    fs::create_dir_all(folder)?;
    let mut archive = from_start(&file)?;
    let (mut folders, mut links) = (Vec::new(), Vec::new());
    // Files come before any link is made, so the way to a folder need be checked only once.
    thread::scope(|scope| {
        let (mut writers, mut made) = (Writers::start(scope), HashSet::new());
        for entry in archive.entries()?.take_while(|_| wanted()) {
            let entry = entry?;
            let (name, kind) = (relative(&entry.path()?)?, entry.header().entry_type());
            let Some(parent) = name.parent().filter(|_| !exclusions.hide(&name, kind.is_dir())) else { continue };
            match kind {
                EntryType::Directory => {
                    refuse_links(folder, &name)?;
                    make_writable(&folder.join(&name));
                    folders.push(entry);
                }
                EntryType::Regular => {
                    if !made.contains(parent) {
                        make_folder(folder, parent)?;
                        made.insert(parent.to_owned());
                    }
                    writers.write(folder.join(&name), entry)?;
                }
                EntryType::Symlink | EntryType::Link => links.push((name, entry)),
                // Pipes and devices.
                _ => {}
            }
        }
        writers.finish()
    })?;
    let mut orphans = Orphans::new();
    for (name, mut entry) in links.into_iter().take_while(|_| wanted()) {
        if entry.header().entry_type().is_hard_link() {
            let first_name = relative(&entry.link_name()?.unwrap_or_default())?;
            make_room(folder, &name)?;
            if exclusions.hide(&first_name, false) {
                orphans.entry(first_name).or_default().push(name);
                continue;
            }
        }
        entry.unpack_in(folder)?;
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
    make_folder(folder, name.parent().unwrap_or(name))?;
    let _ = fs::remove_file(folder.join(name));
    Ok(folder.join(name))
}

fn make_folder(folder: &Path, name: &Path) -> io::Result<()> {
    refuse_links(folder, name)?;
    fs::create_dir_all(folder.join(name))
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
