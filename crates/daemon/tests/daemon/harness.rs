//! A daemon in a process of its own, and a small client for it.

use std::{
    fs::File,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{net::UnixListener, process::CommandExt},
    },
    path::PathBuf,
    process::{Child, Command},
    time::Duration,
};

use abx_wire::{
    Codec, Message, Status, Trailer,
    envelope::{self, Frame, Parser},
    process::{event::Kind, *},
};
use bytes::{Bytes, BytesMut};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::UnixStream;

const BINARY: &str = env!("CARGO_BIN_EXE_abx-daemon-under-test");
/// Root would pass every check of permissions.
const UNPRIVILEGED: u32 = 61_234;

pub type Headers<'a> = &'a [(&'a str, &'a str)];

pub struct Daemon {
    pub child: Child,
    pub home: PathBuf,
    pub codec: Codec,
    folder: TempDir,
}

pub struct Stream {
    body: Incoming,
    parser: Parser,
    codec: Codec,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    pub end: Ended,
    pub error: Option<Status>,
}

impl Daemon {
    pub fn new(codec: Codec) -> Self {
        // By descriptor, since its folder may be closed to the other user.
        let binary = File::open(BINARY).unwrap();
        let mut command = Command::new(format!("/proc/self/fd/{}", binary.as_raw_fd()));
        let user = rustix::process::getuid().is_root().then_some(UNPRIVILEGED);
        if let Some(user) = user {
            command.uid(user).gid(user);
        }
        Self::launch(command, user, codec)
    }

    /// With another filesystem, of 1 MiB, at `~/small`.
    pub fn with_small_disk() -> Self {
        let mut command = Command::new("unshare");
        let script = r#"mkdir "$1/small" && mount -n -t tmpfs -o size=1m none "$1/small" && exec "$0" "$1""#;
        command.args(["-rm", "sh", "-c", script, BINARY]);
        Self::launch(command, None, Codec::Json)
    }

    fn launch(mut command: Command, owner: Option<u32>, codec: Codec) -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        std::fs::create_dir(&home).unwrap();
        for path in [folder.path(), &home] {
            std::os::unix::fs::chown(path, owner, owner).unwrap();
        }
        let listener = UnixListener::bind(folder.path().join("socket")).unwrap();
        let child = command.arg(&home).stdin(OwnedFd::from(listener)).spawn().unwrap();
        Self { child, home, codec, folder }
    }

    pub async fn socket(&self) -> UnixStream {
        UnixStream::connect(self.folder.path().join("socket")).await.unwrap()
    }

    pub async fn send(
        &self,
        method: &str,
        target: &str,
        headers: Headers<'_>,
        body: impl Into<Bytes>,
    ) -> Response<Incoming> {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(self.socket().await)).await.unwrap();
        tokio::spawn(connection.with_upgrades());
        let request = Request::builder().method(method).uri(target);
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        soon(sender.send_request(request.body(Full::new(body.into())).unwrap())).await.unwrap()
    }

    /// The status and the body.
    pub async fn fetch(
        &self,
        method: &str,
        target: &str,
        headers: Headers<'_>,
        body: impl Into<Bytes>,
    ) -> (u16, String) {
        let response = self.send(method, target, headers, body).await;
        (response.status().as_u16(), text(response).await)
    }

    /// The request is written as JSON, and sent in the daemon's codec.
    pub async fn call<I: Message, O: Message>(&self, rpc: &str, request: Value) -> Result<O, Status> {
        let request = self.codec.encode(&serde_json::from_value::<I>(request).unwrap());
        let response = self.send("POST", rpc, &[("content-type", self.codec.unary_type())], request).await;
        let status = response.status();
        let body = soon(response.collect()).await.unwrap().to_bytes();
        if status.is_success() {
            return Ok(self.codec.decode(body).unwrap());
        }
        let failure: Status = serde_json::from_slice(&body).unwrap();
        assert_eq!(status, failure.code.http_status());
        Err(failure)
    }

    pub async fn stream<I: Message>(&self, rpc: &str, headers: Headers<'_>, requests: &[Value]) -> Stream {
        let mut body = BytesMut::new();
        for request in requests {
            envelope::put_message(&mut body, self.codec, &serde_json::from_value::<I>(request.clone()).unwrap());
        }
        self.raw_stream(rpc, headers, body.freeze()).await
    }

    pub async fn raw_stream(&self, rpc: &str, headers: Headers<'_>, body: Bytes) -> Stream {
        let response =
            self.send("POST", rpc, &[headers, &[("content-type", self.codec.stream_type())]].concat(), body).await;
        assert_eq!(response.status(), 200);
        Stream { body: response.into_body(), parser: Parser::default(), codec: self.codec }
    }

    pub async fn start(&self, headers: Headers<'_>, request: Value) -> Stream {
        self.stream::<StartRequest>("/process.Process/Start", headers, &[request]).await
    }

    /// Runs a script, which has to succeed, and gives its output.
    pub async fn sh(&self, script: &str) -> String {
        let outcome = self.start(&[], json!({ "process": sh(script), "stdin": false })).await.outcome().await;
        assert_eq!(outcome.end.status, "exit status 0", "{script}: {outcome:?}");
        outcome.stdout
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Stream {
    /// The error is the trailer's, if it has one.
    pub async fn next<O: Message>(&mut self) -> Result<O, Option<Status>> {
        loop {
            match self.parser.next_frame().unwrap() {
                Some(Frame::Message(payload)) => return Ok(self.codec.decode(payload).unwrap()),
                Some(Frame::Trailer(payload)) => {
                    return Err(serde_json::from_slice::<Trailer>(&payload).unwrap().error);
                }
                None => self.parser.feed(soon(self.body.frame()).await.unwrap().unwrap().into_data().unwrap()),
            }
        }
    }

    pub async fn event(&mut self) -> Result<Kind, Option<Status>> {
        Ok(self.next::<EventFrame>().await?.event.unwrap().kind.unwrap())
    }

    pub async fn pid(&mut self) -> u32 {
        let Ok(Kind::Start(Started { pid })) = self.event().await else { panic!("no start event") };
        pid
    }

    pub async fn until(&mut self, ending: &str) -> String {
        let mut outcome = Outcome::default();
        while !outcome.stdout.ends_with(ending) {
            outcome.add(self.event().await.unwrap_or_else(|error| panic!("{error:?} after {outcome:?}")));
        }
        outcome.stdout
    }

    pub async fn outcome(mut self) -> Outcome {
        let mut outcome = Outcome::default();
        loop {
            match self.event().await {
                Ok(event) => outcome.add(event),
                Err(error) => return Outcome { error, ..outcome },
            }
        }
    }
}

impl Outcome {
    fn add(&mut self, event: Kind) {
        match event {
            Kind::Data(Output { from: Some(output::From::Stderr(bytes)) }) => {
                self.stderr += &String::from_utf8_lossy(&bytes)
            }
            Kind::Data(Output { from: Some(output::From::Stdout(bytes) | output::From::Pty(bytes)) }) => {
                self.stdout += &String::from_utf8_lossy(&bytes);
            }
            Kind::End(end) => self.end = end,
            _ => {}
        }
    }
}

pub fn sh(script: &str) -> Value {
    json!({ "cmd": "sh", "args": ["-c", script] })
}

pub async fn text(response: Response<Incoming>) -> String {
    String::from_utf8_lossy(&soon(response.collect()).await.unwrap().to_bytes()).into_owned()
}

/// Fails a test that would otherwise hang.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("no answer")
}
