//! The real transport: pooled connections over TCP or a Unix socket.

use std::{
    error::Error as _,
    path::Path,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use reqwest::{Client, NoProxy, Proxy, redirect};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{Body, Fault, Replay, Request, Response, Transport, tls, upload::Progress};
use crate::{Error, Host, Kind, Result, Seconds, config::TransportConfig, lock};

/// How often a request is sent again while a gateway recycles its HTTP/2 connections.
const MAX_RESENDS: u32 = 3;

pub type UnixSocket = Arc<dyn AsRef<Path> + Send + Sync>;

pub struct Network {
    config: TransportConfig,
    route: Route,
    /// Made on first use, by `[https][streaming]`.
    pools: Mutex<[[Option<Client>; 2]; 2]>,
    /// Caps the calls that share connections. Streams are not counted, so they cannot starve the rest.
    slots: Arc<Semaphore>,
}

enum Route {
    Internet { trust: tls::Trust, https_proxy: Option<String>, no_proxy: String },
    Unix(#[cfg_attr(windows, expect(dead_code))] UnixSocket),
}

impl Network {
    pub fn internet(config: &TransportConfig, host: &Host) -> Self {
        let var = |name: &str| host.var(&name.to_lowercase()).or_else(|| host.var(name)).map(String::from);
        let no_proxy = var("NO_PROXY").unwrap_or_default();
        Self::new(config, Route::Internet { trust: tls::Trust::of(host), https_proxy: var("HTTPS_PROXY"), no_proxy })
    }

    pub fn unix(config: &TransportConfig, socket: UnixSocket) -> Self {
        Self::new(config, Route::Unix(socket))
    }

    fn new(config: &TransportConfig, route: Route) -> Self {
        let slots = Arc::new(Semaphore::new(config.max_connections.count()));
        Self { config: config.clone(), route, pools: Mutex::default(), slots }
    }

    fn pool(&self, https: bool, streaming: bool) -> Result<Client> {
        let pool = &mut lock(&self.pools)[usize::from(https)][usize::from(streaming)];
        match pool {
            Some(client) => Ok(client.clone()),
            None => Ok(pool.insert(self.new_pool(https, streaming)?).clone()),
        }
    }

    /// Streams use HTTP/1.1: some gateways fail one that follows unary calls on an HTTP/2 connection, and
    /// all of them cap the streams that such a connection may carry.
    fn new_pool(&self, https: bool, streaming: bool) -> Result<Client> {
        let config = &self.config;
        let ping = config.ws_ping_interval.seconds().duration();
        let mut builder = Client::builder()
            .user_agent(concat!("abx-native/", env!("CARGO_PKG_VERSION")))
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(config.http_timeout.seconds().duration())
            .pool_max_idle_per_host(config.max_keepalive_connections.count())
            .pool_idle_timeout(config.keepalive_expiry.seconds().duration())
            .tcp_keepalive(ping)
            .http2_keep_alive_interval(ping)
            .http2_adaptive_window(true);
        let mut roots = Arc::new(rustls::RootCertStore::empty());
        match &self.route {
            Route::Internet { trust, https_proxy, no_proxy } if https => {
                roots = trust.roots();
                if let Some(url) = https_proxy {
                    let is_http = url.split_once("://").is_none_or(|(scheme, _)| matches!(scheme, "http" | "https"));
                    let proxy = Proxy::https(url).ok().filter(|_| is_http);
                    let proxy = proxy.ok_or_else(|| Kind::Value.error("HTTPS_PROXY is not an http(s) proxy's URL"))?;
                    builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(no_proxy)));
                }
            }
            #[cfg(unix)]
            Route::Unix(socket) => builder = builder.unix_socket((**socket).as_ref()),
            _ => {}
        }
        builder
            .tls_backend_preconfigured(tls::config(roots, config.http2 && !streaming)?)
            .build()
            .map_err(Error::internal)
    }

    /// The inner error is for a request that the server turned away unread, and that is safe to send again.
    async fn attempt(&self, pool: &Client, request: Request) -> Result<Result<reqwest::Response>> {
        let Request { method, url, headers, body, timeout, .. } = request;
        let expects_body = method == http::Method::POST || method == http::Method::PUT;
        let mut outgoing = reqwest::Request::new(method, url);
        *outgoing.headers_mut() = headers;
        let (progress, body) = Progress::track(body);
        if body.is_none() && expects_body {
            outgoing.headers_mut().insert(http::header::CONTENT_LENGTH, 0.into());
        }
        *outgoing.body_mut() = body;
        tokio::select! {
            biased;
            sent = pool.execute(outgoing) => match sent {
                Ok(response) => Ok(Ok(response)),
                Err(error) if was_turned_away(&error) => Ok(Err(classify(error))),
                Err(error) => Err(progress.source_error().unwrap_or_else(|| classify(error))),
            },
            stall = progress.stalled(timeout) => Err(stall),
        }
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
        let mut response = loop {
            match (self.attempt(&pool, request).await?, &replay) {
                (Err(_), Some(replay)) if resends < MAX_RESENDS => (request, resends) = (replay.request(), resends + 1),
                (outcome, _) => break outcome?,
            }
        };
        let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        Ok(Response { status, headers, body: download(response, timeout, slot) })
    }

    fn close(&self) {
        *lock(&self.pools) = Default::default();
    }
}

/// It must not wait behind calls that are stalled on the very thing that it would end.
fn is_kill(request: &Request) -> bool {
    request.method == http::Method::DELETE || request.url.path().ends_with("/SendSignal")
}

fn download(response: reqwest::Response, patience: Seconds, slot: Option<OwnedSemaphorePermit>) -> Body {
    let length = response.content_length();
    let chunks = stream::try_unfold((response, slot), move |(mut response, slot)| async move {
        let chunk = timeout(patience.duration(), response.chunk()).await;
        let chunk = chunk.map_err(|_| Fault::ReadTimeout.after(patience))?.map_err(classify)?;
        Ok(chunk.map(|chunk| (chunk, (response, slot))))
    });
    Body::Stream { chunks: chunks.boxed(), length }.whole_if_arrived()
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}

/// HTTP/2 promises that it acted on neither a refused stream nor one past a graceful GOAWAY.
fn was_turned_away(error: &reqwest::Error) -> bool {
    causes(error).filter_map(|cause| cause.downcast_ref::<h2::Error>()).any(|error| {
        let expected = if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
        error.is_remote() && error.reason() == Some(expected)
    })
}

/// The message is the innermost cause: it is the one that explains, and it holds no URL.
fn classify(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let root = causes(&error).last();
    let fault = match (error.is_connect(), error.is_timeout()) {
        (true, true) => Fault::ConnectTimeout,
        (true, false) => Fault::ConnectError,
        _ if root.is_some_and(|cause| cause.is::<std::io::Error>()) => Fault::ReadError,
        _ => Fault::RemoteProtocolError,
    };
    let message = root.map_or_else(|| error.to_string(), ToString::to_string);
    match message.strip_prefix("invalid peer certificate: ") {
        Some(why) => fault.error(format!("the server's certificate is not trusted ({why})")).suggest(
            "If a private authority signed it, NODE_EXTRA_CA_CERTS must name a readable PEM file of its certificate. \
             A server cannot use an authority's own certificate.",
        ),
        None => fault.error(message),
    }
}
