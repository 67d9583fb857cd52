//! Reads HTTP requests and builds replies.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, Uri, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use serde_json::Value;

use crate::failure::{Failure, Result};

/// Of a message that is held whole. What the gateway forwards is streamed, and has no bound here.
const MAX_BODY_BYTES: usize = 1 << 20;
/// How long the rest of a refused request is read.
const MAX_LINGER: Duration = Duration::from_secs(5);

pub type Request = http::Request<Incoming>;
pub type Response = http::Response<Either<Full<Bytes>, Incoming>>;

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).and_then(|value| value.to_str().ok())
}

pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn of(uri: &Uri) -> Self {
        Self(form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// The first, which is also the one that the daemon reads.
    pub fn get(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn parse<T: std::str::FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        let invalid = |text| Failure::invalid(format!("{text:?} is not a valid {name}"));
        self.get(name).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    /// A filter that went unheeded would give a wrong list.
    pub fn refuse_all_but(&self, known: &[&str]) -> Result<()> {
        let unknown = self.0.iter().find(|(name, _)| !known.contains(&&**name));
        unknown.map_or(Ok(()), |(name, _)| Err(Failure::unsupported(&format!("the parameter {name:?} here"))))
    }
}

pub async fn read_whole(body: &mut Incoming) -> Result<Bytes> {
    let too_large = || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {MAX_BODY_BYTES} bytes"));
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(Failure::invalid(format!("cannot read the body: {error}"))),
    }
}

/// Answers without the rest of the request. Closing on a client that is still sending would cost it the reply.
pub fn dismiss(request: Request, response: Response) -> Response {
    let mut body = request.into_body();
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(MAX_LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
    response
}

pub fn no_content() -> Response {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
}

pub fn json(status: StatusCode, value: &Value) -> Response {
    let mut response = Response::new(Either::Left(value.to_string().into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
