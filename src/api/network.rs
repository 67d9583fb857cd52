use std::sync::Arc;

use abx_client::{
    Seconds,
    api::{self, DEFAULT_SERVER_PORT, Fetch},
    transport::Body,
};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::{Map, Value};

use super::{byte_reader, call, process::Process};
use crate::{
    bridge::Promise,
    convert::{Headers, Js, Json, Options, OrThrow, arg, buffer, header_pairs},
};

#[napi]
pub struct Address(pub(super) api::Address);

#[napi]
impl Address {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: Unknown) -> Result<Self> {
        Options::read("options", options, |options| {
            let (id, domain) = (options.required("sandbox_id")?, options.required("domain")?);
            Ok(Self(api::Address::new(
                id,
                domain,
                options.get("secure")?.unwrap_or(true),
                options.get("access_token")?,
            )))
        })
    }

    #[napi(catch_unwind)]
    pub fn host(&self, port: Unknown) -> Result<String> {
        self.0.host(arg("port", port)?).or_throw()
    }

    #[napi(catch_unwind)]
    pub fn url(&self, port: Unknown) -> Result<String> {
        self.0.url(arg("port", port)?).or_throw()
    }

    #[napi]
    pub fn access_headers(&self) -> Vec<(&'static str, String)> {
        self.0.access.iter().cloned().collect()
    }
}

#[napi]
pub struct Network(pub(super) Arc<api::Network>);

fn server_port(options: Unknown) -> Result<u16> {
    Ok(Options::of_call(options, |options| options.get("server_port"))?.unwrap_or(DEFAULT_SERVER_PORT))
}

#[napi]
impl Network {
    #[napi]
    pub fn address(&self) -> Address {
        Address(self.0.address.clone())
    }

    #[napi(catch_unwind)]
    pub fn expose(&self, env: &Env, port: Unknown, options: Unknown) -> Result<Promise> {
        let (port, ()) = (arg("port", port)?, Options::signal_only(options)?);
        call!(env, network = self.0, network.expose(port).await)
    }

    #[napi(catch_unwind)]
    pub fn fetch(&self, env: &Env, port: Unknown, path: Unknown, options: Unknown) -> Result<Promise> {
        let (port, path) = (arg("port", port)?, arg("path", path)?);
        let request = Options::of_call(options, |options| {
            let (method, body) = (options.or_default("method")?, options.or_default("body")?);
            Ok(Fetch { method, path, headers: options.or_default::<Headers>("headers")?.0, body })
        })?;
        call!(env, network = self.0, {
            let response = network.fetch(port, request).await?;
            let body = match response.body {
                Body::Whole(bytes) => buffer(bytes),
                stream => Js::of(byte_reader(stream)),
            };
            Ok((response.status, header_pairs(&response.headers), body))
        })
    }

    #[napi(catch_unwind)]
    pub fn wait_for_port(
        &self,
        env: &Env,
        port: Unknown,
        server: Option<&Process>,
        options: Unknown,
    ) -> Result<Promise> {
        let (port, server) = (arg("port", port)?, server.map(|server| server.inner.clone()));
        let timeout = Options::of_call(options, |options| {
            options.has("process");
            options.get::<Seconds>("timeout")
        })?;
        call!(env, network = self.0, network.wait_for_port(port, timeout, server.as_deref()).await)
    }

    #[napi(catch_unwind)]
    pub fn list_commands(&self, env: &Env, options: Unknown) -> Result<Promise> {
        let port = server_port(options)?;
        call!(env, network = self.0, network.list_commands(port).await.map(Json::of))
    }

    #[napi(catch_unwind)]
    pub fn run_command(&self, env: &Env, name: Unknown, arguments: Unknown, options: Unknown) -> Result<Promise> {
        let (name, port): (String, _) = (arg("name", name)?, server_port(options)?);
        let arguments = arg::<Option<Map<String, Value>>>("kwargs", arguments)?.unwrap_or_default();
        call!(env, network = self.0, network.run_command(port, &name, arguments).await.map(Json::of))
    }
}
