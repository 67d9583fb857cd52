//! Entries were listed some time ago, in a folder that may be changing. Each goes as what it is now, or not at all.

use std::{
    fs::{File, Metadata},
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use tar::{Builder, Header};

use super::plan::{Entry, EntryKind};
use crate::{
    Error, Result,
    api::files::disk::{self, CHUNK_BYTES, Outlet},
};

pub fn pack(folder: &Path, entries: &[Entry], outlet: Outlet) -> Result<()> {
    let mut archive = Builder::new(BufWriter::with_capacity(CHUNK_BYTES, outlet));
    archive.follow_symlinks(false);
    let mut entered = Path::new("");
    for entry in entries {
        let (path, parent) = (folder.join(&entry.name), entry.name.parent().unwrap_or(entered));
        // A link in a folder's place would lead to files that are not to be sent.
        let is_lost = |above: &Path| folder.join(above).symlink_metadata().is_ok_and(|found| !found.is_dir());
        if parent.ancestors().take_while(|above| !entered.starts_with(above)).any(is_lost) {
            continue;
        }
        entered = parent;
        match append(&mut archive, &path, entry) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(Error::local_file(&path, &error)),
            _ => {}
        }
    }
    // If the folder itself has gone, what is left is no copy of it.
    folder.metadata().and_then(|_| archive.into_inner()?.flush()).map_err(|error| Error::local_file(folder, &error))
}

fn append(archive: &mut Builder<impl Write>, path: &Path, Entry { name, kind }: &Entry) -> io::Result<()> {
    let opened = (*kind == EntryKind::File).then(|| open(path));
    let metadata = match &opened {
        Some(Ok(file)) => file.metadata()?,
        _ => path.symlink_metadata()?,
    };
    match (kind, metadata.file_type()) {
        (EntryKind::File | EntryKind::Link, now) if now.is_file() => {
            append_file(archive, opened.unwrap_or_else(|| open(path))?, &metadata, name)
        }
        (EntryKind::File | EntryKind::Link, now) if now.is_symlink() => archive.append_path_with_name(path, name),
        (EntryKind::Folder | EntryKind::OpenFolder, now) if now.is_dir() => {
            let mut header = header_of(&metadata);
            header.set_mode(header.mode()? | if *kind == EntryKind::OpenFolder { 0o700 } else { 0 });
            archive.append_data(&mut header, name, io::empty())
        }
        _ => Ok(()),
    }
}

/// It follows no link, and waits for no pipe.
fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options.read(true).open(path)
}

/// Exactly as many bytes as the header says, whatever happens to the file: any other count would garble the rest.
fn append_file(archive: &mut Builder<impl Write>, file: File, metadata: &Metadata, name: &Path) -> io::Result<()> {
    let mut content = file.take(metadata.len());
    // With its header written, it can no longer pass for a file that has gone.
    let midway =
        |error: io::Error| if error.kind() == io::ErrorKind::NotFound { io::Error::other(error) } else { error };
    archive.append_data(&mut header_of(metadata), name, &mut content).map_err(midway)?;
    if content.limit() > 0 { Err(disk::shrank()) } else { Ok(()) }
}

fn header_of(metadata: &Metadata) -> Header {
    let mut header = Header::new_gnu();
    header.set_metadata(metadata);
    header
}
