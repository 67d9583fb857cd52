//! Reaches servers on the sandbox's loopback, as E2B's gateway does.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr},
};

use abx_wire::ENVD_PORT;
use http::{
    HeaderMap, Method, StatusCode, Uri, Version,
    header::{CONNECTION, UPGRADE},
};
use http_body_util::BodyExt;
use hyper::upgrade::{self, OnUpgrade};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    task::spawn_local,
};

use crate::{
    limits::CHUNK_BYTES,
    message::{self, Body, BoxError, Request, Response},
};

const PORT_HEADER: &str = "e2b-sandbox-port";
const ID_HEADER: &str = "e2b-sandbox-id";
const TUNNEL_BUFFER_BYTES: usize = CHUNK_BYTES / 4;

pub fn is_for_another_port(request: &Request) -> bool {
    request.method() == Method::CONNECT
        || (request.headers().contains_key(PORT_HEADER) && port(request) != Some(ENVD_PORT))
}

pub async fn forward(mut request: Request) -> Response {
    let Some(port) = port(&request) else {
        return message::refusal(StatusCode::BAD_REQUEST, "the target must be a port on the sandbox's loopback");
    };
    let id = message::header(request.headers(), ID_HEADER).unwrap_or_default().to_owned();
    let bad_gateway = |text: &str| {
        let body = serde_json::json!({ "sandboxId": id, "message": text, "port": port, "code": 502 });
        message::json(StatusCode::BAD_GATEWAY, &body)
    };
    let Ok(server) = dial(port).await else {
        message::discard(request.into_body());
        return bad_gateway("The sandbox is running but port is not open");
    };
    if request.method() == Method::CONNECT {
        spawn_local(tunnel(upgrade::on(&mut request), server));
        return message::empty(StatusCode::OK);
    }
    proxy(request, server).await.unwrap_or_else(|error| bad_gateway(&format!("The port gave no HTTP reply: {error}")))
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

/// On a connection of its own. A kept one would shut others out of a server that takes one client at a time.
async fn proxy(mut request: Request, server: TcpStream) -> hyper::Result<Response> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(server)).await?;
    spawn_local(connection.with_upgrades());
    let client = upgrade::on(&mut request);
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    request.headers_mut().remove(PORT_HEADER);
    request.headers_mut().remove(ID_HEADER);
    drop_connection_headers(request.headers_mut());

    let mut response = sender.send_request(request).await?;
    *response.version_mut() = Version::HTTP_11;
    drop_connection_headers(response.headers_mut());
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        spawn_local(tunnel(client, TokioIo::new(upgrade::on(&mut response).await?)));
    }
    Ok(response.map(|body| Box::pin(body.map_err(BoxError::from)) as Body))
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
