//! The same names where there are no Linux namespaces: no store opens, so nothing else can be called.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Attached, Error, Record, Snapshot, Spec, Workspace};

pub struct SocketPath(PathBuf);

impl AsRef<Path> for SocketPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

#[derive(Clone)]
pub struct Store(std::convert::Infallible);

impl Store {
    pub fn open(_host_env: &BTreeMap<String, String>, _executable: PathBuf) -> Result<Store, Error> {
        Err(Error::Unavailable {
            cause: format!("confinement needs Linux, and this is {}", std::env::consts::OS),
            remedy: "Run in a Linux virtual machine or WSL 2, or choose a cloud provider.".into(),
        })
    }

    pub fn sandboxes_folder(&self) -> &Path {
        match self.0 {}
    }

    pub fn snapshots_folder(&self) -> &Path {
        match self.0 {}
    }

    pub fn create(&self, _spec: Spec) -> Result<Record, Error> {
        match self.0 {}
    }

    pub fn attach(&self, _workspace: Workspace) -> Result<Attached, Error> {
        match self.0 {}
    }

    pub fn get(&self, _id: &str) -> Result<Record, Error> {
        match self.0 {}
    }

    pub fn list(&self) -> Result<Vec<Record>, Error> {
        match self.0 {}
    }

    pub fn kill(&self, _id: &str) -> Result<(), Error> {
        match self.0 {}
    }

    pub fn set_timeout(&self, _id: &str, _lifetime: Duration) -> Result<(), Error> {
        match self.0 {}
    }

    pub fn pause(&self, _id: &str) -> Result<(), Error> {
        match self.0 {}
    }

    pub fn resume(&self, _id: &str) -> Result<(), Error> {
        match self.0 {}
    }

    pub fn expose(&self, _id: &str, _port: u16) -> Result<u16, Error> {
        match self.0 {}
    }

    pub fn socket(&self, _id: &str) -> Result<SocketPath, Error> {
        match self.0 {}
    }

    pub fn create_snapshot(&self, _id: &str) -> Result<Snapshot, Error> {
        match self.0 {}
    }

    pub fn list_snapshots(&self) -> Result<Vec<Snapshot>, Error> {
        match self.0 {}
    }

    pub fn delete_snapshot(&self, _id: &str) -> Result<(), Error> {
        match self.0 {}
    }
}
