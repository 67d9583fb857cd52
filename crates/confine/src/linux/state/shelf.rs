//! Folders named by id, each with a record and a lock.
//!
//! Whoever writes a folder holds its lock exclusively, as a supervisor does for its whole life. The kernel drops the
//! lock on a crash or a reboot, so a free lock says that nobody is there, with no pid or boot id to go stale.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{private_folder, remove};
use crate::linux::context::{Context, if_present};
use crate::linux::sys;

const ID_LENGTH: usize = 20;
const RECORD: &str = "record.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Shelf(PathBuf);

impl Shelf {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes a folder with a new id, and locks it exclusively.
    pub fn add(&self) -> io::Result<Slot> {
        loop {
            // A leading letter keeps an id from reading as a number.
            let id = format!("s{:016x}{:03x}", sys::random()?, sys::random()? & 0xfff);
            let path = self.0.join(&id);
            private_folder().create(&path).on("create", &path)?;
            // Until it is locked the folder looks abandoned, and another process may clear it.
            let Some(slot) = self.find(&id)? else { continue };
            slot.lock(Lock::Exclusive)?;
            if slot.folder.metadata()?.nlink() > 0 && path.exists() {
                return Ok(slot);
            }
        }
    }

    /// `None` for anything that is not one of our ids, so that a caller's text never becomes a path.
    pub fn find(&self, id: &str) -> io::Result<Option<Slot>> {
        if id.len() != ID_LENGTH || !id.strip_prefix('s').is_some_and(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()))
        {
            return Ok(None);
        }
        let path = self.0.join(id);
        let folder = if_present(File::open(&path)).on("open", &path)?;
        Ok(folder.map(|folder| Slot { id: id.into(), path, folder }))
    }

    pub fn slots(&self) -> io::Result<impl Iterator<Item = io::Result<Slot>>> {
        let entries = fs::read_dir(&self.0).on("read", &self.0)?;
        Ok(entries
            .filter_map(|entry| entry.and_then(|entry| self.find(&entry.file_name().to_string_lossy())).transpose()))
    }
}

#[derive(Clone, Copy)]
pub enum Lock {
    Shared,
    Exclusive,
}

/// Whether [`Slot::read`] found a record that makes no sense.
pub fn is_damaged(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

/// One open folder. A lock on it lasts until this is dropped.
pub struct Slot {
    pub id: String,
    pub path: PathBuf,
    folder: File,
}

impl Slot {
    pub fn lock(&self, lock: Lock) -> io::Result<()> {
        loop {
            let result = match lock {
                Lock::Shared => self.folder.lock_shared(),
                Lock::Exclusive => self.folder.lock(),
            };
            if !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
                return result.on("lock", &self.path);
            }
        }
    }

    pub fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        let result = match lock {
            Lock::Shared => self.folder.try_lock_shared(),
            Lock::Exclusive => self.folder.try_lock(),
        };
        match result {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error).on("lock", &self.path),
        }
    }

    /// A path to `name` that fits a socket address wherever the state folder is. It is valid while `self` lives.
    pub fn short_path(&self, name: &str) -> PathBuf {
        sys::path_of(&self.folder).join(name)
    }

    /// What the sandbox can write. Nothing under it is trusted.
    pub fn files(&self) -> PathBuf {
        self.path.join("files")
    }

    pub fn read<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let path = self.path.join(RECORD);
        let bytes = if_present(fs::read(&path)).on("read", &path)?;
        let damaged = |error| {
            let problem = format!("it is damaged ({error}); its files are kept until you kill or delete {}", self.id);
            io::Error::new(io::ErrorKind::InvalidData, problem)
        };
        bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(damaged)).transpose().on("read", &path)
    }

    /// Whether the record has been deleted, so that nobody can ask for this id again.
    pub fn is_forgotten(&self) -> bool {
        matches!(fs::exists(self.short_path(RECORD)), Ok(false))
    }

    /// Puts the files on the disk. One call for the whole file system is far quicker than one for each file.
    pub fn sync_files(&self) -> io::Result<()> {
        rustix::fs::syncfs(&self.folder).on("flush", &self.path)
    }

    /// Replaces the record in one step. A `durable` one survives a power cut.
    pub fn write(&self, record: &impl Serialize, durable: bool) -> io::Result<()> {
        let (draft, path) = (self.path.join("record.new"), self.path.join(RECORD));
        let write = || {
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
            file.write_all(&serde_json::to_vec(record)?)?;
            if durable {
                file.sync_data()?;
            }
            fs::rename(&draft, &path)?;
            if durable {
                self.folder.sync_all()?;
                File::open(self.short_path(".."))?.sync_all()?;
            }
            io::Result::Ok(())
        };
        write().on("write", &path)
    }

    /// Removes the record, and with it the id.
    pub fn forget(&self) -> io::Result<()> {
        if_present(fs::remove_file(self.path.join(RECORD))).on("remove", &self.path).map(drop)
    }

    /// The record goes first, so that a folder which is half removed is never taken for a whole one.
    pub fn remove(&self) -> io::Result<()> {
        self.forget()?;
        remove::tree(&self.path).on("remove", &self.path)
    }
}
