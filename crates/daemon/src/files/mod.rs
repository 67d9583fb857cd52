//! `/files`: transfers in plain HTTP.

mod compose;
mod download;
mod multipart;
mod source;
mod upload;

use std::{fs::File, path::Path};

use abx_wire::{Code, Status};
use http::Uri;
use rustix::fs::{FileType, OFlags};
use serde::Serialize;

pub use self::{compose::compose, download::download, upload::upload};
use crate::{
    Settings,
    failure::{failed, invalid, is_missing},
    fs::{self, guard, metadata::Metadata},
};

/// What an upload answers for each file.
#[derive(Serialize)]
struct Written {
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    metadata: Metadata,
    name: String,
    path: String,
    r#type: &'static str,
}

impl Written {
    fn new(path: &Path, metadata: Metadata) -> Self {
        Self { metadata, name: fs::base_name(path), path: path.to_string_lossy().into_owned(), r#type: "file" }
    }
}

/// The query's `path`, once its `username` has been accepted.
fn requested_path(settings: &Settings, uri: &Uri) -> Result<Option<String>, Status> {
    let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let parameter = |wanted| query.into_iter().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned());
    check_user(settings, parameter("username"))?;
    Ok(parameter("path"))
}

fn check_user(settings: &Settings, user: Option<String>) -> Result<(), Status> {
    match user.filter(|user| *user != settings.user) {
        Some(user) => Err(Status::new(
            Code::Unauthenticated,
            format!("error looking up user '{user}': user: unknown user {user}"),
        )),
        None => Ok(()),
    }
}

fn open_regular(path: &Path) -> Result<(File, std::fs::Metadata), Status> {
    let shown = path.display();
    let fail = |error| match is_missing(&error) {
        true => Status::new(Code::NotFound, format!("path '{shown}' does not exist")),
        false => failed(format_args!("error opening file '{shown}'"), error),
    };
    let handle = File::from(guard::open(path).map_err(fail)?);
    let metadata = handle.metadata().map_err(fail)?;
    match FileType::from_raw_mode(std::os::unix::fs::MetadataExt::mode(&metadata)) {
        FileType::RegularFile => Ok((guard::reopen(&handle, OFlags::RDONLY).map_err(fail)?, metadata)),
        FileType::Directory => Err(invalid(format!("path '{shown}' is a directory"))),
        _ => Err(invalid(format!("path '{shown}' is not a regular file"))),
    }
}
