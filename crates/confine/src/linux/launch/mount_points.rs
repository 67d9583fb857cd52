//! The places that mounts land on. None is reached through a link, and none is made in the caller's folders.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags, fstat, mkdirat, mknodat};
use rustix::io::Errno;

use super::Identity;
use crate::Error;
use crate::linux::sys;
use crate::linux::view::{Entry, Origin, View};

/// Checks each bind that lies within another, and makes its mount point if that is in the sandbox's own folders.
pub fn prepare(view: &View, identity: Identity) -> Result<(), Error> {
    for (path, bind) in view.binds() {
        let Some((outer_path, outer)) = view.enclosing(path) else { continue };
        let within = path.strip_prefix(outer_path).expect("it encloses the path");
        let found = match outer {
            Entry::Bind(outer) if outer.folder => File::open(&outer.source)
                .and_then(|root| reach(&root, within, bind.folder, (outer.origin == Origin::Own).then_some(identity))),
            _ => Err(Errno::NOTDIR.into()),
        };
        if let Err(error) = found {
            let kind = if bind.folder { "folder" } else { "file" };
            let advice = match outer {
                Entry::Bind(outer) if outer.origin != Origin::System => String::new(),
                _ => format!("; it is read-only, so choose a path outside {}", outer_path.display()),
            };
            return Err(Error::Invalid(format!(
                "mounts: {} lies within {}, which must have a {kind} at that path, and no symbolic link on the way: {error}{advice}",
                path.display(),
                outer_path.display()
            )));
        }
    }
    Ok(())
}

/// The host paths of what [`prepare`] will make in the sandbox's own folders.
pub fn missing(view: &View) -> Vec<PathBuf> {
    let mut missing = Vec::new();
    for (path, _) in view.binds() {
        if let Some((at, Entry::Bind(outer))) = view.enclosing(path)
            && outer.origin == Origin::Own
        {
            let point = outer.source.join(path.strip_prefix(at).expect("it encloses the path"));
            missing.extend(point.ancestors().take_while(|it| it.symlink_metadata().is_err()).map(PathBuf::from));
        }
    }
    missing
}

/// Opens the file or `folder` at `path` under `root`. With a `maker`, what is missing is made, and is theirs.
pub fn reach(root: &File, path: &Path, folder: bool, maker: Option<Identity>) -> io::Result<OwnedFd> {
    let path = path.strip_prefix("/").unwrap_or(path);
    let kind = if folder { OFlags::DIRECTORY } else { OFlags::empty() };
    let open = || sys::open_linkless(root, if path.as_os_str().is_empty() { ".".as_ref() } else { path }, kind);
    match (open(), maker, path.parent().zip(path.file_name())) {
        (Err(Errno::NOENT), Some(maker), Some((parent, name))) => {
            let parent = reach(root, parent, true, Some(maker))?;
            match folder {
                true => mkdirat(&parent, name, Mode::from(0o755))?,
                false => mknodat(&parent, name, FileType::RegularFile, Mode::from(0o644), 0)?,
            }
            maker.give_at(&parent, name)?;
            Ok(open()?)
        }
        (Ok(found), ..) if !folder && FileType::from_raw_mode(fstat(&found)?.st_mode).is_dir() => {
            Err(Errno::ISDIR.into())
        }
        (opened, ..) => Ok(opened?),
    }
}
