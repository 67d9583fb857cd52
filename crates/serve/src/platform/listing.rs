//! Lists of sandboxes and snapshots: their filters, and their pages.

use std::time::SystemTime;

use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;

use super::views;
use crate::{
    failure::{Failure, Result},
    fleet::{Fleet, unless_gone},
    message::{self, Query, Response},
    snapshots::untagged,
};

const MAX_PAGE: usize = 100;

/// An item's place in time, as text that sorts. As a cursor it stays good when the item has gone.
fn place(time: SystemTime, id: &str) -> String {
    format!("{:020}-{id}", time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos())
}

pub fn sandboxes(fleet: &Fleet, query: &Query) -> Result<Response> {
    query.refuse_all_but(&["metadata", "state", "template", "startedAfter", "order", "limit", "nextToken"])?;
    let states: Vec<_> =
        query.all("state").flat_map(|list| list.split(',')).filter(|state| !state.is_empty()).collect();
    if let Some(state) = states.iter().find(|state| !matches!(**state, "running" | "paused")) {
        return Err(Failure::invalid(format!("state is running or paused, not {state:?}")));
    }
    page(matching(fleet, query, &states)?, query)
}

/// The deprecated list, which has no pages.
pub fn running_sandboxes(fleet: &Fleet, query: &Query) -> Result<Response> {
    query.refuse_all_but(&["metadata"])?;
    let mut items = matching(fleet, query, &["running"])?;
    items.sort_by(|(a, _), (b, _)| b.cmp(a));
    Ok(message::json(StatusCode::OK, &items.into_iter().map(|(_, item)| item).collect()))
}

pub fn snapshots(fleet: &Fleet, query: &Query) -> Result<Response> {
    query.refuse_all_but(&["sandboxID", "name", "limit", "nextToken"])?;
    let mut snapshots = fleet.snapshots.list()?;
    snapshots.retain(|snapshot| {
        query.get("sandboxID").is_none_or(|id| snapshot.stored.sandbox_id == id)
            && query.get("name").is_none_or(|name| snapshot.answers_to(name))
    });
    let items = snapshots.iter().map(|each| (place(each.stored.created_at, &each.stored.id), views::snapshot(each)));
    page(items.collect(), query)
}

fn matching(fleet: &Fleet, query: &Query, states: &[&str]) -> Result<Vec<(String, Value)>> {
    let labels = metadata_filter(query.get("metadata").unwrap_or_default())?;
    let since = query.parse::<Timestamp>("startedAfter")?.map(SystemTime::from);
    let mut items = Vec::new();
    for sandbox in fleet.all() {
        let Some(record) = unless_gone(sandbox.record())? else { continue };
        let made_from = |template| [untagged(&sandbox.terms.template), &record.template].contains(&untagged(template));
        if (states.is_empty() || states.contains(&views::state(&record)))
            && labels.iter().all(|(key, value)| record.metadata.get(key) == Some(value))
            && since.is_none_or(|since| record.started_at >= since)
            && query.get("template").is_none_or(made_from)
        {
            items.push((place(record.started_at, &record.id), views::listed(fleet, &sandbox, &record)));
        }
    }
    Ok(items)
}

/// `k=v&k=v`. E2B decodes the whole once more than a query needs, and then each key and value; its SDKs encode to match.
fn metadata_filter(text: &str) -> Result<Vec<(String, String)>> {
    let decode =
        |text: &str| percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let pair = |pair: &str| match pair.split_once('=') {
        Some((key, value)) => Ok((decode(key), decode(value))),
        None => Err(Failure::invalid(format!("metadata: {pair:?} is not key=value"))),
    };
    decode(text).split_terminator('&').map(pair).collect()
}

fn page(mut items: Vec<(String, Value)>, query: &Query) -> Result<Response> {
    let limit = query.parse("limit")?.unwrap_or(MAX_PAGE);
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(Failure::invalid(format!("limit is from 1 to {MAX_PAGE}")));
    }
    let ascending = match query.get("order") {
        Some("asc") => true,
        Some("desc") | None => false,
        Some(other) => return Err(Failure::invalid(format!("order is asc or desc, not {other:?}"))),
    };
    let compare = |a: &str, b: &str| if ascending { a.cmp(b) } else { b.cmp(a) };
    items.sort_by(|(a, _), (b, _)| compare(a, b));
    if let Some(cursor) = query.get("nextToken").filter(|cursor| !cursor.is_empty()) {
        if cursor.split_once('-').is_none_or(|(time, _)| time.parse::<u128>().is_err()) {
            return Err(Failure::invalid("nextToken is not one that this server gave"));
        }
        items.retain(|(place, _)| compare(place, cursor).is_gt());
    }
    let next = (items.len() > limit).then(|| items[limit - 1].0.parse().expect("a place is letters and digits"));
    let mut response = message::json(StatusCode::OK, &items.into_iter().take(limit).map(|(_, item)| item).collect());
    if let Some(next) = next {
        response.headers_mut().insert("x-next-token", next);
    }
    Ok(response)
}
