//! Follows the changes in a folder, through inotify.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    io,
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use abx_wire::{
    Code, Status,
    filesystem::{Event, EventType, WatchRequest},
};
use rustix::{
    fs::{
        OFlags,
        inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    },
    io::Errno,
};

use super::{entry, guard, listing::existing_folder, resolve, staging::Arrival};
use crate::{
    Settings,
    failure::{invalid, is_missing, reason},
};

/// NFS, CIFS, SMB, SMB2 and FUSE, where a change made elsewhere raises no event.
const NETWORK_FILESYSTEMS: [u32; 5] = [0x6969, 0xFF53_4D42, 0x517B, 0xFE53_4D42, 0x6573_5546];
const READ_BYTES: usize = 32 << 10;

pub struct Watch {
    settings: &'static Settings,
    pub inotify: Arc<OwnedFd>,
    root: PathBuf,
    request: WatchRequest,
    /// Each watched folder, relative to the root.
    folders: HashMap<i32, PathBuf>,
    /// The rename of a temporary file of ours whose second half is still to come.
    arriving: HashMap<u32, Arrival>,
    events: Vec<Event>,
}

impl Watch {
    pub fn open(settings: &'static Settings, request: WatchRequest) -> Result<Self, Status> {
        let root = resolve(settings, &request.path)?;
        let folder = existing_folder(&root)?;
        let is_remote =
            rustix::fs::fstatfs(&folder).is_ok_and(|mount| NETWORK_FILESYSTEMS.contains(&(mount.f_type as u32)));
        if is_remote && !request.allow_network_mounts {
            return Err(invalid(format!("cannot watch path on network filesystem: {}", root.display())));
        }
        let inotify =
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(|error| broken(error.into()))?;
        let mut watch = Self {
            settings,
            inotify: inotify.into(),
            root,
            request,
            folders: HashMap::new(),
            arriving: HashMap::new(),
            events: Vec::new(),
        };
        watch.add_tree(PathBuf::new(), false).map_err(broken)?;
        Ok(watch)
    }

