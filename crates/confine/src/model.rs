//! What callers ask for, and what they are told.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A sandbox to create.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    /// `base`, or the id of a snapshot.
    pub template: String,
    pub lifetime: Duration,
    pub env: BTreeMap<String, String>,
    pub metadata: BTreeMap<String, String>,
    pub mounts: Vec<Mount>,
    pub network: Network,
    pub memory_mib: Option<u64>,
    pub cpus: Option<u32>,
}

/// A sandbox around a folder of the host, which lasts only as long as its caller holds it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Workspace {
    /// Absolute, and seen at the same path.
    pub folder: Option<PathBuf>,
    /// Whether that folder, and the sandbox's own home and `/tmp`, can be written.
    pub writable: bool,
    /// The host's network, or none.
    pub network: bool,
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, String>,
    /// Launch with this copy of bubblewrap, and nothing else.
    pub bubblewrap: Option<PathBuf>,
}

/// Holds a [`Workspace`]'s sandbox, which ends when this is dropped or the process dies.
pub struct Attached {
    pub id: String,
    pub(crate) _tether: std::process::ChildStdin,
}

/// A host file or folder that the sandbox may see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    /// Absolute, on the host.
    pub host: PathBuf,
    /// Absolute, in the sandbox.
    pub path: PathBuf,
    pub writable: bool,
    /// Whether a writable mount's top-level `.git` is writable too.
    pub writable_git: bool,
}

/// What the sandbox may reach besides its own loopback.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Network {
    None,
    Host,
    /// Names (`example.com`, `*.example.org`) and addresses, through the supervisor's proxy.
    Allow(Vec<String>),
}

/// A sandbox that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub template: String,
    pub paused: bool,
    pub started_at: SystemTime,
    pub end_at: SystemTime,
    pub lifetime: Duration,
    pub metadata: BTreeMap<String, String>,
    pub memory_mib: Option<u64>,
    pub cpus: Option<u32>,
}

/// A copy of a sandbox's own folders, which `create` takes as a template.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: String,
    pub sandbox_id: String,
    pub created_at: SystemTime,
}
