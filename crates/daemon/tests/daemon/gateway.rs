use abx_wire::Codec;
use http::Response;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinHandle,
};

use crate::harness::{Daemon, soon};

const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

async fn read_until(socket: &mut TcpStream, ending: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(ending) {
        text.push(socket.read_u8().await.unwrap().into());
    }
    text
}

/// Reads up to `ending`, sends `reply`, and echoes four more bytes if they come. Gives its port and what it read.
async fn server(ending: &'static str, reply: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let task = tokio::spawn(async move {
        let mut socket = listener.accept().await.unwrap().0;
        let request = read_until(&mut socket, ending).await;
        socket.write_all(reply.as_bytes()).await.unwrap();
        if let Ok(word) = socket.read_u32().await {
            socket.write_u32(word).await.unwrap();
        }
        request
    });
    (port, task)
}

async fn ping(response: Response<Incoming>) -> String {
    let (mut socket, mut echo) = (TokioIo::new(hyper::upgrade::on(response).await.unwrap()), String::new());
    socket.write_all(b"ping").await.unwrap();
    soon(socket.read_to_string(&mut echo)).await.unwrap();
    echo
}

#[tokio::test]
async fn a_request_for_another_port_is_passed_on_without_the_routing_headers() {
    let daemon = Daemon::new(Codec::Json);
    let (port, seen) = server("body", "HTTP/1.0 201 Created\r\ncontent-length: 2\r\n\r\nok").await;
    let headers = [("e2b-sandbox-port", &*port), ("e2b-sandbox-id", "box"), ("x-kept", "1")];
    assert_eq!(daemon.fetch("PUT", "/files?a=1", &headers, "body").await, (201, "ok".into()));
    assert_eq!(soon(seen).await.unwrap(), "PUT /files?a=1 HTTP/1.1\r\ncontent-length: 4\r\nx-kept: 1\r\n\r\nbody");
    assert_eq!(daemon.fetch("GET", "/health", &[("e2b-sandbox-port", "49983")], "").await.0, 204);
}

#[tokio::test]
async fn each_request_has_a_connection_of_its_own_which_is_then_closed() {
    let daemon = Daemon::new(Codec::Json);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let requests = [("GET", ""), ("GET", ""), ("POST", ""), ("POST", "body"), ("GET", "body"), ("GET", "")];
    let ask = async {
        for (method, body) in requests {
            let reply = daemon.fetch(method, "/", &[("e2b-sandbox-port", &*port)], body).await;
            assert_eq!(reply, (200, "ok".into()), "{method} {body}");
        }
    };
    let serve = async {
        for (_, body) in requests {
            let mut socket = listener.accept().await.unwrap().0;
            read_until(&mut socket, &format!("\r\n\r\n{body}")).await;
            socket.write_all(OK).await.unwrap();
            assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
        }
    };
    soon(async { tokio::join!(ask, serve) }).await;
}

#[tokio::test]
async fn upgrades_and_tunnels_carry_bytes_both_ways() {
    let daemon = Daemon::new(Codec::Json);
    let (port, _) =
        server("\r\n\r\n", "HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\nhello ").await;
    let headers = [("e2b-sandbox-port", &*port), ("connection", "upgrade"), ("upgrade", "echo")];
    assert_eq!(ping(daemon.send("GET", "/", &headers, "").await).await, "hello ping");
    let (port, _) = server("", "raw ").await;
    assert_eq!(ping(daemon.send("CONNECT", &format!("127.0.0.1:{port}"), &[], "").await).await, "raw ping");
}

#[tokio::test]
async fn a_closed_port_is_a_bad_gateway_and_only_loopback_is_a_target() {
    let daemon = Daemon::new(Codec::Json);
    // Bound and not listening, so that nobody else can take the port.
    let reserved = TcpSocket::new_v4().unwrap();
    reserved.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = reserved.local_addr().unwrap().port();
    let (status, body) =
        daemon.fetch("GET", "/", &[("e2b-sandbox-port", &port.to_string()), ("e2b-sandbox-id", "box")], "").await;
    let expected = json!({ "sandboxId": "box", "message": "The sandbox is running but port is not open", "port": port, "code": 502 });
    assert_eq!((status, serde_json::from_str::<Value>(&body).unwrap()), (502, expected));
    assert_eq!(daemon.send("CONNECT", &format!("127.0.0.1:{port}"), &[], "").await.status(), 502);
    assert_eq!(daemon.send("CONNECT", &format!("elsewhere.invalid:{port}"), &[], "").await.status(), 400);
    assert_eq!(daemon.fetch("GET", "/", &[("e2b-sandbox-port", "http")], "").await.0, 400);
}
