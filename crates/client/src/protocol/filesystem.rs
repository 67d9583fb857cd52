//! `filesystem.Filesystem` and `/files`.

use std::sync::Arc;

use abx_wire::filesystem::{ListDirRequest, PathRequest};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderValue, Method, header::CONTENT_TYPE};
use serde_json::json;

use super::{Envd, Version, entries, watch};
use crate::{
    Batches, Error, Kind, Result,
    http::{EnvdCall, Part, Payload, Query, Rpc, refuse_disguised_error, refuse_web_page},
    limits::{MAX_BUFFERED_BYTES, MAX_ERROR_BODY_BYTES, MAX_LISTING_ENTRIES},
    model::{FileInfo, FileType, WatchEvent},
    text::{Decoded, Encoding, excerpt},
    transport::{Body, Fault},
};

const STAT: &str = "/filesystem.Filesystem/Stat";
const CONCURRENT_UPLOADS: usize = 16;
const CONCURRENT_FORMS: usize = 4;
const FILES_PER_FORM: std::ops::RangeInclusive<usize> = 256..=10_000;
const SLOW_TRANSFER: &str = "Raise the HTTP timeout (ABX_HTTP_TIMEOUT / http_timeout) or transfer smaller chunks.";

/// A file in the sandbox, and whose it is. Unset is the sandbox's usual user.
#[derive(Clone)]
pub struct Transfer {
    pub path: String,
    pub username: Option<String>,
}

impl From<&str> for Transfer {
    fn from(path: &str) -> Self {
        Self { path: path.into(), username: None }
    }
}

#[async_trait]
pub trait FilesystemProtocol: Send + Sync {
    async fn stat(&self, path: &str) -> Result<FileInfo>;

    async fn exists(&self, path: &str) -> Result<bool>;

    async fn list_dir(&self, path: &str, depth: u32) -> Result<Vec<FileInfo>>;

    async fn make_dir(&self, path: &str) -> Result<()>;

    async fn remove(&self, path: &str) -> Result<()>;

    async fn rename(&self, source: &str, destination: &str) -> Result<()>;

    async fn watch_dir(self: Arc<Self>, path: &str, recursive: bool) -> Result<Batches<WatchEvent>>;

    async fn write(&self, file: Transfer, content: Body) -> Result<()>;

    async fn write_many(&self, files: Vec<(String, Body)>) -> Result<()> {
        write_each(self, files).await
    }

    /// `whole` says that the caller will hold all of it.
    async fn read(self: Arc<Self>, file: Transfer, whole: bool) -> Result<Body>;

    async fn read_bytes(self: Arc<Self>, file: Transfer) -> Result<Vec<u8>> {
        let path = file.path.clone();
        self.read(file, true).await?.collect(MAX_BUFFERED_BYTES).await?.map(Vec::from).ok_or_else(|| {
            let limit = MAX_BUFFERED_BYTES >> 20;
            Kind::FileOperation.error(format!(
                "{path} is over the {limit} MiB that is held in memory; use files.download or files.readStream."
            ))
        })
    }

    async fn read_text(self: Arc<Self>, file: Transfer, encoding: &str) -> Result<Decoded> {
        Encoding::named(encoding)?.decode(self.read_bytes(file).await?)
    }
}

async fn write_each(protocol: &(impl FilesystemProtocol + ?Sized), files: Vec<(String, Body)>) -> Result<()> {
    let write = |(path, content)| protocol.write(Transfer { path, username: None }, content);
    stream::iter(files).map(Ok).try_for_each_concurrent(CONCURRENT_UPLOADS, write).await
}

fn rpc(name: &str, payload: Payload) -> Rpc {
    Rpc::new(format!("/filesystem.Filesystem/{name}"), payload)
}

fn path_rpc(name: &str, path: &str) -> Rpc {
    rpc(name, Payload::json(&json!({ "path": path })))
}

fn file_error(error: Error, path: &str) -> Error {
    let Some(reply) = error.reply() else { return error };
    match reply.status {
        404 => Kind::FileNotFound.error(format!("File or directory not found in the sandbox: {path}")),
        403 => Kind::PermissionDenied.error(format!("Permission denied in the sandbox: {path}")),
        status => {
            let body = excerpt(reply.body.trim_ascii(), 200);
            let separator = if body.is_empty() { "" } else { ": " };
            Kind::FileOperation.error(format!("envd file operation failed (HTTP {status}) for {path}{separator}{body}"))
        }
    }
}

