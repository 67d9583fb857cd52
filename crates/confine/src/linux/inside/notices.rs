//! What the supervisor tells the daemon, in a few shared bytes: writing never waits, and nothing is read back.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, memfd_create};

const WORD: usize = size_of::<u32>();
/// The first word says whether the sandbox is paused. This many pids follow.
const VICTIMS: usize = 64;

pub struct Notices(pub(super) File);

impl Notices {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(memfd_create("notices", MemfdFlags::CLOEXEC)?.into()))
    }

    /// While this holds, the daemon must start nothing new.
    pub fn paused(&self) -> bool {
        self.read::<1>() != [0]
    }

    /// Whether the command with this pid, or a descendant, was killed for memory. It says so once.
    pub fn take_out_of_memory(&self, pid: u32) -> bool {
        let index = self.read::<{ 1 + VICTIMS }>()[1..].iter().position(|&victim| victim == pid);
        index.is_some_and(|index| self.write(1 + index, 0).is_ok())
    }

    pub(crate) fn set_paused(&self, paused: bool) -> io::Result<()> {
        self.write(0, paused.into())
    }

    /// `serial` counts the kills so far: the oldest notices make way for new ones.
    pub(crate) fn post_out_of_memory(&self, serial: usize, command: u32) -> io::Result<()> {
        self.write(1 + serial % VICTIMS, command)
    }

    fn read<const N: usize>(&self) -> [u32; N] {
        let mut words = [[0; WORD]; N];
        // What was never written reads as zero.
        let _ = self.0.read_at(words.as_flattened_mut(), 0);
        words.map(u32::from_ne_bytes)
    }

    fn write(&self, index: usize, value: u32) -> io::Result<()> {
        self.0.write_all_at(&value.to_ne_bytes(), (index * WORD) as u64)
    }
}
