//! The handle behind a `LinuxSandbox`. Collecting it ends the confinement.

use std::sync::Arc;

use abx_backend::{Workspace, once_arguments};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{JobArg, job, result};
use crate::{
    bridge::{Promise, promise},
    convert::{Options, OrThrow, arg},
};

#[napi]
pub struct Confinement(Arc<abx_backend::Confinement>);

#[napi]
impl Confinement {
    #[napi(constructor, catch_unwind)]
    pub fn new(host_env: Unknown, executable: String, workspace: Unknown) -> Result<Self> {
        let workspace = Options::read("workspace", workspace, |options| {
            Ok(Workspace {
                folder: options.get("workDir")?,
                writable: options.required("writable")?,
                network: options.required("network")?,
                mounts: options.or_default("mounts")?,
                env: options.required("env")?,
                bubblewrap: options.get("bin")?,
            })
        })?;
        Ok(Self(Arc::new(abx_backend::Confinement::new(workspace, arg("env", host_env)?, executable.into()))))
    }

    /// Why this machine cannot confine, or null.
    #[napi(catch_unwind)]
    pub fn probe(host_env: Unknown, executable: String) -> Result<Option<String>> {
        match abx_backend::Confinement::probe(&arg("env", host_env)?, executable.into()) {
            Err(bad_setting) if matches!(bad_setting.kind, abx_client::Kind::Value) => Err(bad_setting).or_throw(),
            probed => Ok(probed.err().map(|error| error.to_string())),
        }
    }

    #[napi(catch_unwind)]
    pub fn execute(&self, env: &Env, request: JobArg) -> Result<Promise> {
        let confinement = self.0.clone();
        promise(env, async move { result(confinement.execute(job(request)).await) })
    }

    #[napi(catch_unwind)]
    pub fn upload(&self, env: &Env, path: String, content: Unknown) -> Result<Promise> {
        let (confinement, content) = (self.0.clone(), arg("content", content)?);
        promise(env, async move { confinement.upload(&path, content).await })
    }

    #[napi(catch_unwind)]
    pub fn once_arguments(&self) -> Result<Vec<String>> {
        once_arguments(&self.0).map(Vec::from).or_throw()
    }

    #[napi(catch_unwind)]
    pub fn close(&self, env: &Env) -> Result<Promise> {
        let confinement = self.0.clone();
        promise(env, async move { confinement.close().await })
    }
}
