use std::{
    fs::File,
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use tar::{Builder, Header};

use super::plan::{Entry, Kind};
use crate::{
    Error, Result,
    api::files::disk::{self, CHUNK_BYTES, Outlet},
};

pub fn pack(folder: &Path, entries: &[Entry], outlet: Outlet) -> Result<()> {
    let mut archive = Builder::new(BufWriter::with_capacity(CHUNK_BYTES, outlet));
    archive.follow_symlinks(false);
    archive.sparse(false);
    for Entry { name, kind } in entries {
        let path = folder.join(name);
        let appended = match kind {
            Kind::File => append_file(&mut archive, &path, name),
            Kind::Link | Kind::Folder => archive.append_path_with_name(&path, name),
            Kind::OpenFolder => append_open_folder(&mut archive, &path, name),
        };
        appended.map_err(|error| Error::local_file(&path, &error))?;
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

fn append_open_folder(archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_metadata(&path.symlink_metadata()?);
    header.set_mode(header.mode()? | 0o700);
    archive.append_data(&mut header, name, io::empty())
}
