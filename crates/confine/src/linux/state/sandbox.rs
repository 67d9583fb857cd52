//! A sandbox's record on disk.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Lock, Slot};
use crate::linux::launch::Identity;
use crate::linux::view::{HOME, NPM_PREFIX};
use crate::{Record, Spec};

pub const DAEMON_SOCKET: &str = "daemon.sock";
pub const CONTROL_SOCKET: &str = "control.sock";
/// Each one's path inside, and its name among the sandbox's files.
pub const OWN_FOLDERS: [(&str, &str); 4] =
    [(HOME, "home"), ("/tmp", "tmp"), ("/var/tmp", "var-tmp"), (NPM_PREFIX, "npm")];

/// Longer than anyone waits, and short enough for every clock to add.
const FOREVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    pub spec: Spec,
    pub identity: Identity,
    /// What was made among its files only for mounts to land on.
    #[serde(default)]
    pub placeholders: Vec<PathBuf>,
    /// It ends with the process that created it.
    #[serde(default)]
    pub attached: bool,
    started_at: SystemTime,
    clock: Clock,
}

/// A pause stops the lifetime too.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Clock {
    Running { end_at: SystemTime },
    Paused { remaining: Duration },
}

impl Stored {
    pub fn new(spec: Spec, identity: Identity) -> Self {
        let started_at = SystemTime::now();
        Self {
            clock: Clock::Running { end_at: started_at + spec.lifetime.min(FOREVER) },
            spec,
            identity,
            placeholders: Vec::new(),
            attached: false,
            started_at,
        }
    }

    /// Reads the record, or clears the folder if a crash or a reboot left it behind. A paused sandbox is kept.
    pub fn load(slot: &Slot) -> io::Result<Option<Self>> {
        let unattended = slot.try_lock(Lock::Shared)?;
        let stored = slot.read::<Self>()?;
        if unattended && !stored.as_ref().is_some_and(Self::paused) {
            return slot.remove().map(|()| None);
        }
        Ok(stored)
    }

    pub fn save(&self, slot: &Slot) -> io::Result<()> {
        slot.write(self, self.paused())
    }

    pub fn paused(&self) -> bool {
        matches!(self.clock, Clock::Paused { .. })
    }

    /// For a paused sandbox, when it would end if it were resumed now.
    pub fn end_at(&self) -> SystemTime {
        match self.clock {
            Clock::Running { end_at } => end_at,
            Clock::Paused { remaining } => SystemTime::now() + remaining,
        }
    }

    pub fn with_lifetime(&self, lifetime: Duration) -> Self {
        let spec = Spec { lifetime, ..self.spec.clone() };
        let remaining = lifetime.min(FOREVER);
        Self { spec, clock: Clock::Paused { remaining }, ..self.clone() }.with_paused(self.paused())
    }

    pub fn with_paused(&self, paused: bool) -> Self {
        let clock = match (self.clock, paused) {
            (Clock::Running { end_at }, true) => {
                Clock::Paused { remaining: end_at.duration_since(SystemTime::now()).unwrap_or_default() }
            }
            (Clock::Paused { .. }, false) => Clock::Running { end_at: self.end_at() },
            (clock, _) => clock,
        };
        Self { clock, ..self.clone() }
    }

    pub fn record(&self, id: &str) -> Record {
        Record {
            id: id.into(),
            template: self.spec.template.clone(),
            paused: self.paused(),
            started_at: self.started_at,
            end_at: self.end_at(),
            lifetime: self.spec.lifetime,
            metadata: self.spec.metadata.clone(),
            memory_mib: self.spec.memory_mib,
            cpus: self.spec.cpus,
        }
    }
}
