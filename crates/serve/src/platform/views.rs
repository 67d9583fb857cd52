//! What clients are told of a sandbox or a snapshot.

use std::time::SystemTime;

use abx_confine::{Network, Record};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::network;
use crate::{fleet::Fleet, gateway, sandbox::Sandbox, snapshots::Snapshot};

/// The release of envd whose features the daemon has. The SDKs choose what to send by it.
const ENVD_VERSION: &str = "0.6.13";

/// For create, connect and fork.
pub fn access(fleet: &Fleet, sandbox: &Sandbox) -> Value {
    let access = json!({
        "envdAccessToken": sandbox.tokens.access.reveal(),
        "trafficAccessToken": sandbox.tokens.traffic.reveal(),
        // With none, the SDKs would send a port's traffic to E2B's cloud.
        "domain": gateway::domain(sandbox, fleet.port),
    });
    joined([identity(sandbox), access])
}

pub fn listed(fleet: &Fleet, sandbox: &Sandbox, record: &Record) -> Value {
    let status = json!({
        "startedAt": time(record.started_at),
        "endAt": time(record.end_at),
        "state": state(record),
        "metadata": record.metadata,
        "cpuCount": record.cpus.unwrap_or(u32::MAX).min(fleet.size.cpu_count),
        "memoryMB": record.memory_mib.unwrap_or(fleet.size.mem_total >> 20),
        "diskSizeMB": (fleet.size.disk_total >> 20).min(i32::MAX as u64),
        "volumeMounts": [],
        // Null says that a paused sandbox is kept for good. The Python SDK fails without them.
        "pausedRetentionSeconds": null,
        "expiresAt": null,
    });
    joined([identity(sandbox), status])
}

pub fn detail(fleet: &Fleet, sandbox: &Sandbox, record: &Record) -> Value {
    let terms = &sandbox.terms;
    let settings = json!({
        "allowInternetAccess": terms.grants.network != Network::None,
        "network": network::describe(terms),
        "lifecycle": { "onTimeout": if terms.auto_pause { "pause" } else { "kill" }, "autoResume": terms.auto_resume },
    });
    joined([listed(fleet, sandbox, record), access(fleet, sandbox), settings])
}

pub fn snapshot(snapshot: &Snapshot) -> Value {
    json!({ "snapshotID": snapshot.stored.id, "names": snapshot.name.as_slice() })
}

pub fn state(record: &Record) -> &'static str {
    if record.paused { "paused" } else { "running" }
}

fn identity(sandbox: &Sandbox) -> Value {
    json!({
        "sandboxID": sandbox.id,
        "templateID": sandbox.terms.template,
        "clientID": "local",
        "envdVersion": ENVD_VERSION,
    })
}

fn time(time: SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(time).unwrap_or(Timestamp::MAX))
}

fn joined<const N: usize>(objects: [Value; N]) -> Value {
    Value::Object(objects.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect())
}
