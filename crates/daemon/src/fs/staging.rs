//! Writes a file all at once or not at all.

use std::{
    ffi::OsStr,
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, Seek},
    os::{fd::AsFd, unix::ffi::OsStrExt},
    path::Path,
};

use abx_wire::{Code, Status};
use rustix::{
    fs::{Access, AtFlags, CWD, FileType, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT},
    io::Errno,
};

use super::{
    guard::{self, Place},
    metadata::{self, Metadata},
    paths::names_a_folder,
};
use crate::{
    Settings,
    failure::{failed, invalid},
    supervisor::Change,
};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

/// What renaming a temporary file into place amounts to. Its name says so, for watchers to report that instead.
#[derive(Clone, Copy)]
pub enum Arrival {
    Created,
    Rewritten,
    Moved,
}

impl Arrival {
    const fn prefix(self) -> &'static str {
        match self {
            Self::Created => ".abx-creating-",
            Self::Rewritten => ".abx-rewriting-",
            Self::Moved => ".abx-moving-",
        }
    }

    pub fn temporary_name(self) -> String {
        format!("{}{:016x}", self.prefix(), RandomState::new().hash_one(()))
    }

    pub fn of(name: &OsStr) -> Option<Self> {
        [Self::Created, Self::Rewritten, Self::Moved]
            .into_iter()
            .find(|arrival| name.as_bytes().starts_with(arrival.prefix().as_bytes()))
    }
}

/// A file that is not yet in its place. Dropping it leaves nothing behind.
struct Draft {
    file: File,
    temporary: Place,
    /// Where it can, it has no name until it is whole, so that not even a crash leaves it behind.
    is_named: bool,
}

/// Makes `path` hold what `fill` writes. An existing file keeps its mode, and a link keeps leading to it.
pub fn write(
    settings: &Settings,
    path: &Path,
    metadata: &Metadata,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), Status> {
    let shown = path.display();
    let fail = |error: io::Error| match failed(format_args!("error writing file {shown}"), error) {
        Status { code: Code::ResourceExhausted, message } => {
            Status::new(Code::ResourceExhausted, format!("not enough disk space available: {message}"))
        }
        status => status,
    };
    let is_directory = || invalid(format!("path is a directory: {shown}"));
    if names_a_folder(path) {
        return Err(is_directory());
    }
    let (place, existing) = destination(path).map_err(fail)?;
    match existing.map(FileType::from_raw_mode) {
        None | Some(FileType::RegularFile) => store(settings, &place, existing, metadata, fill).map_err(fail),
        Some(FileType::Directory) => Err(is_directory()),
        Some(_) => Err(invalid(format!("path is not a regular file: {shown}"))),
    }
}

/// Where `path` leads in the end, and the mode of what is there.
fn destination(path: &Path) -> io::Result<(Place, Option<u32>)> {
    let mut place = Place::making_parents(path)?;
    for _ in 0..MAX_LINKS {
        match place.stat() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((place, None)),
            Ok(stat) if guard::kind(&stat).is_symlink() => {}
            stat => return Ok((place, Some(stat?.st_mode))),
        }
        // The link may dangle, but must be one that the guard would follow.
        match guard::open_at(&place.folder, &place.name, OFlags::empty()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let target = rustix::fs::readlinkat(&place.folder, &place.name, Vec::new())?;
        place = Place::relative_to(&place.folder, OsStr::from_bytes(target.to_bytes()).as_ref())?;
    }
    Err(Errno::LOOP.into())
}

