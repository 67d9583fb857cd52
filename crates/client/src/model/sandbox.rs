use serde_json::{Map, Value, json};

use super::{Field, Time, model, words};
use crate::{Kind, Result, Strings, config::DEFAULT_REGION};

words!(SandboxStatus {
    Creating = "creating", Running = "running", Paused = "paused", Stopping = "stopping", Stopped = "stopped",
    Error = "error"
});

model!(SandboxInfo {
    sandbox_id: String,
    template: String = String::new(),
    status: SandboxStatus = SandboxStatus::Running,
    alias_name: Option<String> = None,
    envd_access_token: Option<String> = None,
    envd_version: Option<String> = None,
    envd_url: Option<String> = None,
    client_id: Option<String> = None,
    account_id: Option<String> = None,
    user_id: Option<String> = None,
    started_at: Option<Time> = None,
    end_at: Option<Time> = None,
    cpu_count: Option<u32> = None,
    memory_mb: Option<u64> = None,
    disk_size_mb: Option<u64> = None,
    lifecycle: Option<Value> = None,
    metadata: Map<String, Value> = Map::new(),
    timeout: u32 = Lifetime::DEFAULT.0,
    region: String = DEFAULT_REGION.into(),
    /// Where E2B serves this sandbox, when that is not the account's domain.
    #[serde(skip)]
    domain: Option<String> = None,
    /// What E2B's gateway wants of a request to a port that is not public.
    #[serde(skip)]
    traffic_access_token: Option<String> = None,
});

impl SandboxInfo {
    /// The default, where the provider does not say.
    pub fn lifetime(&self) -> Lifetime {
        Lifetime::new(self.timeout.into()).unwrap_or(Lifetime::DEFAULT)
    }

    pub fn has_metadata(&self, wanted: &Strings) -> bool {
        wanted.iter().all(|(key, value)| self.metadata.get(key).is_some_and(|held| held == value))
    }
}

model!(SandboxConfig {
    template: String = "base".into(),
    timeout: Lifetime = Lifetime::DEFAULT,
    auto_pause: bool = false,
    metadata: Strings = Strings::new(),
    env_vars: Strings = Strings::new(),
    cpu: Option<u32> = None,
    memory: Option<u64> = None,
    disk: Option<u64> = None,
    gpu: Option<Value> = None,
    secure: bool = true,
    provider_options: Map<String, Value> = Map::new(),
});

impl SandboxConfig {
    pub fn to_create_payload(&self) -> Value {
        let mut payload = json!({
            "templateID": self.template,
            "timeout": self.timeout,
            "autoPause": self.auto_pause,
            "metadata": self.metadata,
            "envVars": self.env_vars,
        });
        let resources = [
            ("cpuCount", json!(self.cpu)),
            ("memoryMB", json!(self.memory)),
            ("diskSizeMB", json!(self.disk)),
            ("gpu", json!(self.gpu)),
        ];
        for (key, value) in resources.into_iter().filter(|(_, value)| !value.is_null()) {
            payload[key] = value;
        }
        payload
    }
}

model!(SnapshotInfo {
    snapshot_id: String,
    sandbox_id: Option<String> = None,
    created_at: Option<Time> = None,
});

/// How many seconds a sandbox has left.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Lifetime(pub(crate) u32);

impl Lifetime {
    pub const DEFAULT: Self = Self(300);

    pub fn new(seconds: f64) -> Result<Self> {
        Self::read(&seconds.into())
            .ok_or_else(|| Kind::Value.error(format!("timeout must be {}, got {seconds}", Self::EXPECTED)))
    }

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0.into())
    }
}

impl Field for Lifetime {
    const EXPECTED: &str = "a whole number of seconds from 1 to 86400";

    fn read(value: &Value) -> Option<Self> {
        u32::read(value).filter(|seconds| (1..=86_400).contains(seconds)).map(Self)
    }
}
