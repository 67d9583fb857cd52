//! The way out: an HTTP proxy that reaches what the allow list names. It listens inside, and connects from outside.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::Duration;

use super::relay::{HEAD_TIMEOUT, accept_all, read_head, splice};
use crate::allow::{AllowList, Host, split_port};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Meant for the proxy, or replaced by it.
const DROPPED_HEADERS: [&str; 5] = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

pub fn serve(listener: TcpListener, allowed: AllowList) -> io::Result<()> {
    accept_all(listener, move |client| handle(client, &allowed))
}

struct Refusal(u16, String);

struct Destination {
    host: Host,
    port: u16,
    /// The head to send on. A tunnel has none.
    head: Option<Vec<u8>>,
}

fn handle(mut client: &TcpStream, allowed: &AllowList) -> io::Result<()> {
    client.set_read_timeout(Some(HEAD_TIMEOUT))?;
    let (head, early) = read_head(client)?;
    let request =
        parse(&head).ok_or_else(|| Refusal(400, "The sandbox's proxy takes CONNECT, or an http:// URL".into()));
    match request.and_then(|to| Ok((connect(&to, allowed)?, to.head))) {
        Ok((server, head)) => {
            let mut server = &server;
            server.set_nodelay(true)?;
            match head {
                Some(head) => server.write_all(&head)?,
                None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
            }
            server.write_all(&early)?;
            client.set_read_timeout(None)?;
            splice(client, server)
        }
        Err(Refusal(status, reason)) => {
            // In the status line too, since that is all that most clients show of a failed CONNECT.
            let length = reason.len() + 1;
            let headers = format!("Content-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close");
            client.write_all(format!("HTTP/1.1 {status} {reason}\r\n{headers}\r\n\r\n{reason}\n").as_bytes())?;
            // Closing with a body unread would reset the connection, and lose the answer.
            client.shutdown(std::net::Shutdown::Write)?;
            io::copy(&mut client, &mut io::sink()).map(drop)
        }
    }
}

fn parse(head: &[u8]) -> Option<Destination> {
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head).ok()?;
    let (method, target) = (request.method?, request.path?);
    if method == "CONNECT" {
        let (host, port) = split_port(target)?;
        return Some(Destination { host: Host::parse(host)?, port: port?, head: None });
    }
    let target = target.strip_prefix("http://")?;
    let (authority, path) = target.split_at(target.find(['/', '?']).unwrap_or(target.len()));
    let (host, port) = split_port(authority)?;
    let slash = if path.starts_with('/') { "" } else { "/" };
    // One request for each connection: the next may be for another host, and has to be checked.
    let upgrade = request.headers.iter().any(|header| header.name.eq_ignore_ascii_case("upgrade"));
    let connection = if upgrade { "upgrade, close" } else { "close" };
    let version = request.version?;
    let mut head =
        format!("{method} {slash}{path} HTTP/1.{version}\r\nHost: {authority}\r\nConnection: {connection}\r\n")
            .into_bytes();
    for header in
        request.headers.iter().filter(|it| !DROPPED_HEADERS.iter().any(|name| it.name.eq_ignore_ascii_case(name)))
    {
        head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    Some(Destination { host: Host::parse(host)?, port: port.unwrap_or(80), head: Some(head) })
}

fn connect(to: &Destination, allowed: &AllowList) -> Result<TcpStream, Refusal> {
    let Destination { host, port, .. } = to;
    // Before any look-up: the question alone would carry data out.
    if !allowed.admits(host, *port) {
        return Err(Refusal(403, format!("{host} (port {port}) is not in the sandbox's network.allow")));
    }
    let unreachable = |error: io::Error| Refusal(502, format!("{host} cannot be reached: {error}"));
    let resolved: Vec<SocketAddr> = match host {
        Host::Address(address) => vec![(*address, *port).into()],
        Host::Name(name) => (name.as_str(), *port).to_socket_addrs().map_err(unreachable)?.collect(),
    };
    // The address that was checked is the one connected to, so a second answer from DNS changes nothing.
    let (usable, internal): (Vec<_>, Vec<_>) =
        resolved.into_iter().partition(|&address| allowed.admits_resolved(address));
    let listed: Vec<_> = internal.iter().map(|address| address.ip().to_string()).collect();
    let mut refusal =
        Refusal(403, format!("{host} resolves to {}, which is internal and not in network.allow", listed.join(", ")));
    for address in usable {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(server) => return Ok(server),
            Err(error) => refusal = unreachable(error),
        }
    }
    Err(refusal)
}
