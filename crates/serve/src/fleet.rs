//! The sandboxes that this server hands out: those it made, and those left by an earlier one with no wider grants.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak},
    time::{Duration, SystemTime},
};

use abx_confine::{Spec, Store};
use http::StatusCode;
use tokio::{sync::Notify, task::spawn_blocking};

use crate::{
    failure::{Failure, Result},
    grants::Grants,
    metrics::{self, Sample},
    notes::{Claim, Notes},
    sandbox::{self, Sandbox, Terms},
    secrets::ApiKey,
    snapshots::{BASE_TEMPLATE, Snapshots},
};

/// The longest between two looks at a sandbox. Deadlines are on the wall clock, which a timer does not follow.
const WATCH_INTERVAL: Duration = Duration::from_secs(5);
/// For the trial sandbox, should this process die before it can remove it.
const TRIAL_LIFETIME: Duration = Duration::from_secs(60);

pub struct Fleet {
    pub key: ApiKey,
    pub port: u16,
    pub grants: Grants,
    pub snapshots: Snapshots,
    /// The size of an empty sandbox with these grants.
    pub size: Sample,
    store: Store,
    notes: Notes,
    sandboxes: Mutex<HashMap<String, Arc<Sandbox>>>,
    /// Each call holds this for reading, so that closing waits for it.
    open: RwLock<bool>,
}

impl Fleet {
    pub fn open(store: Store, grants: Grants, key: ApiKey, port: u16) -> io::Result<Arc<Self>> {
        // A bad mount, or a machine that cannot confine, shows now and not at a client's first call.
        let trial = store.create(spec(&grants, BASE_TEMPLATE, TRIAL_LIFETIME)).map_err(io::Error::other)?.id;
        let size = store.socket(&trial).map_err(Failure::from).and_then(|socket| metrics::sample(&socket, &grants));
        store.kill(&trial).map_err(io::Error::other)?;

        let (size, grants) = (size?, grants.resolved()?);
        let (notes, snapshot_notes) =
            (Notes::within(store.sandboxes_folder()), Notes::within(store.snapshots_folder()));
        let snapshots = Snapshots::new(store.clone(), snapshot_notes, grants.clone());
        let fleet =
            Self { key, port, grants, snapshots, size, store, notes, sandboxes: <_>::default(), open: true.into() };
        let fleet = Arc::new(fleet);
        for record in fleet.store.list().map_err(io::Error::other)? {
            if let Some((terms, claim)) = fleet.notes.claim(&record.id, |old: &Terms| fleet.grants.covers(&old.grants))
            {
                unless_gone(fleet.enlist(&record.id, terms, claim))?;
            }
        }
        Ok(fleet)
    }

    /// Runs blocking work to its end, whatever becomes of the caller.
    pub async fn call<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let called = spawn_blocking(move || {
            let open = self.open.read().unwrap_or_else(PoisonError::into_inner);
            if *open { work(&self) } else { Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "serve is stopping")) }
        });
        called.await.map_err(io::Error::from)?
    }

    /// `source` is `base` or the id of a snapshot that the client may use.
    pub fn create(
        self: &Arc<Self>,
        source: &str,
        terms: Terms,
        metadata: BTreeMap<String, String>,
    ) -> Result<Arc<Sandbox>> {
        let spec =
            Spec { env: terms.env.clone(), metadata, ..spec(&terms.grants, source, terms.lifetime(terms.timeout)) };
        let id = self.store.create(spec)?.id;
        let claim = self.notes.write(&id, &terms).map_err(Failure::from);
        claim.and_then(|claim| self.enlist(&id, terms, claim)).inspect_err(|_| drop(self.store.kill(&id)))
    }

    /// Each copy starts or fails by itself.
    pub fn fork(
        self: &Arc<Self>,
        parent: &Sandbox,
        count: u32,
        timeout: Duration,
    ) -> Result<Vec<Result<Arc<Sandbox>>>> {
        let metadata = parent.record()?.metadata;
        let source = self.store.create_snapshot(&parent.id)?.id;
        let copy = |_| self.create(&source, Terms { timeout, ..parent.terms.clone() }, metadata.clone());
        let copies = (0..count).map(copy).collect();
        self.store.delete_snapshot(&source)?;
        Ok(copies)
    }

    pub fn find(&self, id: &str) -> Result<Arc<Sandbox>> {
        self.table().get(id).cloned().ok_or_else(|| sandbox::not_found(id))
    }

    /// Some may have ended a moment ago.
    pub fn all(&self) -> Vec<Arc<Sandbox>> {
        self.table().values().cloned().collect()
    }

    pub fn kill(&self, id: &str) -> Result<()> {
        let sandbox = self.find(id)?;
        sandbox.kill()?;
        self.table().remove(id);
        sandbox.changed.notify_one();
        Ok(())
    }

    /// Waits for the calls in progress, and retires every sandbox. Gives the ids of those that stay.
    pub fn close(&self) -> io::Result<Vec<String>> {
        *self.open.write().unwrap_or_else(PoisonError::into_inner) = false;
        let sandboxes = std::mem::take(&mut *self.table());
        // One failure must not leave the others running.
        let outcomes: Vec<_> = sandboxes.into_iter().map(|(id, sandbox)| (id, sandbox.retire())).collect();
        let mut kept = Vec::new();
        for (id, outcome) in outcomes {
            kept.extend((unless_gone(outcome)? == Some(true)).then_some(id));
        }
        kept.sort();
        Ok(kept)
    }

    fn enlist(self: &Arc<Self>, id: &str, terms: Terms, claim: Claim) -> Result<Arc<Sandbox>> {
        let sandbox = Arc::new(Sandbox::new(&self.store, id, terms, self.key.tokens(id), claim)?);
        self.table().insert(id.into(), sandbox.clone());
        tokio::spawn(watch(Arc::downgrade(self), id.into(), sandbox.changed.clone()));
        Ok(sandbox)
    }

    /// Pauses the sandbox if that is due, and forgets it if it has ended. Gives the time until the next look.
    fn look_after(&self, id: &str) -> Result<Duration> {
        let sandbox = self.find(id)?;
        match sandbox.pause_if_due().and_then(|_| sandbox.record()) {
            Ok(record) if sandbox.terms.auto_pause && !record.paused => {
                Ok(record.end_at.duration_since(SystemTime::now()).unwrap_or_default().min(WATCH_INTERVAL))
            }
            Err(gone) if gone.is_not_found() => {
                self.table().remove(id);
                Err(gone)
            }
            // Any other failure is tried again.
            _ => Ok(WATCH_INTERVAL),
        }
    }

    fn table(&self) -> MutexGuard<'_, HashMap<String, Arc<Sandbox>>> {
        self.sandboxes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn watch(fleet: Weak<Fleet>, id: String, changed: Arc<Notify>) {
    while let Some(fleet) = fleet.upgrade() {
        let id = id.clone();
        let Ok(wait) = fleet.call(move |fleet| fleet.look_after(&id)).await else { return };
        let _ = tokio::time::timeout(wait, changed.notified()).await;
    }
}

/// A sandbox can end at any moment, which is no failure of a call about all of them.
pub fn unless_gone<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(failure) if failure.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

fn spec(grants: &Grants, template: &str, lifetime: Duration) -> Spec {
    let Grants { mounts, network, memory_mib, cpus } = grants.clone();
    let (env, metadata) = Default::default();
    Spec { template: template.into(), lifetime, env, metadata, mounts, network, memory_mib, cpus }
}
