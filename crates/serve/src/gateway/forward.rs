//! Carries one request to a sandbox's daemon, and its reply back. Each side is read only as fast as the other takes.

use std::io;

use abx_confine::SocketPath;
use http::{
    HeaderMap, StatusCode, Uri,
    header::{CONNECTION, UPGRADE},
};
use http_body_util::Either;
use hyper::{
    body::Body,
    client::conn::http1::{self, SendRequest},
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::TokioIo;

use crate::message::{Request, Response};

/// A connection for one request. On a Unix socket that costs little, and none goes stale across a pause.
pub async fn dial<B>(socket: &SocketPath) -> io::Result<SendRequest<B>>
where
    B: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    #[cfg(unix)]
    let stream = tokio::net::UnixStream::connect(socket).await?;
    // No store opens there, so there is no socket to be given.
    #[cfg(not(unix))]
    let stream = Err::<tokio::io::Empty, _>(io::Error::other(format!("cannot open {}", socket.as_ref().display())))?;
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

pub async fn relay(mut daemon: SendRequest<hyper::body::Incoming>, mut request: Request) -> hyper::Result<Response> {
    let client = upgrade::on(&mut request);
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    end_hop(request.headers_mut());
    let mut response = daemon.send_request(request).await?;
    end_hop(response.headers_mut());
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        tokio::spawn(splice(client, upgrade::on(&mut response)));
    }
    Ok(response.map(Either::Right))
}

/// `Connection` is about one hop, unless it asks to change protocol.
fn end_hop(headers: &mut HeaderMap) {
    if !headers.contains_key(UPGRADE) {
        headers.remove(CONNECTION);
    }
}

async fn splice(client: OnUpgrade, daemon: OnUpgrade) -> io::Result<()> {
    let (client, daemon) = tokio::try_join!(client, daemon).map_err(io::Error::other)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(daemon)).await.map(drop)
}
