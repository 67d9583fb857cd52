//! The mark of what `serve` made: a file in the folder of the sandbox or snapshot.
//!
//! There no sandbox can see or forge it, as one could a label, and it goes when its subject does.

use std::{
    fs::File,
    io::{self, BufReader, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

const FORMAT: u32 = 1;
const FILE: &str = "serve.json";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    note: T,
}

/// The notes on sandboxes, or those on snapshots.
pub struct Notes(PathBuf);

/// While this is held, no other `serve` takes the subject as its own.
pub struct Claim(File);

impl Claim {
    /// Makes the note outlast a loss of power.
    pub fn persist(&self) -> io::Result<()> {
        self.0.sync_all()
    }
}

impl Notes {
    pub fn within(folder: &Path) -> Self {
        Self(folder.into())
    }

    /// Here and below, `id` comes from the store and never from a request.
    pub fn write(&self, id: &str, note: &impl Serialize) -> io::Result<Claim> {
        let mut file = File::create_new(self.path(id))?;
        file.lock()?;
        file.write_all(&serde_json::to_vec(&Versioned { format: FORMAT, note })?)?;
        Ok(Claim(file))
    }

    /// `None` for what `serve` did not make, or made in a format that this release does not know.
    pub fn read<T: DeserializeOwned>(&self, id: &str) -> Option<T> {
        parse(&File::open(self.path(id)).ok()?)
    }

    /// As `read`, and `None` too for what a running `serve` has.
    pub fn claim<T: DeserializeOwned>(&self, id: &str, wanted: impl Fn(&T) -> bool) -> Option<(T, Claim)> {
        let file = File::open(self.path(id)).ok()?;
        let note = parse(&file).filter(wanted)?;
        file.try_lock().ok()?;
        Some((note, Claim(file)))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.0.join(id).join(FILE)
    }
}

fn parse<T: DeserializeOwned>(file: &File) -> Option<T> {
    let Versioned { format, note } = serde_json::from_reader(BufReader::new(file)).ok()?;
    (format == FORMAT).then_some(note)
}
