//! How a sandbox around a [`Workspace`] differs from any other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Env;
use super::view::{Entry, Origin, View};
use crate::{Mount, Network, Spec, Workspace};

/// With the caller's own values, these would name what is not there.
const ABOUT_THE_HOST: [&str; 6] = ["PATH", "HOME", "TMPDIR", "USER", "LOGNAME", "SHELL"];

/// The home folder is out of sight, unless the workspace or a mount holds it. These stay hidden even then.
const HOME_SECRETS: [&str; 28] = [
    ".abx",
    ".aliyun",
    ".aws",
    ".azure",
    ".bash_history",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config",
    ".docker",
    ".e2b",
    ".env",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".kube",
    ".local/share/keyrings",
    ".m2/settings.xml",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".vault-token",
    ".zsh_history",
];

impl Workspace {
    pub(super) fn spec(&self, host_env: &Env) -> Spec {
        let own = self.folder.iter().map(|folder| Mount {
            host: folder.clone(),
            path: folder.components().collect(),
            writable: self.writable,
            writable_git: false,
        });
        let mut env = self.env.clone();
        env.retain(|name, value| !ABOUT_THE_HOST.contains(&name.as_str()) || host_env.get(name) != Some(value));
        if !self.network {
            // By which test suites know to skip what needs the network.
            env.insert("CODEX_SANDBOX_NETWORK_DISABLED".into(), "1".into());
        }
        Spec {
            template: "base".into(),
            lifetime: Duration::from_secs(i32::MAX as u64),
            env,
            metadata: BTreeMap::new(),
            mounts: own.chain(self.mounts.iter().cloned()).collect(),
            network: if self.network { Network::Host } else { Network::None },
            memory_mib: None,
            cpus: None,
        }
    }

    /// For a view that has its mounts.
    pub(super) fn adapt(&self, view: &mut View, host_env: &Env) {
        for entry in view.entries.values_mut() {
            if let Entry::Bind(bind) = entry
                && bind.origin == Origin::Own
            {
                bind.writable &= self.writable;
            }
        }
        // The project's own tools, such as `node_modules/.bin`.
        let within = |tools: &&str| self.folder.as_ref().is_some_and(|folder| Path::new(tools).starts_with(folder));
        let own = host_env.get("PATH").into_iter().flat_map(|path| path.split(':')).filter(within);
        let path = own.chain(view.env.get("PATH").map(String::as_str)).collect::<Vec<_>>().join(":");
        view.env.insert("PATH".into(), path);
    }
}

/// The real paths of those that exist, but for any that the caller mounts by name.
pub fn home_secrets(host_env: &Env, mounts: &[Mount]) -> Vec<PathBuf> {
    let Some(home) = host_env.get("HOME").map(Path::new) else { return Vec::new() };
    let present = HOME_SECRETS.iter().filter_map(|secret| home.join(secret).canonicalize().ok());
    present.filter(|secret| !mounts.iter().any(|mount| mount.host.starts_with(secret))).collect()
}
