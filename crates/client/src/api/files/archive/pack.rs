use std::{
    fs::File,
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use tar::{Builder, Header};
use walkdir::{DirEntry, WalkDir};

use super::Exclusions;
use crate::{
    Error, Result,
    api::files::disk::{self, CHUNK_BYTES, Outlet},
};

pub fn pack(folder: &Path, exclusions: Exclusions, outlet: Outlet) -> Result<()> {
    let mut archive = Builder::new(BufWriter::with_capacity(CHUNK_BYTES, outlet));
    archive.follow_symlinks(false);
    archive.sparse(false);
    let wanted = |entry: &DirEntry| {
        entry.path().strip_prefix(folder).is_ok_and(|relative| !exclusions.hide(relative, entry.file_type().is_dir()))
    };
    for entry in WalkDir::new(folder).min_depth(1).into_iter().filter_entry(wanted) {
        let entry = entry.map_err(|error| Error::local_file(folder, &io::Error::other(error)))?;
        let name = entry.path().strip_prefix(folder).map_err(Error::internal)?;
        let appended = match entry.file_type() {
            kind if kind.is_file() => append_file(&mut archive, entry.path(), name),
            kind if kind.is_dir() || kind.is_symlink() => archive.append_path_with_name(entry.path(), name),
            // Sockets, pipes and devices mean nothing on another machine.
            _ => Ok(()),
        };
        appended.map_err(|error| Error::local_file(entry.path(), &error))?;
    }
    archive.into_inner().and_then(|mut rest| rest.flush()).map_err(|error| Error::local_file(folder, &error))
}

/// Exactly as many bytes as the header says, whatever happens to the file: any other count would garble the rest.
fn append_file(archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    let (metadata, mut header) = (file.metadata()?, Header::new_gnu());
    header.set_metadata(&metadata);
    let mut content = file.take(metadata.len());
    archive.append_data(&mut header, name, &mut content)?;
    if content.limit() > 0 { Err(disk::shrank()) } else { Ok(()) }
}
