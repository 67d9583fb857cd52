//! The test seam.

use std::sync::Arc;

use abx_client::{
    lock,
    transport::{Body, Request, Response, Transport},
};
use async_trait::async_trait;
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{JsResponse, whole};
use crate::{
    bridge::Bridge,
    convert::{Js, arg, buffer, header_pairs},
};

/// Offers each request to the environment's hook, if it has one, before any connection is made.
pub struct Seam {
    pub bridge: Arc<Bridge>,
    pub real: Arc<dyn Transport>,
}

#[napi(catch_unwind)]
pub fn set_transport_hook(env: &Env, hook: Unknown) -> Result<()> {
    *lock(&Bridge::of(env)?.transport_hook) = arg("hook", hook)?;
    Ok(())
}

#[async_trait]
impl Transport for Seam {
    async fn send(&self, request: Request) -> abx_client::Result<Response> {
        let Some(hook) = lock(&self.bridge.transport_hook).clone() else { return self.real.send(request).await };
        let content = whole(request.body).await?;
        let args = vec![
            Js::of(request.method.to_string()),
            Js::of(request.url.to_string()),
            Js::of(header_pairs(&request.headers)),
            buffer(content.clone()),
            Js::of(request.timeout.get()),
        ];
        match hook.call::<Option<JsResponse>>("What the handler returns", args).await? {
            Some(response) => Ok(response.0),
            None => self.real.send(Request { body: Body::Whole(content), ..request }).await,
        }
    }

    fn close(&self) {
        self.real.close();
    }
}
