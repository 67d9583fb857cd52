//! Removes what a sandbox left, however deep it goes and whatever its permissions.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, renameat, unlinkat};
use rustix::io::Errno;

use super::walk::{entries, grant, pin};
use crate::linux::context::if_present;
use crate::linux::sys;

/// Deeper folders are moved to the top for another pass, which bounds both the stack and the open descriptors.
const MAX_DEPTH: usize = 64;

/// Another process may be removing the same tree, so anything may vanish first.
pub fn tree(path: &Path) -> io::Result<()> {
    let Some(top) = if_present(pin(CWD, path))? else { return Ok(()) };
    loop {
        let removed = empty(&top, &top, 0).and_then(|()| fs::remove_dir(path));
        match if_present(removed) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            other => return other.map(drop),
        }
    }
}

fn empty(top: &File, folder: &File, depth: usize) -> io::Result<()> {
    for (name, _) in entries(folder)? {
        if_present(match unlinkat(folder, &name, AtFlags::empty()) {
            Err(Errno::ISDIR) => remove_folder(top, folder, &name, depth + 1),
            other => other.map_err(Into::into),
        })?;
    }
    Ok(())
}

fn remove_folder(top: &File, parent: &File, name: &CStr, depth: usize) -> io::Result<()> {
    let folder = pin(parent, name)?;
    grant(&folder, 0o700)?;
    if depth == MAX_DEPTH {
        return Ok(renameat(parent, name, top, format!("deep-{:x}", sys::random()?))?);
    }
    empty(top, &folder, depth)?;
    Ok(unlinkat(parent, name, AtFlags::REMOVEDIR)?)
}