impl Envd {
    /// Fails with the server's own status, and with a reply that is no JSON object.
    async fn raw_stat(&self, path: &str) -> Result<Option<FileInfo>> {
        let payload = Payload::encode(self.http.dialect().fastest_codec(), &PathRequest { path: path.into() });
        entries::stat(STAT, self.call(rpc("Stat", payload).harmless()).await?)
    }

    /// Alibaba's envd is not known to take a depth.
    async fn list_level_by_level(&self, path: &str, depth: u32) -> Result<Vec<FileInfo>> {
        let (mut entries, mut folders) = (Vec::new(), vec![(path.to_owned(), 1)]);
        while let Some((folder, level)) = folders.pop() {
            let listed = self.list_dir(&folder, 1).await?;
            let inner = listed.iter().filter(|entry| entry.r#type == FileType::Directory && level < depth);
            folders.extend(inner.rev().map(|entry| (entry.path.clone(), level + 1)));
            entries.extend(listed);
            if entries.len() > MAX_LISTING_ENTRIES {
                return Err(entries::too_long(path));
            }
        }
        Ok(entries)
    }

    fn files_query(&self, path: Option<&str>, username: Option<String>) -> Query {
        let username = username.or_else(|| (!self.server.has_default_user).then(|| "user".into()));
        let pairs = [("path", path.map(String::from)), ("username", username)];
        pairs.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect()
    }

    fn transfer_error(&self, error: Error, transfer: &str, path: &str) -> Error {
        if !error.fault().is_some_and(Fault::is_timeout) {
            return file_error(self.refine(error), path);
        }
        let message = format!("{transfer} timed out; the transfer took longer than the HTTP timeout.");
        Kind::FileOperation.error(message).suggest(SLOW_TRANSFER).caused_by(error)
    }

    async fn upload_form(&self, files: Vec<(String, Body)>) -> Result<()> {
        let subject = match &files[..] {
            [(first, _), _, ..] => format!("one of {} files, starting with {first}", files.len()),
            _ => files.iter().map(|(path, _)| path.as_str()).collect(),
        };
        let length = files.iter().map(|(_, content)| content.length()).sum();
        let files =
            files.into_iter().map(|(filename, content)| Part { field: "file".into(), filename, content }).collect();
        self.upload(EnvdCall { params: self.files_query(None, None), files, ..EnvdCall::default() }, &subject, length)
            .await
    }

    async fn upload(&self, call: EnvdCall, path: &str, length: Option<u64>) -> Result<()> {
        let call = EnvdCall { method: Method::POST, path: "/files".into(), ..call };
        let response = self.http.envd_http_request(&self.target, call).await.map_err(|error| {
            let size = length.map(|length| format!(" ({length} bytes)")).unwrap_or_default();
            self.transfer_error(error, &format!("Upload to {path}{size}"), path)
        })?;
        let body = response.body.prefix(MAX_ERROR_BODY_BYTES).await;
        refuse_web_page("/files", &response.headers, &body)?;
        if self.corrected() { refuse_disguised_error("/files", &body) } else { Ok(()) }
    }
}

#[async_trait]
impl FilesystemProtocol for Envd {
    async fn stat(&self, path: &str) -> Result<FileInfo> {
        match self.raw_stat(path).await.map_err(|error| file_error(error, path))? {
            Some(info) => Ok(info),
            None if self.corrected() => Err(Error::malformed(STAT, "it has no entry")),
            None => entries::file_info(&json!({})),
        }
    }

    async fn exists(&self, path: &str) -> Result<bool> {
        let Err(error) = self.raw_stat(path).await else { return Ok(true) };
        // E2B's envd reports a path through a file as its own failure.
        let through_a_file = error.status() == Some(500) && error.message.ends_with("not a directory");
        if !self.corrected() || through_a_file || matches!(error.status(), Some(400 | 403 | 404)) {
            return Ok(false);
        }
        Err(file_error(error, path))
    }

