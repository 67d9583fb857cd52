//! Removes a tree, and tells beforehand whether all of it can go.

use std::io;

use rustix::{
    fs::{Access, AtFlags, FileType, OFlags, StatxAttributes, StatxFlags},
    io::Errno,
};

use super::guard::{self, Place};
use crate::failure::is_missing;

/// Refuses what could be removed only in part: a tree with a mount in it, or with a folder that cannot be emptied.
pub fn check(top: &Place) -> io::Result<()> {
    if top.name == "." {
        return Err(Errno::INVAL.into());
    }
    let mut open = Vec::from_iter(enter(top)?);
    rustix::fs::accessat(&top.folder, ".", Access::WRITE_OK, AtFlags::empty())?;
    while let Some((place, names)) = open.last_mut() {
        let Some(name) = names.pop() else {
            open.pop();
            continue;
        };
        place.name = name;
        match enter(place) {
            Err(error) if is_missing(&error) => {}
            folder => open.extend(folder?),
        }
    }
    Ok(())
}

/// Checks one entry. For a folder, gives a place within it and the names to visit there.
fn enter(place: &Place) -> io::Result<Option<(Place, Vec<std::ffi::OsString>)>> {
    let stat = rustix::fs::statx(&place.folder, &place.name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE)?;
    if stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) {
        let path = guard::real_path(&place.folder)?.join(&place.name);
        return Err(io::Error::other(format!("{} is a mount, which cannot be moved or removed", path.display())));
    }
    if !FileType::from_raw_mode(stat.stx_mode.into()).is_dir() {
        return Ok(None);
    }
    let folder = guard::open_at(&place.folder, &place.name, OFlags::DIRECTORY | OFlags::NOFOLLOW)?;
    let names = guard::names_in(&folder).collect::<io::Result<Vec<_>>>()?;
    if !names.is_empty() {
        rustix::fs::accessat(&folder, ".", Access::WRITE_OK | Access::EXEC_OK, AtFlags::empty())?;
    }
    Ok(Some((Place { folder, name: Default::default() }, names)))
}

pub fn remove_tree(place: &Place) -> io::Result<()> {
    match rustix::fs::unlinkat(&place.folder, &place.name, AtFlags::empty()) {
        Err(Errno::ISDIR) => std::fs::remove_dir_all(guard::handle_path(&place.folder).join(&place.name)),
        outcome => Ok(outcome?),
    }
}