fn store(
    settings: &Settings,
    place: &Place,
    existing: Option<u32>,
    metadata: &Metadata,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let Some(mode) = existing else {
        let mut draft = Draft::new(&place.folder, Arrival::Created, 0o666)?;
        fill(&mut draft.file)?;
        metadata::write(&draft.file, metadata)?;
        let _change = Change::begin();
        return Ok(draft.link_as_new(place).or_else(|_| draft.publish(place))?);
    };
    // A rename needs no right to the file that it replaces.
    rustix::fs::accessat(&place.folder, &place.name, Access::WRITE_OK, AtFlags::empty())?;
    let mut draft = Draft::new(&place.folder, Arrival::Rewritten, 0o600).or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            Draft::new(guard::open_folder(&settings.home)?, Arrival::Rewritten, 0o600)
        }
        _ => Err(error),
    })?;
    fill(&mut draft.file)?;
    metadata::write(&draft.file, metadata)?;
    rustix::fs::fchmod(&draft.file, Mode::from_raw_mode(mode & 0o777))?;
    let _change = Change::begin();
    // A rename would leave the file's other names with the old content.
    if place.stat().is_ok_and(|stat| guard::kind(&stat).is_file() && stat.st_nlink > 1) {
        return overwrite(place, &mut draft.file, metadata);
    }
    match draft.publish(place) {
        // The file is a mount of its own, or its folder is closed to us. At least all of the content has arrived.
        Err(Errno::BUSY | Errno::XDEV | Errno::ACCESS | Errno::PERM | Errno::ROFS) => {
            let written = overwrite(place, &mut draft.file, metadata);
            // Its temporary name goes within the change.
            drop(draft);
            written
        }
        outcome => Ok(outcome?),
    }
}

fn overwrite(place: &Place, content: &mut File, metadata: &Metadata) -> io::Result<()> {
    let handle = guard::open_at(&place.folder, &place.name, OFlags::NOFOLLOW)?;
    if !guard::kind(&rustix::fs::fstat(&handle)?).is_file() {
        return Err(Errno::INVAL.into());
    }
    let mut file = guard::reopen(&handle, OFlags::WRONLY | OFlags::TRUNC)?;
    content.rewind()?;
    io::copy(content, &mut file)?;
    metadata::clear(&file)?;
    metadata::write(&file, metadata)
}

impl Draft {
    fn new(folder: impl AsFd, arrival: Arrival, mode: u32) -> io::Result<Self> {
        let temporary = Place { folder: folder.as_fd().try_clone_to_owned()?, name: arrival.temporary_name().into() };
        let (flags, mode) = (OFlags::RDWR | OFlags::CLOEXEC, Mode::from_raw_mode(mode));
        let (file, is_named) = match rustix::fs::openat(&folder, ".", flags | OFlags::TMPFILE, mode) {
            Err(Errno::OPNOTSUPP) => {
                (rustix::fs::openat(&folder, &temporary.name, flags | OFlags::CREATE | OFlags::EXCL, mode)?, true)
            }
            file => (file?, false),
        };
        Ok(Self { file: file.into(), temporary, is_named })
    }

    /// Costs half of what [`Self::publish`] does, and fails if the name has been taken meanwhile.
    fn link_as_new(&self, Place { folder, name }: &Place) -> rustix::io::Result<()> {
        rustix::fs::linkat(CWD, guard::handle_path(&self.file), folder, name, AtFlags::SYMLINK_FOLLOW)?;
        // Watchers take this for the write, which they could not see.
        let time = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
        let written = Timestamps { last_access: time(UTIME_OMIT), last_modification: time(UTIME_NOW) };
        let _ = rustix::fs::utimensat(folder, name, &written, AtFlags::SYMLINK_NOFOLLOW);
        Ok(())
    }

    fn publish(&mut self, place: &Place) -> rustix::io::Result<()> {
        let Place { folder, name } = &self.temporary;
        if !self.is_named {
            rustix::fs::linkat(CWD, guard::handle_path(&self.file), folder, name, AtFlags::SYMLINK_FOLLOW)?;
            self.is_named = true;
        }
        self.temporary.rename(place)?;
        self.is_named = false;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.is_named {
            let _ = rustix::fs::unlinkat(&self.temporary.folder, &self.temporary.name, AtFlags::empty());
        }
    }
}
