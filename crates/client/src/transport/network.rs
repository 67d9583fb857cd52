//! The real transport: pooled connections over TCP or a Unix socket.

use std::{
    error::Error as StdError,
    io,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use http::{
    HeaderValue, Method, Uri,
    header::{ACCEPT, CONTENT_LENGTH, USER_AGENT},
};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper_util::{
    client::legacy::{self, Client},
    rt::{TokioExecutor, TokioTimer},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{
    AGENT, Body, Fault, Replay, Request, Response, Transport,
    connector::{Connector, Route, UnixSocket},
    upload::{Progress, Upload},
};
use crate::{Error, Host, Kind, Result, Seconds, config::TransportConfig, lock};

/// How often a request is sent again while a gateway recycles its HTTP/2 connections.
const MAX_RESENDS: u32 = 3;

type Pool = Arc<Client<Connector, Upload>>;

pub struct Network {
    config: TransportConfig,
    route: Route,
    /// Made on first use, by `[https][streaming]`.
    pools: Mutex<[[Option<Pool>; 2]; 2]>,
    /// Caps the calls that share connections. Streams are not counted, so they cannot starve the rest.
    slots: Arc<Semaphore>,
}

impl Network {
    pub fn internet(config: &TransportConfig, host: &Host) -> Self {
        Self::new(config, Route::internet(host))
    }

    pub fn unix(config: &TransportConfig, socket: UnixSocket) -> Self {
        Self::new(config, Route::Unix(socket))
    }

    fn new(config: &TransportConfig, route: Route) -> Self {
        let slots = Arc::new(Semaphore::new(config.max_connections.count()));
        Self { config: config.clone(), route, pools: Mutex::default(), slots }
    }

    fn pool(&self, https: bool, streaming: bool) -> Result<Pool> {
        let pool = &mut lock(&self.pools)[usize::from(https)][usize::from(streaming)];
        match pool {
            Some(pool) => Ok(pool.clone()),
            None => Ok(pool.insert(self.new_pool(https, streaming)?).clone()),
        }
    }

    /// Streams use HTTP/1.1: some gateways fail one that follows unary calls on an HTTP/2 connection, and
    /// all of them cap the streams that such a connection may carry.
    fn new_pool(&self, https: bool, streaming: bool) -> Result<Pool> {
        let config = &self.config;
        let client = Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(config.max_keepalive_connections.count())
            .pool_idle_timeout(config.keepalive_expiry.seconds().duration())
            .http2_keep_alive_interval(config.ws_ping_interval.seconds().duration())
            .http2_adaptive_window(true)
            .build(self.route.connector(config, https, config.http2 && !streaming)?);
        Ok(client.into())
    }
}

/// The inner error is for a request that the server turned away unread, and that is safe to send again.
async fn attempt(pool: &Pool, request: Request) -> Result<Result<http::Response<Incoming>>> {
    let Request { method, url, mut headers, body, timeout, .. } = request;
    let uri =
        Uri::try_from(String::from(url)).map_err(|why| Kind::Value.error(format!("Cannot send this URL: {why}")))?;
    headers.entry(ACCEPT).or_insert(const { HeaderValue::from_static("*/*") });
    headers.entry(USER_AGENT).or_insert(AGENT);
    if body.length() == Some(0) && matches!(method, Method::POST | Method::PUT) {
        headers.insert(CONTENT_LENGTH, 0.into());
    }
    let (progress, body) = Progress::track(body);
    let mut outgoing = http::Request::new(body);
    (*outgoing.method_mut(), *outgoing.uri_mut(), *outgoing.headers_mut()) = (method, uri, headers);
    tokio::select! {
        biased;
        sent = pool.request(outgoing) => match sent {
            Ok(response) => Ok(Ok(response)),
            Err(error) if was_turned_away(&error) => Ok(Err(classify(&error))),
            Err(error) => Err(progress.source_error().unwrap_or_else(|| classify(&error))),
        },
        stall = progress.stalled(timeout) => Err(stall),
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, mut request: Request) -> Result<Response> {
        // A call that may wait for ever must not keep a slot from the others, a kill among them.
        let (timeout, streaming) = (request.timeout, request.streaming || request.timeout == Seconds::FOREVER);
        let slot = if streaming || is_kill(&request) { None } else { self.slots.clone().acquire_owned().await.ok() };
        let is_https = request.url.scheme() == "https";
        let pool = self.pool(is_https, streaming)?;
        let replay = (is_https && !streaming).then(|| Replay::of(&mut request)).flatten();
        let mut resends = 0;
        let response = loop {
            match (attempt(&pool, request).await?, &replay) {
                (Err(_), Some(replay)) if resends < MAX_RESENDS => (request, resends) = (replay.request(), resends + 1),
                (outcome, _) => break outcome?,
            }
        };
        let (head, body) = response.into_parts();
        Ok(Response { status: head.status.as_u16(), headers: head.headers, body: download(body, timeout, slot) })
    }

    fn close(&self) {
        *lock(&self.pools) = Default::default();
    }
}

/// It must not wait behind calls that are stalled on the very thing that it would end.
fn is_kill(request: &Request) -> bool {
    request.method == Method::DELETE || request.url.path().ends_with("/SendSignal")
}

fn download(body: Incoming, patience: Seconds, slot: Option<OwnedSemaphorePermit>) -> Body {
    let length = body.size_hint().exact();
    let chunks = stream::try_unfold((body, slot), move |(mut body, slot)| async move {
        let frame = timeout(patience.duration(), body.frame()).await.map_err(|_| Fault::ReadTimeout.after(patience))?;
        let frame = frame.transpose().map_err(|error| classify(&error))?;
        // What is not data is the trailers, which come last.
        Ok(frame.and_then(|frame| frame.into_data().ok()).map(|chunk| (chunk, (body, slot))))
    });
    Body::Stream { chunks: chunks.boxed(), length }.whole_if_arrived()
}

/// From `error` itself to its innermost cause.
fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |cause| (*cause).source())
}

/// HTTP/2 promises that it acted on neither a refused stream nor one past a graceful GOAWAY.
fn was_turned_away(error: &legacy::Error) -> bool {
    causes(error).filter_map(|cause| cause.downcast_ref::<h2::Error>()).any(|error| {
        let expected = if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
        error.is_remote() && error.reason() == Some(expected)
    })
}

/// The message is the innermost cause: it is the one that explains, and it holds no URL.
fn classify(error: &(dyn StdError + 'static)) -> Error {
    let root = causes(error).last().unwrap_or(error);
    let was_connecting = error.downcast_ref().is_some_and(legacy::Error::is_connect);
    let fault = match (was_connecting, root.downcast_ref().map(io::Error::kind)) {
        (true, Some(io::ErrorKind::TimedOut)) => Fault::ConnectTimeout,
        (true, _) => Fault::ConnectError,
        (false, Some(_)) => Fault::ReadError,
        (false, None) => Fault::RemoteProtocolError,
    };
    let message = root.to_string();
    match message.strip_prefix("invalid peer certificate: ") {
        Some(why) => fault.error(format!("the server's certificate is not trusted ({why})")).suggest(
            "If a private authority signed it, NODE_EXTRA_CA_CERTS must name a readable PEM file of its certificate. \
             A server cannot use an authority's own certificate.",
        ),
        None => fault.error(message),
    }
}
