//! What a sandbox is given of the host, and whether one set of grants lies within another.

use std::io;

use abx_confine::{Mount, Network, allow::AllowList};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Grants {
    pub mounts: Vec<Mount>,
    pub network: Network,
    pub memory_mib: Option<u64>,
    pub cpus: Option<u32>,
}

impl Grants {
    /// With links followed: one name may lead to another folder by the next `serve`.
    pub fn resolved(mut self) -> io::Result<Self> {
        for mount in &mut self.mounts {
            mount.host = mount.host.canonicalize()?;
        }
        Ok(self)
    }

    pub fn covers(&self, other: &Grants) -> bool {
        let may_write = |theirs: &Mount| {
            self.mounts.iter().any(|ours| {
                ours.path == theirs.path && ours.writable >= theirs.writable && ours.writable_git >= theirs.writable_git
            })
        };
        let network = match &other.network {
            Network::None => true,
            Network::Host => self.network == Network::Host,
            Network::Allow(entries) => entries.iter().all(|entry| reaches(&self.network, entry)),
        };
        self.shows(&other.mounts)
            && other.mounts.iter().all(may_write)
            && network
            && at_most(other.memory_mib, self.memory_mib)
            && at_most(other.cpus, self.cpus)
    }

    /// Whether whatever can be read through `mounts` can be read through these too.
    pub fn shows(&self, mounts: &[Mount]) -> bool {
        let among = |all: &[Mount], one: &Mount| all.iter().any(|each| each.host == one.host && each.path == one.path);
        // A mount within another hides part of it, so one fewer can be the wider grant.
        let hides = |ours: &&Mount| mounts.iter().any(|theirs| ours.path.starts_with(&theirs.path));
        mounts.iter().all(|theirs| among(&self.mounts, theirs))
            && self.mounts.iter().filter(hides).all(|ours| among(mounts, ours))
    }
}

fn at_most<T: Ord>(amount: Option<T>, limit: Option<T>) -> bool {
    limit.is_none_or(|limit| amount.is_some_and(|amount| amount <= limit))
}

/// Whether `network` admits everything that this entry of an allow list does.
pub fn reaches(network: &Network, entry: &str) -> bool {
    let granted = match network {
        Network::None => return false,
        Network::Host => return true,
        Network::Allow(granted) => granted,
    };
    let parsed = AllowList::parse(granted).and_then(|granted| Ok((granted, AllowList::parse(&[entry.into()])?)));
    parsed.is_ok_and(|(granted, entry)| granted.covers(&entry))
}
