//! The host folders that any sandbox has been able to write. A link in one may be that sandbox's work.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::linux::context::Context;

/// One file for each folder, named so that a look-up costs the same however many there are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grants(pub(super) PathBuf);

impl Grants {
    /// `folder` is a real path.
    pub fn add(&self, folder: &Path) -> io::Result<()> {
        let file = self.file_of(folder);
        if file.exists() {
            return Ok(());
        }
        fs::write(&file, folder.as_os_str().as_encoded_bytes()).on("write", &file)
    }

    /// A link on the way to `path` that lies in one of the folders, or in one of `more`.
    pub fn planted_link(&self, path: &Path, more: &[&Path]) -> Option<PathBuf> {
        // A path that resolves has no loop, so the search ends.
        fs::metadata(path).ok()?;
        // A trailing slash would hide the last link.
        path.components().collect::<PathBuf>().ancestors().find_map(|link| {
            let target = fs::read_link(link).ok()?;
            let folder = link.parent()?.canonicalize().ok()?;
            let granted = folder.ancestors().any(|above| more.contains(&above) || self.file_of(above).exists());
            if granted { Some(link.into()) } else { self.planted_link(&folder.join(target), more) }
        })
    }

    /// By FNV-1a, which unlike the standard hasher is the same in every release. A collision only refuses a link.
    fn file_of(&self, folder: &Path) -> PathBuf {
        let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.0.join(format!("{:016x}", folder.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, mix)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}
