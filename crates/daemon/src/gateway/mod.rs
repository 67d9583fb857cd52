//! Reaches servers on the sandbox's loopback, as E2B's gateway does.

mod idle;

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr},
};

use abx_wire::ENVD_PORT;
use http::{
    HeaderMap, Method, StatusCode, Uri, Version,
    header::{CONNECTION, UPGRADE},
};
use http_body_util::{
    BodyExt,
    Either::{Left, Right},
    Empty,
};
use hyper::{
    body::{Body as _, Incoming},
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    task::spawn_local,
};

pub use self::idle::Idle;
use crate::{
    limits::CHUNK_BYTES,
    message::{self, Body, BoxError, Request, Response},
};

const PORT_HEADER: &str = "e2b-sandbox-port";
const ID_HEADER: &str = "e2b-sandbox-id";
const TUNNEL_BUFFER_BYTES: usize = CHUNK_BYTES / 4;

enum Failure {
    Closed,
    NoReply(hyper::Error),
}

impl From<hyper::Error> for Failure {
    fn from(error: hyper::Error) -> Self {
        Self::NoReply(error)
    }
}

pub fn is_for_another_port(request: &Request) -> bool {
    request.method() == Method::CONNECT
        || (request.headers().contains_key(PORT_HEADER) && port(request) != Some(ENVD_PORT))
}

pub async fn forward(idle: &'static Idle, request: Request) -> Response {
    let Some(port) = port(&request) else {
        return message::refusal(StatusCode::BAD_REQUEST, "the target must be a port on the sandbox's loopback");
    };
    let id = message::header(request.headers(), ID_HEADER).unwrap_or_default().to_owned();
    let reply = match *request.method() {
        Method::CONNECT => open_tunnel(port, request).await,
        _ => proxy(idle, port, request).await,
    };
    reply.unwrap_or_else(|failure| {
        let text = match failure {
            Failure::Closed => "The sandbox is running but port is not open".into(),
            Failure::NoReply(error) => format!("The port gave no HTTP reply: {error}"),
        };
        let body = serde_json::json!({ "sandboxId": id, "message": text, "port": port, "code": 502 });
        message::json(StatusCode::BAD_GATEWAY, &body)
    })
}

fn port(request: &Request) -> Option<u16> {
    if request.method() == Method::CONNECT {
        let target = request.uri().authority()?;
        return target.port_u16().filter(|_| matches!(target.host(), "127.0.0.1" | "localhost" | "[::1]"));
    }
    message::header(request.headers(), PORT_HEADER)?.parse().ok()
}

async fn dial(port: u16) -> io::Result<TcpStream> {
    let server = match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
        Ok(server) => server,
        Err(_) => TcpStream::connect((Ipv6Addr::LOCALHOST, port)).await?,
    };
    server.set_nodelay(true)?;
    Ok(server)
}

async fn open_tunnel(port: u16, request: Request) -> Result<Response, Failure> {
    let server = dial(port).await.map_err(|_| Failure::Closed)?;
    spawn_local(tunnel(upgrade::on(request), server));
    Ok(message::empty(StatusCode::OK))
}

async fn proxy(idle: &'static Idle, port: u16, mut request: Request) -> Result<Response, Failure> {
    let client = upgrade::on(&mut request);
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    request.headers_mut().remove(PORT_HEADER);
    request.headers_mut().remove(ID_HEADER);
    drop_connection_headers(request.headers_mut());

    let mut response = exchange(idle, port, request).await?;
    *response.version_mut() = Version::HTTP_11;
    drop_connection_headers(response.headers_mut());
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        spawn_local(tunnel(client, TokioIo::new(upgrade::on(&mut response).await?)));
    }
    Ok(response.map(|body| Box::pin(body.map_err(BoxError::from)) as Body))
}

/// A server may close a kept connection at any moment, with the request unread. So only one that is harmless to repeat
/// goes that way. For any other the kept one is closed, since the server may take one client at a time.
async fn exchange(idle: &'static Idle, port: u16, request: Request) -> Result<http::Response<Incoming>, Failure> {
    let (head, body) = request.into_parts();
    if let Some(mut kept) = idle.take(port).filter(|_| head.method.is_safe() && body.is_end_stream())
        && let Ok(response) = kept.send_request(http::Request::from_parts(head.clone(), Right(Empty::new()))).await
    {
        idle.keep(port, kept);
        return Ok(response);
    }
    let Ok(server) = dial(port).await else {
        message::discard(body);
        return Err(Failure::Closed);
    };
    let (mut connection, driver) = hyper::client::conn::http1::handshake(TokioIo::new(server)).await?;
    spawn_local(driver.with_upgrades());
    let response = connection.send_request(http::Request::from_parts(head, Left(body))).await?;
    idle.keep(port, connection);
    Ok(response)
}

/// These describe one hop, unless they ask to change protocol.
fn drop_connection_headers(headers: &mut HeaderMap) {
    if !headers.contains_key(UPGRADE) {
        headers.remove(CONNECTION);
        headers.remove("keep-alive");
    }
}

async fn tunnel(client: OnUpgrade, mut server: impl AsyncRead + AsyncWrite + Unpin) -> Result<(), BoxError> {
    let mut client = TokioIo::new(client.await?);
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, TUNNEL_BUFFER_BYTES, TUNNEL_BUFFER_BYTES)
        .await?;
    Ok(())
}
