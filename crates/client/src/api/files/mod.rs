//! Files in a sandbox.

mod archive;
mod disk;
mod folders;
mod links;

use std::{collections::HashSet, path::PathBuf, sync::Arc};

pub use folders::FolderOptions;
pub use links::FileLinks;

use super::Commands;
use crate::{
    Batches, Kind, Result,
    model::{FileInfo, WatchEvent},
    protocol::FilesystemProtocol,
    text::Decoded,
    transport::{Body, OnProgress},
};

#[derive(Clone)]
pub struct Files {
    protocol: Arc<dyn FilesystemProtocol>,
    /// Folders move through `tar`.
    commands: Option<Commands>,
    pub links: FileLinks,
}

/// envd takes an empty path for the home folder, which is never what an unset variable meant.
fn checked(path: &str) -> Result<&str> {
    match path {
        "" => Err(Kind::Value.error("The path is empty")),
        _ if path.contains('\0') => Err(Kind::Value.error(format!("The path {path:?} holds a NUL character"))),
        _ => Ok(path),
    }
}

impl Files {
    pub fn new(protocol: Arc<dyn FilesystemProtocol>, commands: Option<Commands>, links: FileLinks) -> Self {
        Self { protocol, commands, links }
    }

    pub async fn read<T: From<Decoded>>(&self, path: &str, encoding: &str) -> Result<T> {
        self.protocol.clone().read_text(checked(path)?.into(), encoding).await.map(T::from)
    }

    pub async fn read_bytes(&self, path: &str) -> Result<Vec<u8>> {
        self.protocol.clone().read_bytes(checked(path)?.into()).await
    }

    pub async fn read_stream(&self, path: &str) -> Result<Body> {
        self.protocol.clone().read(checked(path)?.into(), false).await
    }

    pub async fn write(&self, path: &str, content: Body, on_progress: Option<OnProgress>) -> Result<()> {
        self.protocol.write(checked(path)?.into(), content.observed(on_progress)).await
    }

    pub async fn write_many(&self, files: Vec<(String, Body)>) -> Result<()> {
        let mut seen = HashSet::with_capacity(files.len());
        for (path, _) in &files {
            if !seen.insert(checked(path)?) {
                return Err(Kind::Value.error(format!("The path {path:?} is listed twice")));
            }
        }
        self.protocol.write_many(files).await
    }

    pub async fn list(&self, path: &str, depth: u32) -> Result<Vec<FileInfo>> {
        self.protocol.list_dir(checked(path)?, depth).await
    }

    pub async fn exists(&self, path: &str) -> Result<bool> {
        self.protocol.exists(checked(path)?).await
    }

    pub async fn get_info(&self, path: &str) -> Result<FileInfo> {
        self.protocol.stat(checked(path)?).await
    }

    pub async fn make_dir(&self, path: &str) -> Result<()> {
        self.protocol.make_dir(checked(path)?).await
    }

    pub async fn remove(&self, path: &str) -> Result<()> {
        self.protocol.remove(checked(path)?).await
    }

    pub async fn rename(&self, source: &str, destination: &str) -> Result<()> {
        self.protocol.rename(checked(source)?, checked(destination)?).await
    }

    pub async fn watch(&self, path: &str, recursive: bool) -> Result<Batches<WatchEvent>> {
        self.protocol.clone().watch_dir(checked(path)?, recursive).await
    }

    pub async fn upload(&self, local: PathBuf, remote: &str, on_progress: Option<OnProgress>) -> Result<()> {
        self.write(checked(remote)?, disk::read(local).await?, on_progress).await
    }

    /// A failure leaves `local` as it was.
    pub async fn download(&self, remote: &str, local: PathBuf, on_progress: Option<OnProgress>) -> Result<()> {
        disk::replace(local, self.read_stream(remote).await?.observed(on_progress)).await
    }
}
