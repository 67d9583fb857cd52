//! What a sandbox uses. It is measured when a client asks, since measuring walks the sandbox's files.

use std::{
    collections::VecDeque,
    io,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use abx_confine::SocketPath;
use bytes::Bytes;
use http_body_util::Empty;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    failure::{Failure, Result},
    gateway,
    grants::Grants,
    message,
};

const MAX_SAMPLES: usize = 720;
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Read in envd's spelling, and written in the platform's.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all(serialize = "camelCase"))]
pub struct Sample {
    #[serde(skip_deserializing)]
    timestamp: String,
    #[serde(skip_deserializing)]
    pub timestamp_unix: i64,
    pub cpu_count: u32,
    cpu_used_pct: f64,
    mem_used: u64,
    pub mem_total: u64,
    mem_cache: u64,
    disk_used: u64,
    pub disk_total: u64,
}

/// Blocks, so it is for the runtime's pool.
pub fn sample(socket: &SocketPath, grants: &Grants) -> Result<Sample> {
    let asking = tokio::time::timeout(SAMPLE_TIMEOUT, async {
        let request = http::Request::get("/metrics").body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
        let reply = gateway::dial(socket).await?.send_request(request).await.map_err(io::Error::other)?;
        let body = message::read_whole(&mut reply.into_body()).await?;
        Ok::<Sample, io::Error>(serde_json::from_slice(&body)?)
    });
    let outcome = tokio::runtime::Handle::current().block_on(asking).map_err(io::Error::from).and_then(|inner| inner);
    let sample =
        outcome.map_err(|error| Failure::from(io::Error::other(format!("cannot measure the sandbox: {error}"))))?;
    let now = Timestamp::now();
    Ok(Sample {
        timestamp: format!("{now:.3}"),
        timestamp_unix: now.as_second(),
        mem_total: grants.memory_mib.map_or(sample.mem_total, |mib| mib.saturating_mul(1 << 20)),
        ..sample
    })
}

/// The latest samples, oldest first, and at most one a second.
#[derive(Default)]
pub struct History(Mutex<VecDeque<Sample>>);

impl History {
    pub fn with(&self, new: Option<Sample>) -> Vec<Sample> {
        let mut samples = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(new) = new {
            samples.retain(|old| old.timestamp_unix != new.timestamp_unix);
            if samples.len() == MAX_SAMPLES {
                samples.pop_front();
            }
            samples.push_back(new);
        }
        samples.iter().cloned().collect()
    }
}
