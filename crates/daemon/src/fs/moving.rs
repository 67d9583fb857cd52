//! Moves a file or a tree, across mounts too: a sandbox's home and its `/tmp` are two.

use std::{fs::File, io};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, Timespec, Timestamps},
    io::Errno,
};

use super::{
    guard::{self, Place},
    metadata,
    removal::{self, remove_tree},
    staging::Arrival,
};
use crate::limits::MAX_TREE_DEPTH;

pub fn rename(from: &Place, to: &Place) -> io::Result<()> {
    match from.rename(to) {
        Err(Errno::XDEV) => {}
        outcome => return Ok(outcome?),
    }
    // A source that could not be removed afterwards is refused before anything changes.
    removal::check(from)?;
    // Two mounts may show the same files, and removing the source would then remove the copy.
    let identity = |place: &Place| place.stat().map(|stat| (stat.st_dev, stat.st_ino));
    if identity(to).ok() == Some(identity(from)?) {
        return Ok(());
    }
    let staged = to.beside(Arrival::Moved.temporary_name())?;
    if let Err(error) = copy(from, &staged, 0).and_then(|()| Ok(staged.rename(to)?)) {
        let _ = remove_tree(&staged);
        return Err(error);
    }
    remove_tree(from)
}

fn copy(from: &Place, to: &Place, level: u32) -> io::Result<()> {
    let source = guard::open_at(&from.folder, &from.name, OFlags::NOFOLLOW)?;
    let stat = rustix::fs::fstat(&source)?;
    let mode = Mode::from_raw_mode(stat.st_mode & 0o1777);
    match guard::kind(&stat) {
        FileType::RegularFile => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(rustix::fs::openat(&to.folder, &to.name, flags, Mode::RUSR | Mode::WUSR)?);
            io::copy(&mut guard::reopen(&source, OFlags::RDONLY)?, &mut file)?;
            metadata::write(&file, &metadata::read(&source))?;
            rustix::fs::fchmod(&file, mode)?;
        }
        FileType::Directory if level >= MAX_TREE_DEPTH => return Err(Errno::NAMETOOLONG.into()),
        FileType::Directory => {
            to.make_folder()?;
            let folder = guard::open_at(&to.folder, &to.name, OFlags::DIRECTORY | OFlags::NOFOLLOW)?;
            let (mut from, mut to) =
                (Place { folder: source, name: Default::default() }, Place { folder, name: Default::default() });
            for name in guard::names_in(&from.folder) {
                from.name = name?;
                to.name.clone_from(&from.name);
                copy(&from, &to, level + 1)?;
            }
            rustix::fs::chmod(guard::handle_path(&to.folder), mode)?;
        }
        FileType::Symlink => {
            rustix::fs::symlinkat(rustix::fs::readlinkat(&source, "", Vec::new())?, &to.folder, &to.name)?
        }
        special => rustix::fs::mknodat(&to.folder, &to.name, special, mode, stat.st_rdev)?,
    }
    let modified = Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ };
    let times = Timestamps { last_access: modified, last_modification: modified };
    Ok(rustix::fs::utimensat(&to.folder, &to.name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
