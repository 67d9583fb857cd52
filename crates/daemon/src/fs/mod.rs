//! The RPCs of `filesystem.Filesystem`, and the file handling that `/files` shares with them.

mod entry;
pub mod guard;
mod listing;
pub mod metadata;
mod moving;
mod paths;
mod removal;
pub mod staging;
mod watch;
mod watchers;

use std::{io, path::Path, rc::Rc};

use abx_wire::{Code, Status, filesystem::*};

use self::guard::Place;
pub use self::{
    guard::open_folder,
    paths::{base_name, resolve},
    watchers::Watchers,
};
use crate::{
    Settings,
    failure::{failed, invalid, is_missing, lookup_failed},
    feed::Feed,
    message::Response,
    rpc::Call,
    supervisor::Change,
};

pub async fn answer(settings: &'static Settings, watchers: &Watchers, rpc: &str, call: Call<'_>) -> Option<Response> {
    Some(match rpc {
        "Stat" => call.unary_blocking(stat).await,
        "MakeDir" => call.unary_blocking(make_dir).await,
        "Move" => call.unary_blocking(move_path).await,
        "Remove" => call.unary_blocking(remove).await,
        "ListDir" => call.unary_blocking(listing::list).await,
        "WatchDir" => {
            let keepalive = WatchFrame { kind: Some(watch_frame::Kind::Keepalive(Empty {})) };
            let stream =
                async |request, feed: &Rc<Feed>, deadline| watchers::stream(settings, request, feed, deadline).await;
            call.server_stream(keepalive, stream).await
        }
        "CreateWatcher" => call.unary(async |request| watchers.create(settings, request).await).await,
        "GetWatcherEvents" => call.unary(async |request| watchers.take_events(request)).await,
        "RemoveWatcher" => call.unary(async |request| watchers.remove(request)).await,
        _ => return None,
    })
}

fn stat(settings: &Settings, request: PathRequest) -> Result<EntryResponse, Status> {
    describe(settings, &resolve(settings, &request.path)?)
}

fn make_dir(settings: &Settings, request: PathRequest) -> Result<EntryResponse, Status> {
    let path = resolve(settings, &request.path)?;
    let shown = path.display();
    match Place::making_parents(&path).and_then(|place| place.make_folder()) {
        Ok(()) => describe(settings, &path),
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            Err(failed(format_args!("failed to create directory {shown}"), error))
        }
        Err(_) if open_folder(&path).is_ok() => {
            Err(Status::new(Code::AlreadyExists, format!("directory already exists: {shown}")))
        }
        Err(_) => Err(invalid(format!("path already exists but it is not a directory: {shown}"))),
    }
}

fn move_path(settings: &Settings, request: MoveRequest) -> Result<EntryResponse, Status> {
    let source = resolve(settings, stated("source", &request.source)?)?;
    let destination = resolve(settings, stated("destination", &request.destination)?)?;
    let both = format!("rename {} {}", source.display(), destination.display());
    let _change = Change::begin();
    // Looked up first, so that a failed move makes no folders.
    let from = Place::of(&source).and_then(|place| place.stat().map(|_| place));
    let from = from.map_err(|error| lookup_failed("source file not found:", &both, error))?;
    Place::making_parents(&destination)
        .and_then(|to| moving::rename(&from, &to))
        .map_err(|error| failed(format_args!("error renaming: {both}"), error))?;
    describe(settings, &destination)
}

fn remove(settings: &Settings, request: PathRequest) -> Result<Empty, Status> {
    let path = resolve(settings, stated("path", &request.path)?)?;
    let _change = Change::begin();
    match Place::of(&path).and_then(|place| removal::check(&place).and_then(|()| removal::remove_tree(&place))) {
        Err(error) if !is_missing(&error) => {
            Err(failed(format_args!("error removing file or directory: {}", path.display()), error))
        }
        _ => Ok(Empty {}),
    }
}

/// An empty path means the home, which nobody means to move or remove.
fn stated<'a>(field: &str, path: &'a str) -> Result<&'a str, Status> {
    if path.is_empty() { Err(invalid(format!("{field} must not be empty"))) } else { Ok(path) }
}

fn describe(settings: &Settings, path: &Path) -> Result<EntryResponse, Status> {
    let entry =
        entry::at(settings, path).map_err(|error| lookup_failed("file not found: lstat", path.display(), error))?;
    Ok(EntryResponse { entry: Some(entry) })
}
