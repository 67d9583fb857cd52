//! E2B's platform API: the REST calls that make, find and end sandboxes.

mod bodies;
mod listing;
mod network;
mod views;

use std::{sync::Arc, time::Duration};

use http::{Method, StatusCode, Uri};
use serde_json::json;

use self::bodies::{parse, refuse_reboot, timeout};
use crate::{
    failure::{Failure, Result},
    fleet::Fleet,
    message::{self, Query, Request, Response, json, no_content},
    metrics,
    sandbox::Sandbox,
    secrets::KEY_HEADER,
};

const MAX_FORKS: u32 = 100;

pub async fn answer(fleet: Arc<Fleet>, request: &mut Request) -> Result<Response> {
    if !fleet.key.is(message::header(request.headers(), KEY_HEADER)) {
        return Err(Failure::unauthorized("Invalid API key: send the one that abx-native serve printed, as X-API-Key"));
    }
    let body = message::read_whole(request.body_mut()).await?;
    let (method, uri) = (request.method().clone(), request.uri().clone());
    fleet.call(move |fleet| dispatch(fleet, &method, &uri, &body)).await
}

fn dispatch(fleet: &Arc<Fleet>, method: &Method, uri: &Uri, body: &[u8]) -> Result<Response> {
    let query = Query::of(uri);
    let segments: Vec<_> = uri.path().split('/').skip(1).collect();
    match (method.as_str(), &*segments) {
        ("GET", ["health"]) => Ok(no_content()),
        ("POST", ["sandboxes"] | ["v2", "sandboxes"]) => create(fleet, parse(body)?),
        ("GET", ["sandboxes"]) => listing::running_sandboxes(fleet, &query),
        ("GET", ["v2", "sandboxes"]) => listing::sandboxes(fleet, &query),
        ("GET", ["sandboxes", id]) if *id != "metrics" => {
            let sandbox = fleet.find(id)?;
            Ok(json(StatusCode::OK, &views::detail(fleet, &sandbox, &sandbox.record()?)))
        }
        ("DELETE", ["sandboxes", id]) => fleet.kill(id).map(|()| no_content()),
        ("POST", ["sandboxes", id, "connect"] | ["v2", "sandboxes", id, "connect"]) => {
            connect(fleet, &*fleet.find(id)?, parse(body)?)
        }
        ("POST", ["sandboxes", id, "resume"]) => resume(fleet, &*fleet.find(id)?, parse(body)?),
        ("POST", ["sandboxes", id, "pause"]) => pause(&*fleet.find(id)?, parse(body)?),
        ("POST", ["sandboxes", id, "timeout"]) => {
            let bodies::SetTimeout { timeout } = parse(body)?;
            fleet.find(id)?.set_timeout(Duration::from_secs(timeout.into())).map(|()| no_content())
        }
        ("POST", ["sandboxes", id, "fork"]) => fork(fleet, &*fleet.find(id)?, parse(body)?),
        ("GET", ["sandboxes", id, "metrics"]) => measure(&*fleet.find(id)?, &query),
        ("POST", ["sandboxes", id, "snapshots"]) => snapshot(fleet, &*fleet.find(id)?, parse(body)?),
        ("GET", ["snapshots"]) => listing::snapshots(fleet, &query),
        ("DELETE", ["templates", reference]) if *reference != "tags" => {
            let reference = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
            fleet.snapshots.delete(&reference).map(|()| no_content())
        }
        // Not 404, which the SDKs take to mean that a sandbox or a template is missing.
        _ => Err(Failure::new(
            StatusCode::NOT_IMPLEMENTED,
            format!("abx-native serve does not support {method} {}", uri.path()),
        )),
    }
}

fn create(fleet: &Arc<Fleet>, mut request: bodies::Create) -> Result<Response> {
    let metadata = request.metadata.take().unwrap_or_default();
    let terms = request.terms(&fleet.grants)?;
    let sandbox = fleet.create(&fleet.snapshots.resolve(&terms.template)?, terms, metadata)?;
    Ok(json(StatusCode::CREATED, &views::access(fleet, &sandbox)))
}

fn connect(fleet: &Fleet, sandbox: &Sandbox, request: bodies::Connect) -> Result<Response> {
    refuse_reboot(request.memory)?;
    let timeout = timeout(request.timeout)?;
    if sandbox.resume(timeout)? {
        return Ok(json(StatusCode::CREATED, &views::access(fleet, sandbox)));
    }
    sandbox.extend(timeout)?;
    Ok(json(StatusCode::OK, &views::access(fleet, sandbox)))
}

fn resume(fleet: &Fleet, sandbox: &Sandbox, request: bodies::Connect) -> Result<Response> {
    refuse_reboot(request.memory)?;
    let resumed = sandbox.resume(timeout(request.timeout)?)?;
    resumed
        .then(|| json(StatusCode::CREATED, &views::access(fleet, sandbox)))
        .ok_or_else(|| already(sandbox, "running"))
}

fn pause(sandbox: &Sandbox, request: bodies::Pause) -> Result<Response> {
    refuse_reboot(request.memory)?;
    sandbox.pause()?.then(no_content).ok_or_else(|| already(sandbox, "paused"))
}

fn already(sandbox: &Sandbox, state: &str) -> Failure {
    Failure::new(StatusCode::CONFLICT, format!("sandbox {} is already {state}", sandbox.id))
}

fn snapshot(fleet: &Fleet, sandbox: &Sandbox, request: bodies::TakeSnapshot) -> Result<Response> {
    if request.memory == Some(true) {
        return Err(Failure::unsupported("memory in a snapshot: it holds files alone"));
    }
    Ok(json(StatusCode::CREATED, &views::snapshot(&fleet.snapshots.take(sandbox, request.name.as_deref())?)))
}

fn fork(fleet: &Arc<Fleet>, parent: &Sandbox, request: bodies::Fork) -> Result<Response> {
    let count = request.count.unwrap_or(1);
    if !(1..=MAX_FORKS).contains(&count) {
        return Err(Failure::invalid(format!("count is from 1 to {MAX_FORKS}")));
    }
    let outcomes = fleet.fork(parent, count, timeout(request.timeout)?)?.into_iter().map(|outcome| match outcome {
        Ok(copy) => json!({ "sandbox": views::access(fleet, &copy) }),
        Err(failure) => json!({ "error": failure.json() }),
    });
    Ok(json(StatusCode::CREATED, &outcomes.collect()))
}

fn measure(sandbox: &Sandbox, query: &Query) -> Result<Response> {
    query.refuse_all_but(&["start", "end"])?;
    // The SDKs round to the nearest second, which can put the start of a range after the present.
    let start = query.parse::<i64>("start")?.map_or(i64::MIN, |start| start.saturating_sub(1));
    let range = start..=query.parse("end")?.unwrap_or(i64::MAX);
    let running = !sandbox.record()?.paused;
    let sample = running.then(|| metrics::sample(&sandbox.socket, &sandbox.terms.grants)).transpose()?;
    let mut samples = sandbox.history.with(sample);
    samples.retain(|sample| range.contains(&sample.timestamp_unix));
    Ok(json(StatusCode::OK, &json!(samples)))
}
