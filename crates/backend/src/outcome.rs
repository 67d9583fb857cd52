//! A command, and what became of it.

use std::{fmt::Display, time::Duration};

const MARKER: &str = "\n...(truncated)";

pub struct Job {
    pub command: String,
    pub work_dir: String,
    pub timeout: Option<Duration>,
    /// For each stream. A command that prints more is killed.
    pub max_output_bytes: usize,
}

impl Job {
    pub(crate) fn argv(&self) -> [&str; 4] {
        ["/bin/sh", "-c", "--", &self.command]
    }
}

#[derive(Default)]
pub struct Outcome {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Set only if the command exited by itself, within its limits.
    pub raw_exit_code: Option<i32>,
    pub timed_out: bool,
    /// Why the command could not be started, or followed to its end.
    pub failure: Option<String>,
}

impl Outcome {
    pub fn exit_code(&self) -> i32 {
        if self.timed_out { 124 } else { i32::from(self.raw_exit_code != Some(0)) }
    }

    pub(crate) fn failed(mut self, problem: impl Display) -> Self {
        if !self.stderr.is_empty() && !self.stderr.ends_with(b"\n") {
            self.stderr.push(b'\n');
        }
        self.stderr.extend(format!("{problem}\n").bytes());
        Self { failure: Some(problem.to_string()), ..self }
    }

    pub(crate) fn overflows(&self, cap: usize) -> bool {
        self.stdout.len().max(self.stderr.len()) > cap
    }

    pub(crate) fn within(self, cap: usize) -> Self {
        let raw_exit_code = self.raw_exit_code.filter(|_| !self.overflows(cap));
        Self { stdout: truncate(self.stdout, cap), stderr: truncate(self.stderr, cap), raw_exit_code, ..self }
    }
}

/// Keeps at most `cap` bytes of UTF-8, in whole characters, and marks the cut.
pub fn truncate(mut bytes: Vec<u8>, cap: usize) -> Vec<u8> {
    if bytes.len() > cap {
        let starts_character = |&at: &usize| bytes[at] & 0xC0 != 0x80;
        bytes.truncate((cap.saturating_sub(3)..=cap).rfind(starts_character).unwrap_or(cap));
        bytes.extend(MARKER.bytes());
    }
    bytes
}
