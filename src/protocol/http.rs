use std::sync::Arc;

use abx_client::{
    http::{self, EnvdCall, HttpClient, Part, Payload, PlatformCall, Query, Reply, Rpc, Target, objects_in},
    transport::Body,
};
use futures_util::{TryFutureExt, TryStreamExt};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::{Map, Value, json};

use super::{auth::Auth, config::transport_config};
use crate::{
    api::{call, read_host},
    bridge::{Promise, Reader},
    convert::{Arg, Headers, Js, Json, Options, arg, buffer, header_pairs},
    stand_in::JsHttp,
};

#[napi]
pub struct Http(pub(crate) Arc<dyn http::Http>);

pub fn reply_to_js(reply: Reply) -> Js {
    Js::of((reply.status, header_pairs(&reply.headers), buffer(reply.body), reply.method.to_string(), reply.url))
}

fn params(options: &mut Options) -> Result<Query> {
    Ok(options.or_default::<Map<String, Value>>("params")?.into_iter().filter(|(_, value)| !value.is_null()).collect())
}

fn rpc(url: Unknown, path: Unknown, token: &Auth, options: Unknown) -> Result<(Target, Rpc)> {
    let rpc = Options::read("options", options, |options| {
        options.has("envd_token");
        Ok(Rpc {
            repeat: Default::default(),
            path: arg("rpc_path", path)?,
            payload: Payload::json(&options.get("payload")?.unwrap_or_else(|| json!({}))),
            headers: options.or_default::<Headers>("headers")?.0,
            timeout: options.get("request_timeout")?,
        })
    })?;
    Ok((Target { url: arg("envd_url", url)?, token: token.0.clone() }, rpc))
}

impl Arg for Part {
    fn read(name: &str, value: Unknown) -> Result<Self> {
        Options::read(name, value, |part| {
            Ok(Self {
                field: part.required("field")?,
                filename: part.required("filename")?,
                content: part.required("content")?,
            })
        })
    }
}

#[napi]
impl Http {
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, host: Unknown, config: Unknown, auth: &Auth) -> Result<Self> {
        Ok(Self(Arc::new(HttpClient::new(&transport_config(config)?, auth.0.clone(), &read_host(env, host)?))))
    }

    #[napi(catch_unwind)]
    pub fn stand_in(invoke: Unknown) -> Result<Http> {
        Ok(Self(Arc::new(JsHttp(arg("invoke", invoke)?))))
    }

    #[napi(catch_unwind)]
    pub fn platform_request(&self, env: &Env, method: Unknown, path: Unknown, options: Unknown) -> Result<Promise> {
        let request = Options::read("options", options, |options| {
            Ok(PlatformCall {
                method: arg("method", method)?,
                path: arg("path", path)?,
                json: options.get("json")?,
                params: params(options)?,
                headers: options.or_default::<Headers>("headers")?.0,
                timeout: options.get("request_timeout")?,
                ..PlatformCall::default()
            })
        })?;
        call!(env, http = self.0, http.platform_request(request).await.map(reply_to_js))
    }

    #[napi(catch_unwind)]
    pub fn envd_request(
        &self,
        env: &Env,
        url: Unknown,
        path: Unknown,
        token: &Auth,
        options: Unknown,
    ) -> Result<Promise> {
        let (target, rpc) = rpc(url, path, token, options)?;
        let path = rpc.path.clone();
        call!(env, http = self.0, http.envd_request(&target, rpc).await?.object(&path).map(Json))
    }

    #[napi(catch_unwind)]
    pub fn envd_stream(&self, url: Unknown, path: Unknown, token: &Auth, options: Unknown) -> Result<Reader> {
        let (http, (target, rpc)) = (self.0.clone(), rpc(url, path, token, options)?);
        let frames = async move { http.envd_stream(&target, rpc).await.map(|frames| frames.batches) };
        Ok(Reader::new(frames.try_flatten_stream().map_ok(|frames| Json::of(objects_in(frames)))))
    }

    #[napi(catch_unwind)]
    pub fn envd_http_request(
        &self,
        env: &Env,
        url: Unknown,
        method: Unknown,
        path: Unknown,
        token: &Auth,
        options: Unknown,
    ) -> Result<Promise> {
        let target = Target { url: arg("envd_url", url)?, token: token.0.clone() };
        let request = Options::read("options", options, |options| {
            options.has("envd_token");
            Ok(EnvdCall {
                method: arg("method", method)?,
                path: arg("path", path)?,
                params: params(options)?,
                headers: options.or_default::<Headers>("headers")?.0,
                content: options.or_default::<Body>("content")?,
                files: options.or_default("files")?,
                timeout: options.get("request_timeout")?,
                any_status: false,
                read_whole: true,
            })
        })?;
        call!(env, http = self.0, http.envd_http_reply(&target, request).await.map(reply_to_js))
    }

    #[napi]
    pub fn close(&self, env: &Env) -> Result<Promise> {
        call!(env, http = self.0, http.close().await)
    }
}
