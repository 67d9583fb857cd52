//! The server's side of the Connect protocol.

use std::{rc::Rc, time::Duration};

use abx_wire::{
    Code, Codec, Message, Status,
    envelope::{Frame, FrameError, Parser},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{
    Method, StatusCode,
    header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::BodyExt;
use tokio::time::Instant;

use crate::{
    Settings,
    failure::invalid,
    feed::Feed,
    limits::MAX_MESSAGE_BYTES,
    message::{self, Request, Response},
    runtime::blocking,
};

const DEFAULT_KEEPALIVE: Duration = Duration::from_secs(90);

/// A request for some RPC. The method that answers it says which kind.
pub struct Call<'a> {
    settings: &'static Settings,
    request: &'a mut Request,
}

/// The messages of a request that comes in frames.
pub struct Messages<'a> {
    request: &'a mut Request,
    codec: Codec,
    parser: Parser,
}

impl<'a> Call<'a> {
    pub fn new(settings: &'static Settings, request: &'a mut Request) -> Self {
        Self { settings, request }
    }

    pub async fn unary<I: Message, O: Message>(self, handle: impl AsyncFnOnce(I) -> Result<O, Status>) -> Response {
        self.encoded(async |input, codec| Ok(codec.encode(&handle(input).await?))).await
    }

    /// A unary call that may wait for a disk. Its reply, which may be long, is encoded off the main thread too.
    pub async fn unary_blocking<I: Message + 'static, O: Message + 'static>(
        self,
        handle: fn(&Settings, I) -> Result<O, Status>,
    ) -> Response {
        let settings = self.settings;
        self.encoded(async |input, codec| blocking(move || Ok(codec.encode(&handle(settings, input)?))).await).await
    }

    /// `handle` gets the call's deadline, and arranges for the feed to be filled and finished.
    pub async fn server_stream<I: Message>(
        self,
        keepalive: impl Message,
        handle: impl AsyncFnOnce(I, &Rc<Feed>, Option<Instant>) -> Result<(), Status>,
    ) -> Response {
        let codec = match self.admit(Codec::of_stream) {
            Ok(codec) => codec,
            Err(refusal) => return *refusal,
        };
        let seconds = self.header("keepalive-ping-interval").and_then(|text| text.parse::<u32>().ok());
        let interval = seconds.filter(|&n| n > 0).map_or(DEFAULT_KEEPALIVE, |n| Duration::from_secs(n.into()));
        let (feed, body) = Feed::open(codec, interval, &keepalive);
        let outcome = async {
            let deadline = self.deadline()?;
            let input = self.messages(codec).next().await?.ok_or_else(|| invalid("the request holds no message"))?;
            handle(input, &feed, deadline).await
        };
        if let Err(status) = outcome.await {
            feed.finish(Some(status));
        }
        message::reply(StatusCode::OK, codec.stream_type(), Box::pin(body))
    }

    pub async fn client_stream<O: Message>(
        self,
        handle: impl AsyncFnOnce(Messages<'a>) -> Result<O, Status>,
    ) -> Response {
        let codec = match self.admit(Codec::of_stream) {
            Ok(codec) => codec,
            Err(refusal) => return *refusal,
        };
        let (feed, body) = Feed::open(codec, DEFAULT_KEEPALIVE, &abx_wire::process::Empty {});
        feed.finish(handle(self.messages(codec)).await.map(|output| feed.send(&output)).err());
        message::reply(StatusCode::OK, codec.stream_type(), Box::pin(body))
    }

    async fn encoded<I: Message>(self, handle: impl AsyncFnOnce(I, Codec) -> Result<Bytes, Status>) -> Response {
        let codec = match self.admit(Codec::of_unary) {
            Ok(codec) => codec,
            Err(refusal) => return *refusal,
        };
        let outcome = async {
            if let Some(encoding) = self.header(CONTENT_ENCODING.as_str()).filter(|&name| name != "identity") {
                return Err(Status::new(Code::Unimplemented, format!("unknown compression {encoding:?}")));
            }
            handle(decode(codec, message::read_whole(self.request.body_mut()).await?)?, codec).await
        };
        match outcome.await {
            Ok(output) => message::reply(StatusCode::OK, codec.unary_type(), message::whole(output)),
            Err(status) => unary_failure(&status),
        }
    }

    fn admit(&self, codec_of: fn(&str) -> Option<Codec>) -> Result<Codec, Box<Response>> {
        let refusal = if let Some(user) = self.user().filter(|user| *user != self.settings.user) {
            unary_failure(&Status::new(Code::Unauthenticated, format!("invalid username: '{user}'")))
        } else if self.request.method() != Method::POST {
            message::empty(StatusCode::METHOD_NOT_ALLOWED)
        } else if let Some(codec) = self.header(CONTENT_TYPE.as_str()).and_then(codec_of) {
            return Ok(codec);
        } else {
            message::empty(StatusCode::UNSUPPORTED_MEDIA_TYPE)
        };
        Err(Box::new(refusal))
    }

    fn user(&self) -> Option<String> {
        let (scheme, encoded) = self.header(AUTHORIZATION.as_str())?.split_once(' ')?;
        let credentials = BASE64_STANDARD.decode(encoded).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
        String::from_utf8_lossy(&credentials).split(':').next().map(str::to_owned)
    }

    fn deadline(&self) -> Result<Option<Instant>, Status> {
        let Some(text) = self.header("connect-timeout-ms") else { return Ok(None) };
        match text.parse() {
            Ok(0) => Err(deadline_exceeded()),
            Ok(millis) if text.len() <= 10 => Ok(Some(Instant::now() + Duration::from_millis(millis))),
            _ => Err(invalid(format!("parse timeout: {text:?} is not a number of at most 10 digits"))),
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        message::header(self.request.headers(), name)
    }

    fn messages(self, codec: Codec) -> Messages<'a> {
        Messages { request: self.request, codec, parser: Parser::default() }
    }
}

impl Messages<'_> {
    pub async fn next<I: Message>(&mut self) -> Result<Option<I>, Status> {
        loop {
            match self.parser.next_frame() {
                Ok(Some(Frame::Message(payload))) if payload.len() > MAX_MESSAGE_BYTES => {
                    return Err(message::too_large());
                }
                Ok(Some(Frame::Message(payload))) => return decode(self.codec, payload).map(Some),
                Ok(Some(Frame::Trailer(_))) => return Ok(None),
                Ok(None) if self.parser.pending_bytes() <= MAX_MESSAGE_BYTES + size_of::<u32>() => {}
                Ok(None) | Err(FrameError::TooLarge(_)) => return Err(message::too_large()),
                Err(error) => return Err(message::unreadable(error)),
            }
            match self.request.body_mut().frame().await.transpose().map_err(message::unreadable)? {
                Some(frame) => self.parser.feed(frame.into_data().unwrap_or_default()),
                None if self.parser.pending_bytes() == 0 => return Ok(None),
                None => return Err(message::unreadable("it ends in the middle of a frame")),
            }
        }
    }
}

pub fn deadline_exceeded() -> Status {
    Status::new(Code::DeadlineExceeded, "context deadline exceeded")
}

fn decode<I: Message>(codec: Codec, payload: Bytes) -> Result<I, Status> {
    codec.decode(payload).map_err(|error| invalid(format!("unmarshal message: {error}")))
}

fn unary_failure(status: &Status) -> Response {
    message::json(message::status_of(status.code), status)
}
