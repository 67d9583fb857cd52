//! The state folder.
//!
//! ```text
//! format                        the version of everything below
//! sandboxes/<id>/record.json    and daemon.sock, control.sock, cover-<n>, files/{home,tmp,var-tmp,npm}
//! snapshots/<id>/record.json    and files/{home,tmp,var-tmp,npm}
//! grants/<hash>                 the path of a host folder that has been mounted writable
//! ```

mod copy;
mod cores;
mod grants;
mod remove;
mod sandbox;
mod shelf;
mod snapshot;
mod walk;

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use grants::Grants;
pub use sandbox::{CONTROL_SOCKET, DAEMON_SOCKET, OWN_FOLDERS, Stored};
pub use shelf::{Lock, Shelf, Slot, is_damaged};

use super::context::{Context, if_present};
use super::{Env, sys};
use crate::Error;

const FORMAT: &str = "1";
const FORMAT_FILE: &str = "format";

#[derive(Clone, Serialize, Deserialize)]
pub struct StateFolder {
    pub sandboxes: Shelf,
    pub snapshots: Shelf,
    pub grants: Grants,
    pub format_file: PathBuf,
}

impl StateFolder {
    pub fn open(host_env: &Env) -> Result<Self, Error> {
        let root = locate(host_env)?;
        private_folder().recursive(true).create(&root).on("create the state folder", &root)?;
        let root = root.canonicalize().on("open the state folder", &root)?;
        check_private(&root)?;
        check_format(&root)?;
        let part = |name| {
            let path = root.join(name);
            private_folder().recursive(true).create(&path).on("create", &path)?;
            check_private(&path).map(|()| path)
        };
        Ok(Self {
            sandboxes: Shelf::at(part("sandboxes")?),
            snapshots: Shelf::at(part("snapshots")?),
            grants: Grants(part("grants")?),
            format_file: root.join(FORMAT_FILE),
        })
    }
}

fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(0o700);
    builder
}

fn locate(host_env: &Env) -> Result<PathBuf, Error> {
    let path = |name| host_env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    path("ABX_STATE_DIR")
        .or_else(|| Some(path("XDG_STATE_HOME").filter(|path| path.is_absolute())?.join("abx-native")))
        .or_else(|| Some(path("HOME")?.join(".local/state/abx-native")))
        .ok_or_else(|| Error::State("local sandboxes need a state folder: set ABX_STATE_DIR or HOME".into()))
}

/// Whoever can write to the state folder decides what a sandbox mounts.
fn check_private(folder: &Path) -> Result<(), Error> {
    let metadata = fs::metadata(folder).on("open", folder)?;
    let problem = if metadata.uid() != rustix::process::geteuid().as_raw() {
        "belongs to another user"
    } else if metadata.mode() & 0o077 == 0 {
        return Ok(());
    } else if fs::read_dir(folder).on("read", folder)?.next().is_none() {
        return Ok(fs::set_permissions(folder, Permissions::from_mode(0o700)).on("make private", folder)?);
    } else if fs::metadata(folder).on("open", folder)?.mode() & 0o022 != 0 {
        "is writable by other users"
    } else {
        // It may be the user's own folder, with other things in it. Our parts of it are private either way.
        return Ok(());
    };
    Err(Error::State(format!(
        "the state folder {} {problem}; set ABX_STATE_DIR to a private folder of your own",
        folder.display()
    )))
}

fn check_format(root: &Path) -> Result<(), Error> {
    let path = root.join(FORMAT_FILE);
    match if_present(fs::read(&path)).on("read", &path)?.as_deref().map(String::from_utf8_lossy) {
        Some(found) if found.trim() == FORMAT => Ok(()),
        Some(found) => Err(Error::State(format!(
            "the state folder {} has format {:?}, and this release reads format {FORMAT}; \
             upgrade abx-native, or set ABX_STATE_DIR to another folder",
            root.display(),
            found.trim()
        ))),
        None => {
            // Others may be opening it too, and must never read half a version.
            let draft = root.join(format!("format.{:x}", sys::random()?));
            fs::write(&draft, format!("{FORMAT}\n")).on("write", &draft)?;
            Ok(fs::rename(&draft, &path).on("write", &path)?)
        }
    }
}