    /// The events of one read; `None` if the kernel had nothing.
    pub fn read(&mut self) -> Result<Option<Vec<Event>>, Status> {
        let (inotify, mut buffer) = (self.inotify.clone(), [MaybeUninit::uninit(); READ_BYTES]);
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        loop {
            let change = match reader.next() {
                Err(Errno::AGAIN) => return Ok(None),
                change => change.map_err(|error| broken(error.into()))?,
            };
            if change.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return Err(overflowed());
            }
            let name = OsStr::from_bytes(change.file_name().unwrap_or_default().to_bytes());
            self.note(change.wd(), change.events(), change.cookie(), name).map_err(broken)?;
            if reader.is_buffer_empty() {
                return Ok(Some(std::mem::take(&mut self.events)));
            }
        }
    }

    fn note(&mut self, watched: i32, flags: ReadFlags, cookie: u32, name: &OsStr) -> io::Result<()> {
        if flags.contains(ReadFlags::IGNORED) {
            self.folders.remove(&watched);
        }
        let Some(folder) = self.folders.get(&watched) else { return Ok(()) };
        // What happens to a folder itself is reported by the one above it.
        if name.is_empty() && !folder.as_os_str().is_empty() {
            return Ok(());
        }
        let path = folder.join(if name.is_empty() { ".".as_ref() } else { name });
        if let Some(arrival) = Arrival::of(name) {
            if flags.contains(ReadFlags::MOVED_FROM) {
                self.arriving.insert(cookie, arrival);
            }
            return Ok(());
        }
        // A change to an upload that has no name yet is reported under `#` and its inode's number.
        if flags == ReadFlags::ATTRIB
            && name.as_bytes().starts_with(b"#")
            && entry::at(self.settings, &self.root.join(&path)).is_err()
        {
            return Ok(());
        }
        let kinds: &[_] = match self.arriving.remove(&cookie) {
            Some(Arrival::Created) => &[EventType::Create, EventType::Write],
            Some(Arrival::Rewritten) => &[EventType::Write],
            _ if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) => &[EventType::Create],
            _ if flags.intersects(ReadFlags::MOVED_FROM | ReadFlags::MOVE_SELF) => &[EventType::Rename],
            _ if flags.intersects(ReadFlags::DELETE | ReadFlags::DELETE_SELF) => &[EventType::Remove],
            _ if flags.contains(ReadFlags::MODIFY) => &[EventType::Write],
            _ if flags.contains(ReadFlags::ATTRIB) => &[EventType::Chmod],
            _ => &[],
        };
        kinds.iter().for_each(|&kind| self.report(&path, kind));
        if self.request.recursive && flags.contains(ReadFlags::ISDIR) {
            if flags.contains(ReadFlags::MOVED_FROM) {
                for (watched, _) in self.folders.extract_if(|_, folder| folder.starts_with(&path)) {
                    let _ = inotify::remove_watch(&self.inotify, watched);
                }
            } else if kinds == [EventType::Create] {
                self.add_tree(path, flags.contains(ReadFlags::CREATE))?;
            }
        }
        Ok(())
    }

    /// A new folder may have been filled before its watch began: `is_new` reports what it holds as created.
    fn add_tree(&mut self, top: PathBuf, is_new: bool) -> io::Result<()> {
        let mut waiting = vec![top];
        while let Some(folder) = waiting.pop() {
            let is_root = folder.as_os_str().is_empty();
            let contents = match self.add(&folder, is_root) {
                Err(error) if !is_root && (is_missing(&error) || error.kind() == io::ErrorKind::PermissionDenied) => {
                    continue;
                }
                contents => contents?,
            };
            for (name, is_folder) in contents.into_iter().filter(|(name, _)| Arrival::of(name).is_none()) {
                let path = folder.join(name);
                if is_new {
                    self.report(&path, EventType::Create);
                }
                if is_folder {
                    waiting.push(path);
                }
            }
        }
        Ok(())
    }

    /// Watches one folder. For a recursive watch, gives the names in it and which of them are folders.
    fn add(&mut self, folder: &Path, is_root: bool) -> io::Result<Vec<(OsString, bool)>> {
        let follow = if is_root { OFlags::empty() } else { OFlags::NOFOLLOW };
        let handle = guard::open_at(rustix::fs::CWD, self.root.join(folder), OFlags::DIRECTORY | follow)?;
        let changes =
            WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::MOVE | WatchFlags::DELETE;
        let flags = changes | WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF | WatchFlags::EXCL_UNLINK;
        self.folders.insert(inotify::add_watch(&self.inotify, guard::handle_path(&handle), flags)?, folder.to_owned());
        if !self.request.recursive {
            return Ok(Vec::new());
        }
        let describe =
            |entry: std::fs::DirEntry| (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        guard::handle_path(&handle).read_dir()?.map(|entry| entry.map(describe)).collect()
    }

    fn report(&mut self, path: &Path, kind: EventType) {
        let has_entry = self.request.include_entry && !matches!(kind, EventType::Remove | EventType::Rename);
        let entry = has_entry.then(|| entry::at(self.settings, &self.root.join(path)).ok()).flatten();
        self.events.push(Event { name: path.to_string_lossy().into_owned(), r#type: kind.into(), entry });
    }
}

pub fn overflowed() -> Status {
    Status::new(Code::ResourceExhausted, "watcher error: changes came faster than they were read, and some were lost")
}

pub fn broken(error: io::Error) -> Status {
    match error.raw_os_error() {
        Some(libc::ENOSPC | libc::EMFILE) => {
            Status::new(Code::ResourceExhausted, "watcher error: a limit in the host's fs.inotify settings was reached")
        }
        Some(libc::EACCES) => Status::new(Code::PermissionDenied, "watcher error: permission denied"),
        _ => Status::new(Code::Internal, format!("watcher error: {}", reason(&error))),
    }
}
