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
    let mut made = Made { root: folder, folders: HashSet::new() };
    let mut archive = from_start(&file)?;
    let (mut folders, mut links) = (Vec::new(), Vec::new());
    thread::scope(|scope| {
        let mut writers = Writers::start(scope);
        for entry in archive.entries()?.take_while(|_| wanted()) {
            let entry = entry?;
            let (name, kind) = (relative(&entry.path()?)?, entry.header().entry_type());
            let Some(parent) = name.parent().filter(|_| !exclusions.hide(&name, kind.is_dir())) else { continue };
            match kind {
                EntryType::Directory => {
                    made.folder(&name)?;
                    folders.push((name, entry));
                }
                EntryType::Regular => {
                    made.folder(parent)?;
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
        if entry.header().entry_type().is_symlink() {
            made.folder(name.parent().unwrap_or(&name))?;
            entry.unpack_in(folder)?;
            continue;
        }
        let first_name = relative(&entry.link_name()?.unwrap_or_default())?;
        if exclusions.hide(&first_name, false) {
            orphans.entry(first_name).or_default().push(name);
        } else if first_name != name {
            made.folder(first_name.parent().unwrap_or(&first_name))?;
            fs::hard_link(folder.join(first_name), made.room_for(&name)?)?;
        }
    }
    adopt(&file, &mut made, orphans)?;
    // Last and deepest first, since a read-only folder takes no more entries.
    for (name, mut entry) in folders.into_iter().rev() {
        entry.unpack(folder.join(name))?;
    }
    Ok(())
}

/// Finds, before anything is written, a path that leads outside and a link that stands where a folder is to go.
fn check(file: &File, folder: &Path, exclusions: &Exclusions) -> io::Result<()> {
    for entry in from_start(file)?.entries()? {
        let entry = entry?;
        let name = relative(&entry.path()?)?;
        if entry.header().entry_type().is_dir() && !name.as_os_str().is_empty() && !exclusions.hide(&name, true) {
            refuse_link(folder, &name)?;
        }
    }
    Ok(())
}

/// The other names of each excluded file. An archive holds a file's content under its first name alone.
type Orphans = HashMap<PathBuf, Vec<PathBuf>>;

fn adopt(file: &File, made: &mut Made, mut orphans: Orphans) -> io::Result<()> {
    if orphans.is_empty() {
        return Ok(());
    }
    for entry in from_start(file)?.entries_with_seek()? {
        let mut entry = entry?;
        let is_content = matches!(entry.header().entry_type(), EntryType::Regular | EntryType::Symlink);
        if let (true, Some(names)) = (is_content, orphans.remove(&relative(&entry.path()?)?)) {
            let first = made.room_for(&names[0])?;
            entry.unpack(&first)?;
            names[1..].iter().try_for_each(|name| fs::hard_link(&first, made.room_for(name)?))?;
        }
    }
    Ok(())
}

fn from_start(mut file: &File) -> io::Result<Archive<BufReader<&File>>> {
    file.rewind()?;
    Ok(Archive::new(BufReader::with_capacity(64 << 10, file)))
}

fn relative(name: &Path) -> io::Result<PathBuf> {
    let part = |part| match part {
        Component::CurDir => None,
        Component::Normal(part) => Some(Ok(part)),
        _ => Some(Err(io::Error::other(format!("the sandbox sent the path {name:?}, which leads outside it")))),
    };
    name.components().filter_map(part).collect()
}

/// The folders that are known to be real ones, as is the way to each. No later entry can replace one.
struct Made<'a> {
    root: &'a Path,
    folders: HashSet<PathBuf>,
}

impl Made<'_> {
    fn folder(&mut self, name: &Path) -> io::Result<()> {
        let is_new = |part: &&Path| !part.as_os_str().is_empty() && !self.folders.contains(*part);
        for part in name.ancestors().take_while(is_new).collect::<Vec<_>>().into_iter().rev() {
            let path = self.root.join(part);
            if let Err(error) = fs::create_dir(&path) {
                refuse_link(self.root, part)?;
                if !path.is_dir() {
                    return Err(io::Error::new(error.kind(), format!("{}: {error}", path.display())));
                }
                #[cfg(unix)]
                make_writable(&path);
            }
            self.folders.insert(part.to_owned());
        }
        Ok(())
    }

    /// Clears the place for a hard link, which cannot be made over a file.
    fn room_for(&mut self, name: &Path) -> io::Result<PathBuf> {
        self.folder(name.parent().unwrap_or(name))?;
        let _ = fs::remove_file(self.root.join(name));
        Ok(self.root.join(name))
    }
}

/// An earlier copy may have left it read-only. Its mode is set again at the end.
#[cfg(unix)]
fn make_writable(folder: &Path) {
    if fs::metadata(folder).is_ok_and(|metadata| metadata.permissions().readonly()) {
        let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    }
}

fn refuse_link(folder: &Path, name: &Path) -> io::Result<()> {
    if folder.join(name).is_symlink() {
        return Err(io::Error::other(format!("{name:?} is a link here, and a folder in the sandbox")));
    }
    Ok(())
}
