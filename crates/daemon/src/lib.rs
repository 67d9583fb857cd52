//! The server inside a local sandbox: envd's protocol, over a Unix socket.

use std::{collections::BTreeMap, io, os::unix::net::UnixListener, path::PathBuf};

pub struct Settings {
    /// The one account that exists.
    pub user: String,
    pub home: PathBuf,
    /// Where a command starts unless it says otherwise.
    pub workdir: PathBuf,
    /// Every command's base environment.
    pub env: BTreeMap<String, String>,
}

/// Serves until the process is killed.
pub fn serve(_listener: UnixListener, _settings: Settings) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
