//! One sandbox of this server, and its life as E2B has it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use abx_confine::{Error, Record, SocketPath, Store};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{failure::Result, grants::Grants, metrics::History, notes::Claim, secrets::Tokens};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// A supervisor can only kill at the end of a lifetime. A sandbox that is to pause instead gets this much more, which
/// it uses only while no `serve` is there to pause it.
const REPRIEVE: Duration = Duration::from_secs(30 * 24 * 3600);

/// What was asked for. It is stored as the sandbox's note.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub template: String,
    pub timeout: Duration,
    pub env: BTreeMap<String, String>,
    pub grants: Grants,
    pub auto_pause: bool,
    pub auto_resume: bool,
    pub public_traffic: bool,
}

impl Terms {
    /// The supervisor's lifetime for a timeout.
    pub fn lifetime(&self, timeout: Duration) -> Duration {
        if self.auto_pause { timeout + REPRIEVE } else { timeout }
    }
}

pub struct Sandbox {
    pub id: String,
    pub terms: Terms,
    pub tokens: Tokens,
    pub socket: SocketPath,
    pub history: History,
    /// Its deadline has moved, or it has gone.
    pub changed: Arc<Notify>,
    store: Store,
    /// Locked by whoever reads the state in order to change it.
    claim: Mutex<Claim>,
}

impl Sandbox {
    pub fn new(store: &Store, id: &str, terms: Terms, tokens: Tokens, claim: Claim) -> Result<Self> {
        Ok(Self {
            id: id.into(),
            terms,
            tokens,
            socket: store.socket(id)?,
            history: History::default(),
            changed: Arc::default(),
            store: store.clone(),
            claim: claim.into(),
        })
    }

    /// With `end_at` as the client is to see it.
    pub fn record(&self) -> Result<Record> {
        let mut record = self.store.get(&self.id)?;
        record.end_at -= self.terms.lifetime(Duration::ZERO);
        Ok(record)
    }

    pub fn set_timeout(&self, timeout: Duration) -> Result<()> {
        let _turn = self.turn();
        self.end_in(timeout)
    }

    /// False if it was paused already.
    pub fn pause(&self) -> Result<bool> {
        self.pause_if(|_| true)
    }

    pub fn pause_if_due(&self) -> Result<bool> {
        self.pause_if(|record| self.terms.auto_pause && record.end_at <= SystemTime::now())
    }

    /// False if it was running already, and then nothing changes.
    pub fn resume(&self, timeout: Duration) -> Result<bool> {
        let _turn = self.turn();
        let paused = self.record()?.paused;
        if paused {
            // The timeout comes first: what was left of the old one may be nothing.
            self.end_in(timeout)?;
            self.store.resume(&self.id)?;
        }
        Ok(paused)
    }

    /// As `set_timeout`, but never shortens.
    pub fn extend(&self, timeout: Duration) -> Result<()> {
        let _turn = self.turn();
        if self.record()?.end_at < SystemTime::now() + timeout { self.end_in(timeout) } else { Ok(()) }
    }

    pub fn kill(&self) -> Result<()> {
        Ok(self.store.kill(&self.id)?)
    }

    /// As the server stops: ends it, unless it is paused or is one that pauses. True if it stays.
    pub fn retire(&self) -> Result<bool> {
        let stays = self.terms.auto_pause || self.record()?.paused;
        if stays { self.pause().map(drop) } else { self.kill() }.map(|()| stays)
    }

    fn pause_if(&self, wanted: impl FnOnce(&Record) -> bool) -> Result<bool> {
        let claim = self.turn();
        let record = self.record()?;
        let pausing = !record.paused && wanted(&record);
        if pausing {
            claim.persist()?;
            self.store.pause(&self.id)?;
        }
        Ok(pausing)
    }

    fn end_in(&self, timeout: Duration) -> Result<()> {
        self.store.set_timeout(&self.id, self.terms.lifetime(timeout))?;
        self.changed.notify_one();
        Ok(())
    }

    fn turn(&self) -> MutexGuard<'_, Claim> {
        self.claim.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether it does not exist or is someone else's, the answer is the same.
pub fn not_found(id: &str) -> crate::failure::Failure {
    Error::NotFound(id.into()).into()
}
