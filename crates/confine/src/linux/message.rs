//! What the caller and a supervisor say to each other, one JSON line each way.
//!
//! A supervisor outlives the release that started it, so [`Request`] and its replies belong to the state folder's format.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Env;
use super::state::StateFolder;
use crate::{Spec, Workspace};

/// A new supervisor's instructions. It replies with a `Result<Record, Error>`.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub state: StateFolder,
    pub host_env: Env,
    pub executable: PathBuf,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Create(Spec),
    /// Creates one that ends when the supervisor's standard input does.
    Attach(Workspace),
    /// Starts a paused sandbox whose processes are gone, on the files that it left.
    Revive(String),
}

/// Each is answered with a `Result<_, Error>`.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Kill,
    SetTimeout(Duration),
    Pause,
    Resume,
    Expose(u16),
    Snapshot,
}

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(from: impl Read) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(from).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
