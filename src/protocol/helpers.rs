//! The client's pure functions that the `abx` CLI imports.

use abx_client::{
    http::{self, Payload, json_object, objects_in},
    protocol::{Behaviour, SILENCE_GRACE, entries, events, watch},
    text::Encoding,
};
use abx_wire::envelope::Parser;
use bytes::Bytes;
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::Value;

use crate::convert::{Js, Json, OrThrow, Text, arg, buffer, invalid, rejection};

#[napi]
pub struct FrameParser(Parser);

#[napi]
impl FrameParser {
    #[napi(constructor)]
    pub fn empty() -> Self {
        Self(Parser::default())
    }

    #[napi(catch_unwind)]
    pub fn feed(&mut self, bytes: Unknown) -> Result<Json> {
        self.0.feed(arg("bytes", bytes)?);
        let frames: std::result::Result<Vec<_>, _> = std::iter::from_fn(|| self.0.next_frame().transpose()).collect();
        Ok(Json::of(objects_in(frames.map_err(|error| invalid(error.to_string()))?)))
    }

    #[napi]
    pub fn pending_bytes(&self) -> f64 {
        self.0.pending_bytes() as f64
    }
}

#[napi(catch_unwind)]
pub fn encode_request(payload: Unknown) -> Result<Js> {
    Ok(buffer(Payload::json(&arg("payload", payload)?).bytes))
}

#[napi(catch_unwind)]
pub fn decode_response(bytes: Unknown) -> Result<Json> {
    Payload { codec: abx_wire::Codec::Json, bytes: arg("bytes", bytes)? }.object("envd").map(Json).or_throw()
}

#[napi(catch_unwind)]
pub fn decode_frame(bytes: Unknown) -> Result<Option<Json>> {
    Ok(json_object(&arg::<Bytes>("bytes", bytes)?).map(Json))
}

#[napi(catch_unwind)]
pub fn decode_bytes(bytes: Unknown, encoding: Unknown) -> Result<Text> {
    let encoding = Encoding::named(&arg::<String>("encoding", encoding)?).or_throw()?;
    encoding.decode(arg::<Bytes>("bytes", bytes)?.into()).map(Text::from).or_throw()
}

#[napi(catch_unwind)]
pub fn rpc_error(rpc_path: Unknown, status: u16, body: Unknown) -> Result<Js> {
    Ok(rejection(http::rpc_error(&arg::<String>("rpc_path", rpc_path)?, status, &arg::<Bytes>("content", body)?)))
}

#[napi]
pub fn silence_grace() -> f64 {
    SILENCE_GRACE
}

#[napi(catch_unwind)]
pub fn parse_file_info(entry: Unknown) -> Result<Json> {
    entries::file_info(&arg("entry", entry)?).map(Json::of).or_throw()
}

#[napi(catch_unwind)]
pub fn unwrap_entry(reply: Unknown) -> Result<Json> {
    Ok(Json(entries::unwrap_entry(arg("reply", reply)?)))
}

#[napi(catch_unwind)]
pub fn name_from_path(path: Unknown) -> Result<String> {
    Ok(entries::name_from_path(&arg::<String>("path", path)?).into())
}

#[napi(catch_unwind)]
pub fn parse_watch_event(frame: Unknown) -> Result<Option<Json>> {
    Ok(watch::watch_event(arg("frame", frame)?).map(Json::of))
}

#[napi(catch_unwind)]
pub fn parse_process_chunk(frame: Unknown) -> Result<Json> {
    let event = events::from_json(arg::<Value>("frame", frame)?.to_string().as_bytes());
    let event = event.unwrap_or(events::ProcessEvent::Other);
    Ok(Json::of(events::ChunkDecoder::new(Behaviour::Contract).decode_alone(event)))
}
