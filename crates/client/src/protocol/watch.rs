//! WatchDir's stream of changes.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::time::timeout;

use super::{Envd, unwrap_result};
use crate::{
    Batches, Error, Kind, Result, Seconds,
    http::{Dialect, Rpc, json_object, quiet_limit},
    model::{Field, WatchEvent, WatchEventType},
};

pub(super) async fn open(envd: Arc<Envd>, rpc: Rpc) -> Result<Batches<WatchEvent>> {
    // Only these are known to say when the watch has begun. Waiting for that means that no change is missed.
    let confirms = envd.corrected() && envd.is_standard();
    let patience = envd.http.timeout();
    // Their keepalives mean that a longer silence is a dead connection.
    let timeout_after = if confirms { quiet_limit(patience) } else { Seconds::FOREVER };
    // The first generation's streams have no trailer, and so no end that differs from a cut.
    let must_go_on = envd.corrected() && envd.http.dialect() != Dialect::Generation1;
    let mut events = events(envd, Rpc { timeout: Some(timeout_after), ..rpc });
    if !must_go_on {
        return Ok(events);
    }
    let mut first = None;
    if confirms {
        let unanswered = || Kind::Connection.error("Sandbox envd did not confirm the watch.");
        let next = timeout(patience.duration(), events.try_next()).await.map_err(|_| unanswered())??;
        first = Some(next.ok_or_else(unanswered)?);
    }
    let lost = |why: &dyn std::fmt::Display| Kind::Connection.error(format!("The watch was cut off: {why}"));
    let events = events.map_err(move |error| if error.fault().is_some() { lost(&error) } else { error });
    // Only its reader ends a watch.
    Ok(stream::iter(first.map(Ok)).chain(events).chain(stream::iter([Err(lost(&"the sandbox closed it"))])).boxed())
}

fn events(envd: Arc<Envd>, rpc: Rpc) -> Batches<WatchEvent> {
    let (path, opener) = (rpc.path.clone(), envd.clone());
    let frames =
        stream::once(async move { Ok::<_, Error>(opener.http.envd_stream(&opener.target, rpc).await?.batches) });
    let decode = move |batch: Result<Vec<_>>| {
        let (mut events, mut failure) = (Vec::new(), None);
        for frame in batch.unwrap_or_else(|error| {
            failure = Some(envd.refine(error));
            Vec::new()
        }) {
            match envd.message_of(&path, frame) {
                Ok(message) => events.extend(message.and_then(|bytes| json_object(&bytes)).and_then(watch_event)),
                Err(error) => failure = Some(error),
            }
        }
        let events = (failure.is_none() || !events.is_empty()).then_some(Ok(events));
        stream::iter(events.into_iter().chain(failure.map(Err)))
    };
    frames.try_flatten().flat_map(decode).boxed()
}

/// `None` for a frame that reports no change: the start, or a keepalive.
pub fn watch_event(frame: Value) -> Option<WatchEvent> {
    let frame = unwrap_result(frame);
    if frame.get("start").or(frame.get("keepalive")).is_some() {
        return None;
    }
    let change = frame.get("filesystem").unwrap_or(&frame);
    let text = |keys: [&str; 2]| keys.into_iter().find_map(|key| String::read(&change[key]));
    let kind = change["type"].as_str().map_or_else(|| change["type"].to_string(), str::to_lowercase);
    let r#type = match kind.trim_start_matches("event_type_") {
        "1" | "create" | "created" => WatchEventType::Created,
        "3" | "remove" | "removed" | "delete" | "deleted" => WatchEventType::Deleted,
        "4" | "rename" | "renamed" => WatchEventType::Renamed,
        _ => WatchEventType::Modified,
    };
    let path = text(["path", "name"]).unwrap_or_default();
    Some(WatchEvent { r#type, path, old_path: text(["oldPath", "old_path"]), timestamp: None })
}
