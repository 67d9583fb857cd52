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

use super::{Body, Fault, Request, Response, Transport, tls, upload::Progress};
use crate::{Error, Host, Kind, Result, Seconds, config::TransportConfig, lock};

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
    Unix(UnixSocket),
}

impl Network {
    pub fn internet(config: &TransportConfig, host: &Host) -> Self {
        let var = |name: &str| host.var(&name.to_lowercase()).or_else(|| host.var(name)).map(String::from);
        let no_proxy = format!("localhost,127.0.0.0/8,::1,{}", var("NO_PROXY").unwrap_or_default());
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
                    let proxy = Proxy::https(url).map_err(|_| Kind::Value.error("HTTPS_PROXY is not a proxy's URL"))?;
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
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request) -> Result<Response> {
        let Request { method, url, headers, body, timeout, streaming } = request;
        let slot = if streaming { None } else { self.slots.clone().acquire_owned().await.ok() };
        let pool = self.pool(url.scheme() == "https", streaming)?;
        let expects_body = method == http::Method::POST || method == http::Method::PUT;
        let mut outgoing = reqwest::Request::new(method, url);
        *outgoing.headers_mut() = headers;
        let (progress, body) = Progress::track(body);
        if body.is_none() && expects_body {
            outgoing.headers_mut().insert(http::header::CONTENT_LENGTH, 0.into());
        }
        *outgoing.body_mut() = body;

        let mut response = tokio::select! {
            biased;
            sent = pool.execute(outgoing) => sent.map_err(|e| progress.source_error().unwrap_or_else(|| classify(e)))?,
            stall = progress.stalled(timeout) => return Err(stall),
        };
        let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
        Ok(Response { status, headers, body: download(response, timeout, slot) })
    }

    fn close(&self) {
        *lock(&self.pools) = Default::default();
    }
}

fn download(response: reqwest::Response, patience: Seconds, slot: Option<OwnedSemaphorePermit>) -> Body {
    let length = response.content_length();
    let chunks = stream::try_unfold((response, slot), move |(mut response, slot)| async move {
        let chunk = timeout(patience.duration(), response.chunk()).await;
        let chunk = chunk.map_err(|_| Fault::ReadTimeout.after(patience))?.map_err(classify)?;
        Ok(chunk.map(|chunk| (chunk, (response, slot))))
    });
    Body::Stream { chunks: chunks.boxed(), length }
}

/// The message is the innermost cause: it is the one that explains, and it holds no URL.
fn classify(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    let fault = match (error.is_connect(), error.is_timeout()) {
        (true, true) => Fault::ConnectTimeout,
        (true, false) => Fault::ConnectError,
        _ if root.is_some_and(|cause| cause.is::<std::io::Error>()) => Fault::ReadError,
        _ => Fault::RemoteProtocolError,
    };
    fault.error(root.map_or_else(|| error.to_string(), ToString::to_string))
}
