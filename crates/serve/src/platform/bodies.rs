//! What clients send. An unknown field is refused, since it may ask for something that would not happen.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::network::NetworkRequest;
use crate::{
    failure::{Failure, Result},
    grants::Grants,
    sandbox::{DEFAULT_TIMEOUT, Terms},
};

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| Failure::invalid(format!("invalid request: {error}")))
}

/// SDKs send empty values for features that their caller did not use.
pub fn refuse_if_used(feature: &str, value: &Option<Value>) -> Result<()> {
    match value {
        None => Ok(()),
        Some(Value::Array(items)) if items.is_empty() => Ok(()),
        Some(Value::Object(fields)) if fields.is_empty() => Ok(()),
        Some(_) => Err(Failure::unsupported(feature)),
    }
}

pub fn refuse_reboot(keep_memory: Option<bool>) -> Result<()> {
    match keep_memory {
        Some(false) => Err(Failure::unsupported("dropping a sandbox's memory: a pause keeps its processes")),
        _ => Ok(()),
    }
}

/// For a call that starts or resumes a sandbox, which 0 would destroy before the reply.
pub fn timeout(seconds: Option<u32>) -> Result<Duration> {
    match seconds {
        None => Ok(DEFAULT_TIMEOUT),
        Some(0) => Err(Failure::invalid("timeout must be at least 1 (second)")),
        Some(seconds) => Ok(Duration::from_secs(seconds.into())),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Create {
    #[serde(rename = "templateID")]
    pub template: String,
    pub metadata: Option<BTreeMap<String, String>>,
    timeout: Option<u32>,
    env_vars: Option<BTreeMap<String, String>>,
    /// Every sandbox has a token, and the SDKs use one that they did not ask for.
    #[serde(rename = "secure")]
    _secure: Option<bool>,
    #[serde(rename = "allow_internet_access")]
    allow_internet_access: Option<bool>,
    network: Option<NetworkRequest>,
    auto_pause: Option<bool>,
    auto_pause_memory: Option<bool>,
    auto_resume: Option<AutoResume>,
    mcp: Option<Value>,
    iam: Option<Value>,
    volume_mounts: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AutoResume {
    enabled: bool,
}

impl Create {
    pub fn terms(self, granted: &Grants) -> Result<Terms> {
        refuse_if_used("mcp", &self.mcp)?;
        refuse_if_used("iam", &self.iam)?;
        refuse_if_used("volumeMounts: start it with --mount", &self.volume_mounts)?;
        refuse_reboot(self.auto_pause_memory)?;
        let request = self.network.unwrap_or_default();
        let network = request.narrow(&granted.network, self.allow_internet_access)?;
        Ok(Terms {
            template: self.template,
            timeout: timeout(self.timeout)?,
            env: self.env_vars.unwrap_or_default(),
            grants: Grants { network, ..granted.clone() },
            auto_pause: self.auto_pause.unwrap_or(false),
            auto_resume: self.auto_resume.is_some_and(|resume| resume.enabled),
            public_traffic: request.allow_public_traffic.unwrap_or(true),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Connect {
    pub timeout: Option<u32>,
    pub memory: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetTimeout {
    pub timeout: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    pub memory: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fork {
    pub timeout: Option<u32>,
    pub count: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TakeSnapshot {
    pub name: Option<String>,
    pub memory: Option<bool>,
}
