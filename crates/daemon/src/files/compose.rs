//! Joins files into one, then removes them.

use std::{io, os::unix::fs::MetadataExt};

use abx_wire::Status;
use http::StatusCode;
use hyper::body::Incoming;
use rustix::fs::AtFlags;
use serde::Deserialize;

use super::{Written, check_user, open_regular};
use crate::{
    Settings,
    failure::invalid,
    fs::{
        self,
        guard::{self, Place},
        metadata::Metadata,
        staging,
    },
    message::{self, Response},
    runtime::blocking,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Order {
    source_paths: Vec<String>,
    destination: String,
    username: Option<String>,
}

pub async fn compose(settings: &'static Settings, body: &mut Incoming) -> Result<Response, Status> {
    let body = message::read_whole(body).await.map_err(|status| invalid(status.message))?;
    let order = serde_json::from_slice(&body).map_err(|error| invalid(format!("invalid request body: {error}")))?;
    Ok(message::json(StatusCode::OK, &blocking(move || join(settings, order)).await?))
}

fn join(settings: &Settings, order: Order) -> Result<Written, Status> {
    if order.source_paths.is_empty() {
        return Err(invalid("source_paths must not be empty"));
    }
    if order.destination.is_empty() {
        return Err(invalid("destination is required"));
    }
    check_user(settings, order.username)?;
    let destination = fs::resolve(settings, &order.destination)?;
    let existing = guard::open(&destination).and_then(|handle| Ok(rustix::fs::fstat(handle)?)).ok();
    let mut sources = Vec::new();
    for source in &order.source_paths {
        let path = fs::resolve(settings, source)?;
        let (_, metadata) = open_regular(&path)?;
        // By identity, not by name: the result would be removed as a source, under any spelling.
        if existing.is_some_and(|stat| (stat.st_dev, stat.st_ino) == (metadata.dev(), metadata.ino())) {
            return Err(invalid(format!("source path {source:?} cannot be the same as destination")));
        }
        sources.push(path);
    }
    staging::write(settings, &destination, &Metadata::new(), |file| {
        sources
            .iter()
            .try_for_each(|path| io::copy(&mut open_regular(path).map_err(io::Error::other)?.0, file).map(drop))
    })?;
    // The result is in place by now, so a source that stays is no failure.
    for Place { folder, name } in sources.iter().filter_map(|path| Place::of(path).ok()) {
        let _ = rustix::fs::unlinkat(folder, name, AtFlags::empty());
    }
    Ok(Written::new(&destination, Metadata::new()))
}
