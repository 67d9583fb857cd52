//! Opens one connection: over a Unix socket, TCP or TLS, and through a proxy if there is one.

use std::{
    io,
    path::Path,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use http::{
    HeaderMap, Uri,
    header::{PROXY_AUTHORIZATION, USER_AGENT},
};
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::{
    legacy::connect::{Connected, Connection, HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use rustls::ClientConfig;
use tower_service::Service;

use super::{AGENT, tls};
use crate::{Host, Kind, Result, config::TransportConfig};

/// A connection that answers none of these keepalive probes is dead.
const PROBES: u32 = 3;
const PROBE_INTERVAL: Duration = Duration::from_secs(15);
#[cfg(target_os = "linux")]
const UNACKNOWLEDGED_PATIENCE: Duration = Duration::from_secs(30);

pub type UnixSocket = Arc<dyn AsRef<Path> + Send + Sync>;
type Failure = Box<dyn std::error::Error + Send + Sync>;
type Opened = Result<Box<dyn Stream>, Failure>;

pub enum Route {
    Internet { trust: tls::Trust, https_proxy: Option<String>, no_proxy: String },
    Unix(UnixSocket),
}

#[derive(Clone)]
pub struct Connector {
    way: Arc<Way>,
    patience: Duration,
}

enum Way {
    Unix(#[cfg_attr(windows, expect(dead_code))] UnixSocket),
    Tcp(HttpConnector),
    Tls { tcp: HttpConnector, tls: Arc<ClientConfig>, proxy: Option<Box<Proxy>> },
}

struct Proxy {
    matcher: Matcher,
    connector: HttpsConnector<HttpConnector>,
}

pub trait Stream: Read + Write + Connection + Send + Unpin {}

impl<T: Read + Write + Connection + Send + Unpin> Stream for T {}

impl Connection for Box<dyn Stream> {
    /// Without the addresses, which would be copied into every response.
    fn connected(&self) -> Connected {
        if (**self).connected().is_negotiated_h2() { Connected::new().negotiated_h2() } else { Connected::new() }
    }
}

impl Route {
    pub fn internet(host: &Host) -> Self {
        let var = |name: &str| host.var(&name.to_lowercase()).or_else(|| host.var(name)).map(String::from);
        let no_proxy = var("NO_PROXY").unwrap_or_default();
        Self::Internet { trust: tls::Trust::of(host), https_proxy: var("HTTPS_PROXY"), no_proxy }
    }

    pub fn connector(&self, config: &TransportConfig, https: bool, http2: bool) -> Result<Connector> {
        let patience = config.http_timeout.seconds().duration();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // It is shared out among a name's addresses, so that a silent one leaves time for the next.
        tcp.set_connect_timeout(Some(patience));
        tcp.set_keepalive(Some(config.ws_ping_interval.seconds().duration()));
        tcp.set_keepalive_interval(Some(PROBE_INTERVAL));
        tcp.set_keepalive_retries(Some(PROBES));
        // No probe is sent while data is unacknowledged.
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(patience.max(UNACKNOWLEDGED_PATIENCE)));
        let way = match self {
            Self::Unix(socket) => Way::Unix(socket.clone()),
            Self::Internet { .. } if !https => Way::Tcp(tcp),
            Self::Internet { trust, https_proxy, no_proxy } => {
                let proxy = |url: &str| -> Result<_> {
                    let connector = (tcp.clone(), tls::config(trust.roots(), false)?).into();
                    Ok(Box::new(Proxy { matcher: matcher(url, no_proxy)?, connector }))
                };
                let proxy = https_proxy.as_deref().map(proxy).transpose()?;
                Way::Tls { tcp, tls: tls::config(trust.roots(), http2)?.into(), proxy }
            }
        };
        Ok(Connector { way: way.into(), patience })
    }
}

fn matcher(proxy: &str, exceptions: &str) -> Result<Matcher> {
    // Parsing escapes what people leave bare in a password.
    let url = url::Url::parse(&if proxy.contains("://") { proxy.into() } else { format!("http://{proxy}") });
    url.ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .and_then(|url| Matcher::builder().https(url.as_str()).no(exceptions).build_strict().ok())
        .ok_or_else(|| Kind::Value.error("HTTPS_PROXY is not an http(s) proxy's URL"))
}

impl Way {
    async fn open(&self, to: Uri) -> Opened {
        let (tcp, tls, proxy) = match self {
            #[cfg(unix)]
            Self::Unix(socket) => {
                let stream = tokio::net::UnixStream::connect((**socket).as_ref()).await?;
                return Ok(Box::new(hyper_util::rt::TokioIo::new(stream)));
            }
            #[cfg(windows)]
            Self::Unix(_) => return Err(io::Error::from(io::ErrorKind::Unsupported).into()),
            Self::Tcp(tcp) => return open(tcp.clone(), to).await,
            Self::Tls { tcp, tls, proxy } => (tcp.clone(), tls.clone(), proxy.as_ref()),
        };
        let Some((proxy, via)) = proxy.and_then(|proxy| Some((proxy, proxy.matcher.intercept(&to)?))) else {
            return open(HttpsConnector::from((tcp, tls)), to).await;
        };
        let mut headers = HeaderMap::from_iter([(USER_AGENT, AGENT)]);
        headers.extend(via.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
        let tunnel = Tunnel::new(via.uri().clone(), proxy.connector.clone()).with_headers(headers);
        open(HttpsConnector::from((tunnel, tls)), to).await
    }
}

async fn open(mut connector: impl Service<Uri, Response: Stream + 'static, Error: Into<Failure>>, to: Uri) -> Opened {
    std::future::poll_fn(|cx| connector.poll_ready(cx)).await.map_err(Into::into)?;
    Ok(Box::new(connector.call(to).await.map_err(Into::into)?))
}

impl Service<Uri> for Connector {
    type Response = Box<dyn Stream>;
    type Error = Failure;
    type Future = BoxFuture<'static, Opened>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, to: Uri) -> Self::Future {
        let Self { way, patience } = self.clone();
        async move { tokio::time::timeout(patience, way.open(to)).await.map_err(io::Error::from)? }.boxed()
    }
}
