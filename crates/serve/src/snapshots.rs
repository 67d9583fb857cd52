//! The snapshots that this server hands out: those taken through any `serve`, unless they could hold files from a
//! mount that this one lacks.

use abx_confine::{Error, Mount, Store};
use http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::{
    failure::{Failure, Result},
    grants::Grants,
    notes::Notes,
    sandbox::Sandbox,
};

pub const BASE_TEMPLATE: &str = "base";
const MAX_NAME_LENGTH: usize = 128;

#[derive(Serialize, Deserialize)]
struct Note {
    name: Option<String>,
    mounts: Vec<Mount>,
}

pub struct Snapshot {
    pub stored: abx_confine::Snapshot,
    pub name: Option<String>,
}

impl Snapshot {
    pub fn answers_to(&self, reference: &str) -> bool {
        let reference = untagged(reference);
        self.stored.id == reference || self.name.as_deref() == Some(reference)
    }
}

pub struct Snapshots {
    store: Store,
    notes: Notes,
    grants: Grants,
}

impl Snapshots {
    pub fn new(store: Store, notes: Notes, grants: Grants) -> Self {
        Self { store, notes, grants }
    }

    pub fn take(&self, sandbox: &Sandbox, name: Option<&str>) -> Result<Snapshot> {
        let note = Note { name: name.map(checked).transpose()?, mounts: sandbox.terms.grants.mounts.clone() };
        let stored = self.store.create_snapshot(&sandbox.id)?;
        let noted = self.notes.write(&stored.id, &note).and_then(|claim| claim.persist());
        noted.inspect_err(|_| drop(self.store.delete_snapshot(&stored.id)))?;
        Ok(Snapshot { stored, name: note.name })
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Snapshot>> {
        let ours = |stored: abx_confine::Snapshot| {
            let Note { name, mounts } = self.notes.read(&stored.id)?;
            self.grants.shows(&mounts).then_some(Snapshot { stored, name })
        };
        Ok(self.store.list_snapshots()?.into_iter().filter_map(ours).collect())
    }

    /// The store's word for a template. A name means the newest snapshot that has it.
    pub fn resolve(&self, template: &str) -> Result<String> {
        if untagged(template) == BASE_TEMPLATE {
            return Ok(BASE_TEMPLATE.into());
        }
        let found = self.list()?.into_iter().rfind(|snapshot| snapshot.answers_to(template));
        found.map(|snapshot| snapshot.stored.id).ok_or_else(|| {
            let hint = "abx-native serve has \"base\", and the snapshots taken through it";
            Failure::new(StatusCode::NOT_FOUND, format!("template {template:?} was not found: {hint}"))
        })
    }

    /// A name means every snapshot that has it.
    pub fn delete(&self, reference: &str) -> Result<()> {
        let mut doomed = self.list()?;
        doomed.retain(|snapshot| snapshot.answers_to(reference));
        if doomed.is_empty() {
            return Err(Error::SnapshotNotFound(reference.into()).into());
        }
        Ok(doomed.iter().try_for_each(|snapshot| self.store.delete_snapshot(&snapshot.stored.id))?)
    }
}

/// A name with no tag and one with the tag `default` are the same.
pub fn untagged(reference: &str) -> &str {
    reference.strip_suffix(":default").unwrap_or(reference)
}

fn checked(name: &str) -> Result<String> {
    let name = untagged(name);
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte));
    if plain && (1..=MAX_NAME_LENGTH).contains(&name.len()) && name != BASE_TEMPLATE {
        return Ok(name.into());
    }
    Err(Failure::invalid(format!(
        "a snapshot's name is 1 to {MAX_NAME_LENGTH} letters, digits and characters of \"-_./:\", and is not \"base\""
    )))
}
