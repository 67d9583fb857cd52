//! E2B's network settings, which here can only take away from what `serve` was given.

use abx_confine::Network;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bodies::refuse_if_used;
use crate::{
    failure::{Failure, Result},
    grants::reaches,
    sandbox::Terms,
};

const EVERYWHERE: &str = "0.0.0.0/0";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NetworkRequest {
    pub allow_public_traffic: Option<bool>,
    allow_out: Option<Vec<String>>,
    deny_out: Option<Vec<String>>,
    egress_proxy: Option<Value>,
    https_ports: Option<Value>,
    mask_request_host: Option<Value>,
    rules: Option<Value>,
}

impl NetworkRequest {
    /// `internet: true` asks for nothing: most releases of the SDKs send it unless told otherwise.
    pub fn narrow(&self, granted: &Network, internet: Option<bool>) -> Result<Network> {
        refuse_if_used("network.egressProxy", &self.egress_proxy)?;
        refuse_if_used("network.httpsPorts", &self.https_ports)?;
        refuse_if_used("network.maskRequestHost", &self.mask_request_host)?;
        refuse_if_used("network.rules", &self.rules)?;
        let allowed =
            self.allow_out.iter().flatten().map(|entry| within(granted, entry)).collect::<Result<Vec<_>>>()?;
        let denied = self.deny_out.as_deref().unwrap_or_default();
        if internet == Some(false) || denied.iter().any(|entry| entry == EVERYWHERE) {
            Ok(if allowed.is_empty() { Network::None } else { Network::Allow(allowed) })
        } else if denied.is_empty() || *granted == Network::None {
            Ok(granted.clone())
        } else {
            Err(Failure::unsupported(&format!(
                "denying some addresses: deny {EVERYWHERE}, and list the rest in allowOut"
            )))
        }
    }
}

/// The entry as a local allow list has it.
fn within(granted: &Network, entry: &str) -> Result<String> {
    let block_of_one = if entry.contains(':') { "/128" } else { "/32" };
    let host = entry.strip_suffix(block_of_one).unwrap_or(entry);
    if host.contains('/') {
        Err(Failure::unsupported(&format!("ranges of addresses in network.allowOut, such as {entry:?}")))
    } else if reaches(granted, host) {
        Ok(host.into())
    } else {
        Err(Failure::invalid(format!("network.allowOut: {entry:?} is beyond the --network of abx-native serve")))
    }
}

/// What the sandbox has, whatever was asked.
pub fn describe(terms: &Terms) -> Value {
    let (allowed, denied): (&[String], &[&str]) = match &terms.grants.network {
        Network::Host => (&[], &[]),
        Network::None => (&[], &[EVERYWHERE]),
        Network::Allow(entries) => (entries, &[EVERYWHERE]),
    };
    json!({ "allowOut": allowed, "denyOut": denied, "allowPublicTraffic": terms.public_traffic })
}
