//! Copies a sandbox's files with their modes, times, links, holes and user attributes. Sockets and pipes are left out.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr};
use std::fs::{File, FileTimes, Metadata, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{self as at, AtFlags, CWD, FileType, Mode, OFlags, SeekFrom, XattrFlags};
use rustix::io::Errno;

use super::cores::SpareCores;
use super::private_folder;
use super::walk::{entries, grant, pin};
use crate::linux::context::if_present;
use crate::linux::launch::Identity;
use crate::linux::sys;

const MAX_DEPTH: usize = 200;
/// The kernel's limit, on a value and on the list of names alike.
const MAX_ATTRIBUTE_BYTES: usize = 65536;

/// The `placeholders`, which are relative to `from`, are left out while they are empty.
/// It leaves no thread behind, so the caller may still fork.
pub fn tree(from: &Path, to: &Path, owner: Identity, placeholders: &[PathBuf]) -> io::Result<()> {
    private_folder().create(to)?;
    let job = Job { root: File::open(to)?, owner, placeholders, linked: Mutex::default(), cores: SpareCores::count() };
    Copier::new(&job).contents(&pin(CWD, from)?, &job.root, Path::new(""))
}

struct Job<'a> {
    root: File,
    owner: Identity,
    placeholders: &'a [PathBuf],
    /// The first copy of each inode that has several names, relative to `root`.
    linked: Mutex<HashMap<u64, PathBuf>>,
    cores: SpareCores,
}

/// One thread's part in a job.
struct Copier<'a> {
    job: &'a Job<'a>,
    buffer: Vec<u8>,
}

impl<'a> Copier<'a> {
    fn new(job: &'a Job) -> Self {
        Self { job, buffer: vec![0; MAX_ATTRIBUTE_BYTES] }
    }

    /// The cost is the kernel's, which makes one folder's files one at a time. So whole folders go to other threads.
    fn contents(&mut self, from: &File, to: &File, path: &Path) -> io::Result<()> {
        if path.components().count() > MAX_DEPTH {
            return Err(io::Error::other(format!("folders are nested more than {MAX_DEPTH} deep")));
        }
        let (job, entries) = (self.job, entries(from)?);
        let copy = |copier: &mut Self, name: &CStr| match if_present(pin(from, name))? {
            Some(pinned) => copier.entry(&pinned, to, name, path.join(OsStr::from_bytes(name.to_bytes()))),
            None => Ok(()),
        };
        job.cores.share(|helpers| {
            entries.iter().enumerate().try_for_each(|(at, (name, kind))| {
                let is_worth_a_thread = *kind == FileType::Directory && at + 1 < entries.len();
                if is_worth_a_thread && helpers.try_start(|| copy(&mut Self::new(job), name))? {
                    return Ok(());
                }
                copy(self, name)
            })
        })
    }

    fn entry(&mut self, pinned: &File, to: &File, name: &CStr, path: PathBuf) -> io::Result<()> {
        let (job, metadata) = (self.job, pinned.metadata()?);
        if metadata.is_symlink() {
            at::symlinkat(at::readlinkat(pinned, c"", Vec::new())?, to, name)?;
            return job.owner.give_at(to, name);
        }
        // Held until the first copy is whole, since another thread may be at another of its names.
        let has_twins = metadata.is_file() && metadata.nlink() > 1;
        let mut linked = has_twins.then(|| job.linked.lock().expect("copying does not panic"));
        if let Some(first) = linked.as_ref().and_then(|linked| linked.get(&metadata.ino())) {
            return Ok(at::linkat(&job.root, first, to, name, AtFlags::empty())?);
        }
        let placeholder = job.placeholders.contains(&path);
        if !metadata.is_dir() && (!metadata.is_file() || placeholder && metadata.len() == 0) {
            return Ok(());
        }
        // The copy keeps these bits, so that many creates can read a snapshot at once without changing it.
        let readable = if metadata.is_dir() { 0o500 } else { 0o400 };
        let original = grant(pinned, readable)?;
        let copied = self.file_or_folder(pinned, &metadata, to, name, &path).and_then(|copy| {
            job.owner.give_at(to, name)?;
            copy.set_permissions(Permissions::from_mode(metadata.mode() & 0o1777 | readable))?;
            copy.set_times(FileTimes::new().set_modified(metadata.modified()?))
        });
        if let Some(original) = original {
            std::fs::set_permissions(sys::path_of(pinned), original)?;
        }
        if placeholder {
            // This fails for a folder that has been put to use.
            let _ = at::unlinkat(to, name, AtFlags::REMOVEDIR);
        }
        if let Some(linked) = linked.as_mut().filter(|_| copied.is_ok()) {
            linked.insert(metadata.ino(), path);
        }
        copied
    }

    fn file_or_folder(
        &mut self,
        pinned: &File,
        of: &Metadata,
        to: &File,
        name: &CStr,
        path: &Path,
    ) -> io::Result<File> {
        let source = File::open(sys::path_of(pinned))?;
        let create = |flags| at::openat(to, name, flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR).map(File::from);
        let copy;
        if of.is_dir() {
            at::mkdirat(to, name, Mode::RWXU)?;
            copy = create(OFlags::DIRECTORY)?;
            self.contents(pinned, &copy, path)?;
        } else {
            copy = create(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
            copy_data(&source, &copy, of.len())?;
        }
        self.attributes(&source, &copy)?;
        Ok(copy)
    }

    fn attributes(&mut self, from: &File, to: &File) -> io::Result<()> {
        let names = match at::flistxattr(from, &mut self.buffer[..]) {
            Err(Errno::NOTSUP) => return Ok(()),
            length => self.buffer[..length?].to_vec(),
        };
        for name in names.split(|&byte| byte == 0).filter(|name| name.starts_with(b"user.")) {
            let length = at::fgetxattr(from, name, &mut self.buffer[..])?;
            at::fsetxattr(to, name, &self.buffer[..length], XattrFlags::empty())?;
        }
        Ok(())
    }
}

/// Skips holes: a sparse file must not fill the host's disk when it is copied.
fn copy_data(from: &File, mut to: &File, length: u64) -> io::Result<()> {
    let mut offset = 0;
    while offset < length {
        let start = match at::seek(from, SeekFrom::Data(offset)) {
            Err(Errno::NXIO) => break,
            start => start?,
        };
        offset = at::seek(from, SeekFrom::Hole(start))?;
        at::seek(from, SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(offset - start), &mut to)?;
    }
    if offset == length { Ok(()) } else { to.set_len(length) }
}
