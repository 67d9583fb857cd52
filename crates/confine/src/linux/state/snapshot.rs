//! Snapshots: whole copies of a sandbox's own files, which depend on no sandbox and on no other snapshot.

use std::io;
use std::time::SystemTime;

use super::{Lock, OWN_FOLDERS, Slot, StateFolder, Stored, copy, is_damaged, private_folder};
use crate::linux::context::Context;
use crate::linux::launch::Identity;
use crate::{Error, Snapshot};

const BASE_TEMPLATE: &str = "base";

impl StateFolder {
    /// Gives a new sandbox its files: empty folders, or a snapshot's.
    pub fn furnish(&self, sandbox: &Slot, template: &str, owner: Identity) -> Result<(), Error> {
        if template != BASE_TEMPLATE {
            let snapshot = self.lock_snapshot(template, Lock::Shared)?;
            return Ok(copy::tree(&snapshot.files(), &sandbox.files(), owner, &[]).on("copy", &snapshot.path)?);
        }
        // Older releases of `npx` fail unless npm's prefix has a `lib`.
        let names = OWN_FOLDERS.map(|(_, name)| name).into_iter().chain(["npm/lib"]);
        for path in names.map(|name| sandbox.files().join(name)) {
            private_folder().recursive(true).create(&path).on("create", &path)?;
            owner.give(&path)?;
        }
        Ok(())
    }

    pub fn create_snapshot(&self, sandbox: &Slot, stored: &Stored) -> Result<Snapshot, Error> {
        let slot = self.snapshots.add()?;
        let snapshot = Snapshot { id: slot.id.clone(), sandbox_id: sandbox.id.clone(), created_at: SystemTime::now() };
        copy::tree(&sandbox.files(), &slot.files(), Identity::Caller, &stored.placeholders)
            .on("take a snapshot of", sandbox.files())
            .and_then(|()| slot.sync_files())
            .and_then(|()| slot.write(&snapshot, true))
            .inspect_err(|_| drop(slot.remove()))?;
        Ok(snapshot)
    }

    /// Oldest first. Clears those that a crash left unfinished, and passes over damaged ones.
    pub fn list_snapshots(&self) -> io::Result<Vec<Snapshot>> {
        let mut snapshots = Vec::<Snapshot>::new();
        for slot in self.snapshots.slots()? {
            let slot = slot?;
            let unattended = slot.try_lock(Lock::Shared)?;
            match slot.read() {
                Ok(Some(snapshot)) => snapshots.push(snapshot),
                Ok(None) if unattended => slot.remove()?,
                Err(error) if !is_damaged(&error) => return Err(error),
                _ => {}
            }
        }
        snapshots.sort_by_key(|snapshot| snapshot.created_at);
        Ok(snapshots)
    }

    /// Waits for the creates that are copying it.
    pub fn delete_snapshot(&self, id: &str) -> Result<(), Error> {
        Ok(self.lock_snapshot(id, Lock::Exclusive)?.remove()?)
    }

    fn lock_snapshot(&self, id: &str, lock: Lock) -> Result<Slot, Error> {
        let missing = || Error::SnapshotNotFound(id.into());
        let slot = self.snapshots.find(id)?.ok_or_else(missing)?;
        slot.lock(lock)?;
        match (slot.read::<Snapshot>(), lock) {
            // A damaged one can still be deleted.
            (Err(error), Lock::Exclusive) if is_damaged(&error) => Ok(slot),
            (record, _) => record?.map(|_| slot).ok_or_else(missing),
        }
    }
}
