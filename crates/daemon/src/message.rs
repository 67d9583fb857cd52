//! Reads HTTP requests and builds replies.

use std::pin::Pin;

use abx_wire::{Code, Status};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{AsHeaderName, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use serde::Serialize;

use crate::{
    failure::invalid,
    limits::{MAX_LINGER, MAX_MESSAGE_BYTES},
};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Body = Pin<Box<dyn hyper::body::Body<Data = Bytes, Error = BoxError>>>;
pub type Request = http::Request<Incoming>;
pub type Response = http::Response<Body>;

pub fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).and_then(|value| std::str::from_utf8(value.as_bytes()).ok())
}

pub fn too_large() -> Status {
    Status::new(Code::ResourceExhausted, format!("the message is over the limit of {MAX_MESSAGE_BYTES} bytes"))
}

pub fn unreadable(error: impl std::fmt::Display) -> Status {
    invalid(format!("error reading the request: {error}"))
}

/// The whole of a body that holds one message.
pub async fn read_whole(body: &mut Incoming) -> Result<Bytes, Status> {
    if body.size_hint().lower() > MAX_MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, MAX_MESSAGE_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(unreadable(error)),
    }
}

/// Reads on in the background. Closing on a client that is still sending would cost it the reply.
pub fn discard(mut body: Incoming) {
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(MAX_LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Box::pin(Full::new(bytes.into()).map_err(BoxError::from))
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(whole(Bytes::new()));
    *response.status_mut() = status;
    response
}

pub fn reply(status: StatusCode, content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn json(status: StatusCode, value: &impl Serialize) -> Response {
    reply(status, "application/json", whole(serde_json::to_vec(value).expect("every key is text")))
}

pub fn status_of(code: Code) -> StatusCode {
    StatusCode::from_u16(code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

/// A failure outside the RPCs, whose `code` is the HTTP status.
pub fn refusal(status: StatusCode, message: &str) -> Response {
    json(status, &serde_json::json!({ "code": status.as_u16(), "message": message }))
}
