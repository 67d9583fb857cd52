//! Reads a file with no process started, where that gives what `cat` would.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

const MAX_DIRECT_BYTES: u64 = 64 << 20;

/// A regular file's content. Whatever else is left to `cat`: a failure, a file over the `cap`, a pipe that needs the time
/// limit, and one with no size, such as `/proc/self/environ`, whose reader matters.
pub fn read_ordinary(path: &Path, cap: u64) -> Option<Vec<u8>> {
    let cap = cap.min(MAX_DIRECT_BYTES);
    let length = fs::metadata(path).ok().filter(|found| found.is_file() && (1..=cap).contains(&found.len()))?.len();
    let mut options = File::options();
    // In case a pipe has taken its place since.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits() as i32);
    let mut content = Vec::with_capacity(length as usize);
    let read = options.read(true).open(path).ok()?.take(cap + 1).read_to_end(&mut content).ok()?;
    (1..=cap).contains(&(read as u64)).then_some(content)
}
