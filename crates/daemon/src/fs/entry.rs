//! Describes a file as envd does.

use std::{ffi::OsStr, io, os::fd::OwnedFd, path::Path, sync::LazyLock};

use abx_wire::{
    Timestamp,
    filesystem::{self, Entry},
};
use rustix::{
    fs::{AtFlags, FileType, OFlags, Stat},
    process,
};

use super::{
    guard::{self, Place},
    metadata,
    paths::{base_name, names_a_folder},
};
use crate::Settings;

/// Years 1 to 9999, which is all that a timestamp can say.
const SECONDS: (i64, i64) = (-62_135_596_800, 253_402_300_799);

static OWN_IDS: LazyLock<(u32, u32)> = LazyLock::new(|| (process::getuid().as_raw(), process::getgid().as_raw()));

pub fn at(settings: &Settings, path: &Path) -> io::Result<Entry> {
    if names_a_folder(path) {
        return within(settings, &guard::open_folder(path)?, ".".as_ref(), path);
    }
    let place = Place::of(path)?;
    within(settings, &place.folder, &place.name, path)
}

/// A link has its own size and permissions, and its target's type, mode and metadata.
pub fn within(settings: &Settings, folder: &OwnedFd, name: &OsStr, path: &Path) -> io::Result<Entry> {
    let stat = rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
    let is_link = guard::kind(&stat).is_symlink();
    // Few files need opening, and skipping the others makes a listing several times faster.
    let needed = is_link || metadata::may_exist(path);
    let handle = needed.then(|| guard::open_at(folder, name, OFlags::empty()).ok()).flatten();
    let target = if is_link { handle.as_ref().and_then(|handle| rustix::fs::fstat(handle).ok()) } else { Some(stat) };
    let target_path =
        || handle.as_ref().and_then(|handle| guard::real_path(handle).ok()).unwrap_or_else(|| path.to_owned());
    let kind = match target.as_ref().map(guard::kind) {
        Some(FileType::RegularFile) => filesystem::FileType::File,
        Some(FileType::Directory) => filesystem::FileType::Directory,
        _ => filesystem::FileType::Unspecified,
    };
    Ok(Entry {
        name: base_name(path),
        r#type: kind.into(),
        path: path.to_string_lossy().into_owned(),
        size: stat.st_size,
        mode: target.map_or(0, |target| target.st_mode & 0o777),
        permissions: permissions(&stat),
        owner: account(settings, stat.st_uid, OWN_IDS.0),
        group: account(settings, stat.st_gid, OWN_IDS.1),
        modified_time: Some(Timestamp {
            seconds: stat.st_mtime.clamp(SECONDS.0, SECONDS.1),
            nanos: stat.st_mtime_nsec as i32,
        }),
        symlink_target: is_link.then(|| target_path().to_string_lossy().into_owned()),
        metadata: handle.as_ref().map(metadata::read).unwrap_or_default(),
    })
}

fn account(settings: &Settings, id: u32, own: u32) -> String {
    match id {
        _ if id == own => settings.user.clone(),
        0 => "root".to_owned(),
        _ => id.to_string(),
    }
}

/// Go's notation: a letter for each thing that is special about the file, or a dash, then the nine bits.
fn permissions(stat: &Stat) -> String {
    let (kind, mode) = (guard::kind(stat), stat.st_mode);
    let marks = [
        ('d', kind.is_dir()),
        ('L', kind.is_symlink()),
        ('D', kind.is_block_device() || kind.is_char_device()),
        ('p', kind.is_fifo()),
        ('S', kind.is_socket()),
        ('u', mode & libc::S_ISUID != 0),
        ('g', mode & libc::S_ISGID != 0),
        ('c', kind.is_char_device()),
        ('t', mode & libc::S_ISVTX != 0),
    ];
    let mut text = String::with_capacity(12);
    text.extend(marks.into_iter().filter_map(|(mark, applies)| applies.then_some(mark)));
    if text.is_empty() {
        text.push('-');
    }
    text.extend(
        "rwxrwxrwx".char_indices().map(|(index, letter)| if mode & (0o400 >> index) == 0 { '-' } else { letter }),
    );
    text
}
