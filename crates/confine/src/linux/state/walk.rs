//! Steps through files that a sandbox made: by descriptor, and never through a link.

use std::ffi::{CStr, CString};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use rustix::fs::{Dir, FileType, Mode, OFlags, openat};

use crate::linux::sys;

/// A handle on the entry itself, whatever it is: a link is not followed, nor a pipe opened.
pub fn pin(folder: impl AsFd, name: impl rustix::path::Arg) -> io::Result<File> {
    Ok(openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Adds the owner's permission `bits` to a pinned file or folder. Returns what it had, if that lacked any.
pub fn grant(pinned: &File, bits: u32) -> io::Result<Option<Permissions>> {
    let metadata = pinned.metadata()?;
    if metadata.mode() & bits == bits {
        return Ok(None);
    }
    fs::set_permissions(sys::path_of(pinned), Permissions::from_mode(metadata.mode() | bits))?;
    Ok(Some(metadata.permissions()))
}

/// The entries of a pinned folder. The type is `Unknown` where the file system does not say.
pub fn entries(pinned: &File) -> io::Result<Vec<(CString, FileType)>> {
    let mut found = Vec::new();
    for entry in Dir::new(openat(pinned, c".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)? {
        let entry = entry?;
        let name: &CStr = entry.file_name();
        if name != c"." && name != c".." {
            found.push((name.into(), entry.file_type()));
        }
    }
    Ok(found)
}
