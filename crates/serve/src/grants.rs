//! What a sandbox is given of the host, and whether one such gift lies within another.

use std::{io, net::IpAddr};

use abx_confine::{Mount, Network};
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
        let has = |theirs: &Mount| {
            self.mounts.iter().any(|ours| {
                (&ours.host, &ours.path) == (&theirs.host, &theirs.path)
                    && ours.writable >= theirs.writable
                    && ours.writable_git >= theirs.writable_git
            })
        };
        // A mount may cover part of another, or make it read-only, so one fewer can be the wider grant.
        let nested = |ours: &&Mount| other.mounts.iter().any(|theirs| ours.path.starts_with(&theirs.path));
        let kept = |ours: &Mount| other.mounts.iter().any(|theirs| theirs.path == ours.path);
        let network = match &other.network {
            Network::None => true,
            Network::Host => self.network == Network::Host,
            Network::Allow(entries) => entries.iter().all(|entry| reaches(&self.network, entry)),
        };
        other.mounts.iter().all(has)
            && self.mounts.iter().filter(nested).all(kept)
            && network
            && at_most(other.memory_mib, self.memory_mib)
            && at_most(other.cpus, self.cpus)
    }

    /// Whether whatever could be copied out of `mounts` can be read through these too.
    pub fn shows(&self, mounts: &[Mount]) -> bool {
        mounts.iter().all(|theirs| self.mounts.iter().any(|ours| ours.host == theirs.host))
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
    let (host, port) = split(entry);
    granted.iter().map(|entry| split(entry)).any(|(granted_host, granted_port)| {
        let under = |suffix| host.ends_with(suffix) && host.parse::<IpAddr>().is_err();
        (granted_port.is_none() || granted_port == port)
            && (granted_host == host || granted_host.strip_prefix('*').is_some_and(under))
    })
}

fn split(entry: &str) -> (String, Option<&str>) {
    let (host, port) = match entry.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (entry, None),
    };
    (host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase(), port)
}
