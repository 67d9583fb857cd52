//! Lists a folder, depth first and in name order.

use std::{io, os::fd::OwnedFd, path::Path};

use abx_wire::{
    Code, Status,
    filesystem::{Entry, FileType, ListDirRequest, ListDirResponse},
};
use rustix::fs::OFlags;

use super::{entry, guard, resolve};
use crate::{
    Settings,
    failure::{failed, invalid, is_missing, lookup_failed},
    limits::{MAX_LISTED_ENTRIES, MAX_TREE_DEPTH},
};

struct Listing<'a> {
    settings: &'a Settings,
    depth: u32,
    entries: Vec<Entry>,
}

pub fn list(settings: &Settings, request: ListDirRequest) -> Result<ListDirResponse, Status> {
    let path = resolve(settings, &request.path)?;
    let folder = existing_folder(&path)?;
    let mut listing = Listing { settings, depth: request.depth, entries: Vec::new() };
    listing.add(&folder, &path.components().collect::<std::path::PathBuf>(), 1)?;
    Ok(ListDirResponse { entries: listing.entries })
}

pub fn existing_folder(path: &Path) -> Result<OwnedFd, Status> {
    guard::open_folder(path).map_err(|error| match guard::open(path) {
        Ok(_) => invalid(format!("path is not a directory: {}", path.display())),
        Err(_) => lookup_failed("path not found: lstat", path.display(), error),
    })
}

impl Listing<'_> {
    fn add(&mut self, folder: &OwnedFd, path: &Path, level: u32) -> Result<(), Status> {
        let unreadable = |error| failed(format_args!("error reading directory {}", path.display()), error);
        let room = MAX_LISTED_ENTRIES.saturating_sub(self.entries.len());
        let mut names = match guard::names_in(folder).take(room + 1).collect::<io::Result<Vec<_>>>() {
            // Here and below: what is removed while it is being listed is left out.
            Err(error) if is_missing(&error) => return Ok(()),
            names => names.map_err(unreadable)?,
        };
        if names.len() > room || level > MAX_TREE_DEPTH {
            let message =
                format!("the listing is over the limit of {MAX_LISTED_ENTRIES} entries or {MAX_TREE_DEPTH} levels");
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        names.sort_unstable();
        self.entries.reserve(names.len());
        for name in names {
            let path = path.join(&name);
            let entry = match entry::within(self.settings, folder, &name, &path) {
                Err(error) if is_missing(&error) => continue,
                entry => entry.map_err(unreadable)?,
            };
            let descend = level < self.depth && entry.r#type() == FileType::Directory && entry.symlink_target.is_none();
            self.entries.push(entry);
            if descend {
                match guard::open_at(folder, &name, OFlags::DIRECTORY | OFlags::NOFOLLOW) {
                    Err(error) if is_missing(&error) => {}
                    inner => self.add(&inner.map_err(unreadable)?, &path, level + 1)?,
                }
            }
        }
        Ok(())
    }
}