    async fn list_dir(&self, path: &str, depth: u32) -> Result<Vec<FileInfo>> {
        if depth > 1 && !self.is_standard() {
            return self.list_level_by_level(path, depth).await;
        }
        if depth > 1 {
            self.require(Version::LIST_DEPTH, "depth")?;
        }
        let request = ListDirRequest { path: path.into(), depth: if depth > 1 { depth } else { 0 } };
        let rpc = rpc("ListDir", Payload::encode(self.http.dialect().fastest_codec(), &request)).harmless();
        let rpc_path = rpc.path.clone();
        let entries = match self.call(rpc).await {
            Ok(reply) => entries::listing(&rpc_path, reply)?,
            // E2B refuses to list a file, where Alibaba lists nothing.
            Err(error) if self.corrected() && error.status() == Some(400) => {
                let is_file = self.stat(path).await.is_ok_and(|info| info.r#type == FileType::File);
                return if is_file { Ok(Vec::new()) } else { Err(file_error(error, path)) };
            }
            Err(error) => return Err(file_error(error, path)),
        };
        if entries.is_empty() {
            // Alibaba lists a missing folder as empty.
            self.raw_stat(path).await.map_err(|error| file_error(error, path))?;
        }
        Ok(entries)
    }

    async fn make_dir(&self, path: &str) -> Result<()> {
        match self.call_json(path_rpc("MakeDir", path).harmless()).await {
            Err(error) if !(self.corrected() && error.status() == Some(409)) => Err(file_error(error, path)),
            _ => Ok(()),
        }
    }

    async fn remove(&self, path: &str) -> Result<()> {
        self.call_json(path_rpc("Remove", path)).await.map(drop).map_err(|error| file_error(error, path))
    }

    async fn rename(&self, source: &str, destination: &str) -> Result<()> {
        let payload = Payload::json(&json!({ "source": source, "destination": destination }));
        self.call_json(rpc("Move", payload)).await.map(drop).map_err(|error| file_error(error, source))
    }

    async fn watch_dir(self: Arc<Self>, path: &str, recursive: bool) -> Result<Batches<WatchEvent>> {
        let mut payload = json!({ "path": path });
        if recursive {
            self.require(Version::RECURSIVE_WATCH, "recursive")?;
            payload["recursive"] = true.into();
        }
        watch::open(self, rpc("WatchDir", Payload::json(&payload)).harmless()).await
    }

    async fn write(&self, file: Transfer, content: Body) -> Result<()> {
        let length = content.length();
        let mut call = EnvdCall { params: self.files_query(Some(&file.path), file.username), ..EnvdCall::default() };
        if self.is_standard() && self.server.version.is_none_or(|version| version >= Version::RAW_UPLOAD) {
            call.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
            call.content = content;
        } else {
            call.files = vec![Part { field: "file".into(), filename: "file".into(), content }];
        }
        self.upload(call, &file.path, length).await
    }

    /// A few requests carry every file whose path can stand as a part's file name. envd writes the files of one
    /// request one after another, so several use more of its cores.
    async fn write_many(&self, files: Vec<(String, Body)>) -> Result<()> {
        let is_plain = |path: &str| !path.contains(|c: char| c.is_control() || c == '"' || c == '\\');
        let (together, apart): (Vec<_>, _) =
            files.into_iter().partition(|(path, _)| self.is_standard() && is_plain(path));
        let per_form = together.len().div_ceil(CONCURRENT_FORMS).clamp(*FILES_PER_FORM.start(), *FILES_PER_FORM.end());
        let mut together = together.into_iter();
        let forms = std::iter::from_fn(|| {
            Some(together.by_ref().take(per_form).collect::<Vec<_>>()).filter(|form| !form.is_empty())
        });
        stream::iter(forms).map(Ok).try_for_each_concurrent(CONCURRENT_FORMS, |form| self.upload_form(form)).await?;
        write_each(self, apart).await
    }

    async fn read(self: Arc<Self>, file: Transfer, read_whole: bool) -> Result<Body> {
        let params = self.files_query(Some(&file.path), file.username);
        let response = self
            .http
            .envd_http_request(
                &self.target,
                EnvdCall { path: "/files".into(), params, read_whole, ..EnvdCall::default() },
            )
            .await;
        let explain = move |error| self.transfer_error(error, &format!("Download of {}", file.path), &file.path);
        Ok(response.map_err(&explain)?.body.map_err(explain))
    }
}
