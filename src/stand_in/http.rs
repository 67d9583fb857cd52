use abx_client::{
    Result, Seconds,
    config::TransportConfig,
    http::{Dialect, EnvdCall, Frames, Http, Payload, PlatformCall, Query, Reply, Rpc, Target},
    transport::{Body, Response},
};
use abx_wire::{Codec, envelope::Frame};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::HeaderMap;
use napi::{Unknown, ValueType};
use serde_json::{Value, json};

use super::{invoke, whole};
use crate::{
    bridge::Callback,
    convert::{Arg, Headers, Js, Json, Options, arg, buffer, header_pairs},
};

/// Any object with `HttpClient`'s methods. JS adds the `envd_token` that it was given.
pub struct JsHttp(pub Callback);

/// A response from JS, whose `content` is bytes or an iterator of them.
pub struct JsResponse(pub Response);

impl Arg for JsResponse {
    fn read(name: &str, value: Unknown) -> napi::Result<Self> {
        Options::read(name, value, |response| {
            let body = match response.raw("content") {
                Some(pull) if pull.get_type()? == ValueType::Function => {
                    let chunks = arg::<Callback>("content", pull)?.into_items::<Bytes>("content");
                    Body::Stream { chunks: chunks.map_ok(|chunks| chunks.concat().into()).boxed(), length: None }
                }
                Some(bytes) => Body::Whole(arg("content", bytes)?),
                None => Body::default(),
            };
            let status = response.required::<u32>("status_code")? as u16;
            Ok(Self(Response { status, headers: response.or_default::<Headers>("headers")?.0, body }))
        })
    }
}

impl JsResponse {
    pub fn into_reply(self) -> Reply {
        let Response { status, headers, body } = self.0;
        let body = if let Body::Whole(bytes) = body { bytes } else { Bytes::new() };
        Reply { method: Default::default(), url: String::new(), status, headers, body }
    }
}

fn record(pairs: impl IntoIterator<Item = (String, impl Into<Value>)>) -> Option<Js> {
    let record: serde_json::Map<_, _> = pairs.into_iter().map(|(key, value)| (key, value.into())).collect();
    (!record.is_empty()).then(|| Js::of(Json(record.into())))
}

/// The options that every request has, each only if it is set.
fn common(params: Query, headers: &HeaderMap, timeout: Option<Seconds>) -> [(&'static str, Option<Js>); 3] {
    let timeout = timeout.filter(|&timeout| timeout != Seconds::FOREVER).map(|timeout| Js::of(timeout.get()));
    [("params", record(params)), ("headers", record(header_pairs(headers))), ("request_timeout", timeout)]
}

fn rpc_args(target: &Target, rpc: Rpc) -> Result<[Js; 3]> {
    let payload = ("payload", Some(Js::of(Json(rpc.payload.object(&rpc.path)?))));
    let options = Js::object(common(Query::new(), &rpc.headers, rpc.timeout).into_iter().chain([payload]));
    Ok([Js::of(target.url.clone()), Js::of(rpc.path), options])
}

#[async_trait]
impl Http for JsHttp {
    fn dialect(&self) -> Dialect {
        Dialect::Generation1
    }

    fn timeout(&self) -> Seconds {
        TransportConfig::DEFAULT_HTTP_TIMEOUT
    }

    async fn platform_request(&self, call: PlatformCall) -> Result<Reply> {
        let mut options = Vec::from(common(call.params, &call.headers, call.timeout));
        options.push(("json", call.json.map(|json| Js::of(Json(json)))));
        let options = options.iter().any(|(_, value)| value.is_some()).then(|| Js::object(options));
        let args = [Js::of(call.method.to_string()), Js::of(call.path)].into_iter().chain(options);
        Ok(invoke::<JsResponse>(&self.0, "platformRequest", args).await?.into_reply())
    }

    async fn envd_request(&self, target: &Target, rpc: Rpc) -> Result<Payload> {
        let reply = invoke::<Option<Value>>(&self.0, "envdRequest", rpc_args(target, rpc)?).await?;
        Ok(Payload::json(&reply.unwrap_or_else(|| json!({}))))
    }

    async fn envd_stream(&self, target: &Target, rpc: Rpc) -> Result<Frames> {
        let frames =
            invoke::<Callback>(&self.0, "envdStream", rpc_args(target, rpc)?).await?.into_items::<Value>("frames");
        let encode =
            |frames: Vec<Value>| frames.iter().map(|frame| Frame::Message(Payload::json(frame).bytes)).collect();
        Ok(Frames { codec: Codec::Json, batches: frames.map_ok(encode).boxed() })
    }

    async fn envd_http_request(&self, target: &Target, call: EnvdCall) -> Result<Response> {
        let mut files = Vec::new();
        for part in call.files {
            files.push((part.field, (part.filename, buffer(whole(part.content).await?))));
        }
        let content = whole(call.content).await?;
        let bodies = [
            ("content", (!content.is_empty()).then(|| buffer(content))),
            ("files", (!files.is_empty()).then(|| Js::of(files))),
        ];
        let options = Js::object(common(call.params, &call.headers, call.timeout).into_iter().chain(bodies));
        let args = [Js::of(target.url.clone()), Js::of(call.method.to_string()), Js::of(call.path), options];
        Ok(invoke::<JsResponse>(&self.0, "envdHttpRequest", args).await?.0)
    }

    async fn close(&self) -> Result<()> {
        invoke(&self.0, "close", []).await
    }
}
