use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex},
};

use rustls::{ClientConfig, RootCertStore, crypto::ring};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::{Error, Host, Result, lock};

/// Which certificate authorities are trusted.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trust {
    instead_of_system: Option<String>,
    extra: Option<String>,
}

impl Trust {
    pub fn of(host: &Host) -> Self {
        let file = |name| host.var(name).map(String::from);
        Self { instead_of_system: file("SSL_CERT_FILE"), extra: file("NODE_EXTRA_CA_CERTS") }
    }

    /// Reading the roots takes milliseconds, so it happens once, and not before an `https` request.
    pub fn roots(&self) -> Arc<RootCertStore> {
        static LOADED: Mutex<BTreeMap<Trust, Arc<RootCertStore>>> = Mutex::new(BTreeMap::new());
        let from_file = |file: &String| load_certs_from_paths(Some(Path::new(file)), None);
        let load = || {
            let system = self.instead_of_system.as_ref().map_or_else(load_native_certs, from_file);
            let mut roots = RootCertStore::empty();
            for loaded in [system].into_iter().chain(self.extra.as_ref().map(from_file)) {
                loaded.errors.iter().for_each(|error| log::warn!("Could not load certificates: {error}"));
                roots.add_parsable_certificates(loaded.certs);
            }
            Arc::new(roots)
        };
        lock(&LOADED).entry(self.clone()).or_insert_with(load).clone()
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds everywhere and starts at once")]
pub fn config(roots: Arc<RootCertStore>, http2: bool) -> Result<ClientConfig> {
    let mut config = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(Error::internal)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
    Ok(config)
}
