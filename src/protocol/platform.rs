use std::sync::Arc;

use abx_client::{
    model::SandboxConfig,
    protocol::{self, ListFilter, SandboxProtocol},
};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{Http, behaviour};
use crate::{
    api::call,
    bridge::Promise,
    convert::{Json, Options, OrThrow, arg},
    stand_in::JsProtocol,
};

/// What can be done to a sandbox that exists: by our protocol, or by a stand-in.
#[napi]
pub struct Lifecycle(pub(crate) Arc<dyn SandboxProtocol>);

fn id(id: Unknown) -> Result<String> {
    arg("sandbox_id", id)
}

#[napi]
impl Lifecycle {
    #[napi(catch_unwind)]
    pub fn stand_in(invoke: Unknown) -> Result<Lifecycle> {
        Ok(Self(Arc::new(JsProtocol { object: arg("invoke", invoke)?, closes_stdin: false })))
    }

    #[napi(catch_unwind)]
    pub fn get_info(&self, env: &Env, sandbox_id: Unknown) -> Result<Promise> {
        let id = id(sandbox_id)?;
        call!(env, lifecycle = self.0, lifecycle.get_info(&id).await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn is_running(&self, env: &Env, sandbox_id: Unknown) -> Result<Promise> {
        let id = id(sandbox_id)?;
        call!(env, lifecycle = self.0, lifecycle.is_running(&id).await)
    }

    #[napi(catch_unwind)]
    pub fn kill(&self, env: &Env, sandbox_id: Unknown) -> Result<Promise> {
        let id = id(sandbox_id)?;
        call!(env, lifecycle = self.0, lifecycle.kill(&id).await)
    }

    #[napi(catch_unwind)]
    pub fn set_timeout(&self, env: &Env, sandbox_id: Unknown, seconds: Unknown) -> Result<Promise> {
        let (id, lifetime) = (id(sandbox_id)?, arg("timeout", seconds)?);
        call!(env, lifecycle = self.0, lifecycle.set_timeout(&id, lifetime).await)
    }

    #[napi(catch_unwind)]
    pub fn pause(&self, env: &Env, sandbox_id: Unknown) -> Result<Promise> {
        let id = id(sandbox_id)?;
        call!(env, lifecycle = self.0, lifecycle.pause(&id).await)
    }

    #[napi(catch_unwind)]
    pub fn resume(&self, env: &Env, sandbox_id: Unknown) -> Result<Promise> {
        let id = id(sandbox_id)?;
        call!(env, lifecycle = self.0, lifecycle.resume(&id).await)
    }
}

#[napi]
pub struct Platform(protocol::Platform);

#[napi]
impl Platform {
    #[napi(constructor)]
    pub fn new(http: &Http, called_directly: bool, unknown_if_absent: bool) -> Self {
        Self(protocol::Platform { http: http.0.clone(), behaviour: behaviour(called_directly), unknown_if_absent })
    }

    #[napi]
    pub fn lifecycle(&self) -> Lifecycle {
        Lifecycle(Arc::new(self.0.clone()))
    }

    #[napi(catch_unwind)]
    pub fn create(&self, env: &Env, config: Unknown, options: Unknown) -> Result<Promise> {
        let config = SandboxConfig::from_json(&arg("config", config)?).or_throw()?;
        let timeout = Options::read("options", options, |options| options.get("request_timeout"))?;
        call!(env, platform = self.0, platform.create(&config, timeout).await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn list(&self, env: &Env, v2: bool, options: Unknown) -> Result<Promise> {
        let (status, limit, offset) = Options::read("options", options, |options| {
            Ok((
                options.get("status")?,
                options.get("limit")?.unwrap_or(ListFilter::PAGE),
                options.or_default("offset")?,
            ))
        })?;
        let path = if v2 { protocol::Platform::LIST_V2 } else { protocol::Platform::LIST };
        call!(env, platform = self.0, platform.list(path, status, limit, offset).await.map(Json::of))
    }
}

#[napi]
pub struct Templates(protocol::Templates);

#[napi]
impl Templates {
    #[napi(constructor)]
    pub fn new(http: &Http) -> Self {
        Self(protocol::Templates(http.0.clone()))
    }

    #[napi(catch_unwind)]
    pub fn list(&self, env: &Env) -> Result<Promise> {
        call!(env, templates = self.0, templates.list().await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn get(&self, env: &Env, id: Unknown) -> Result<Promise> {
        let id: String = arg("template_id", id)?;
        call!(env, templates = self.0, templates.get(&id).await.map(Json))
    }

    #[napi(catch_unwind)]
    pub fn delete(&self, env: &Env, id: Unknown) -> Result<Promise> {
        let id: String = arg("template_id", id)?;
        call!(env, templates = self.0, templates.delete(&id).await)
    }
}
