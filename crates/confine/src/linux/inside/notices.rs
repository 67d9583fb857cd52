//! What the supervisor tells the daemon, in a few shared bytes: writing never waits. All that is read back is
//! whether a file call is under way.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

const WORD: usize = size_of::<u32>();
/// The first word says whether the sandbox is paused. This many pids follow.
const VICTIMS: usize = 64;
/// The word that says whether a snapshot is being taken.
const FILES_HELD: usize = 1 + VICTIMS;
/// The word that counts the daemon's changes to files that are under way.
const CHANGES: usize = FILES_HELD + 1;

pub struct Notices {
    pub(super) file: File,
    changes: Mutex<u32>,
}

/// While it lives, the daemon starts no change to files.
pub(crate) struct FilesHeld<'a>(&'a Notices);

impl Drop for FilesHeld<'_> {
    fn drop(&mut self) {
        let _ = self.0.write(FILES_HELD, 0);
    }
}

impl Notices {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self::over(memfd_create("notices", MemfdFlags::CLOEXEC)?.into()))
    }

    pub(super) fn over(file: File) -> Self {
        Self { file, changes: Mutex::new(0) }
    }

    /// Waits for any snapshot, and keeps the next from starting until [`Self::end_change`].
    pub fn begin_change(&self) {
        // Each side writes its own word before it reads the other's, so they cannot both go ahead.
        self.count_change(1);
        while self.read(FILES_HELD) != [0] {
            self.count_change(-1);
            std::thread::sleep(Duration::from_millis(5));
            self.count_change(1);
        }
    }

    pub fn end_change(&self) {
        self.count_change(-1);
    }

    fn count_change(&self, step: i32) {
        let mut changes = self.changes.lock().unwrap_or_else(PoisonError::into_inner);
        *changes = changes.saturating_add_signed(step);
        let _ = self.write(CHANGES, *changes);
    }

    pub(crate) fn hold_files(&self) -> io::Result<FilesHeld<'_>> {
        self.write(FILES_HELD, 1).map(|()| FilesHeld(self))
    }

    pub(crate) fn changing_files(&self) -> bool {
        self.read(CHANGES) != [0]
    }

    /// While this holds, the daemon must start nothing new.
    pub fn paused(&self) -> bool {
        self.read(0) != [0]
    }

    /// Whether the command with this pid, or a descendant, was killed for memory. It says so once.
    pub fn take_out_of_memory(&self, pid: u32) -> bool {
        let index = self.read::<VICTIMS>(1).iter().position(|&victim| victim == pid);
        index.is_some_and(|index| self.write(1 + index, 0).is_ok())
    }

    pub(crate) fn set_paused(&self, paused: bool) -> io::Result<()> {
        self.write(0, paused.into())
    }

    /// `serial` counts the kills so far: the oldest notices make way for new ones.
    pub(crate) fn post_out_of_memory(&self, serial: usize, command: u32) -> io::Result<()> {
        self.write(1 + serial % VICTIMS, command)
    }

    fn read<const N: usize>(&self, index: usize) -> [u32; N] {
        let mut words = [[0; WORD]; N];
        // What was never written reads as zero.
        let _ = self.file.read_at(words.as_flattened_mut(), (index * WORD) as u64);
        words.map(u32::from_ne_bytes)
    }

    fn write(&self, index: usize, value: u32) -> io::Result<()> {
        self.file.write_all_at(&value.to_ne_bytes(), (index * WORD) as u64)
    }
}
