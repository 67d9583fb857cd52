//! Reading `/proc`. A process may end at any moment, so whatever cannot be read is simply absent.

use std::fs;
use std::path::{Path, PathBuf};

/// The processes in a `/proc`, or the threads in a `task` folder.
pub fn numbered(folder: impl AsRef<Path>) -> impl Iterator<Item = (u32, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
}

/// A file of `Name: value` lines. The kernel escapes line breaks in the names that a process chooses.
pub struct Fields(pub String);

impl Fields {
    pub fn read(path: impl AsRef<Path>) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned()))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| field(line, name))
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.lines().find_map(|line| number(line, name))
    }
}

fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    Some(line.strip_prefix(name)?.strip_prefix(':')?.trim())
}

pub fn number(line: &str, name: &str) -> Option<u64> {
    field(line, name)?.trim_end_matches(" kB").parse().ok()
}
