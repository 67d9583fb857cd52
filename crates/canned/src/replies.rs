//! What the platform and envd would say, in whichever codec was asked for.

use std::{
    convert::Infallible,
    iter,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use abx_wire::{
    Codec, Trailer, envelope,
    filesystem::{Entry, EntryResponse, FileType, ListDirResponse, PathRequest},
    process::{EventFrame, StartRequest},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use hyper::{
    Method, Request, StatusCode, Version,
    body::{Frame, Incoming},
    header::{CONTENT_LENGTH, CONTENT_TYPE},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{BLOCK_BYTES, Result};

type Body = BoxBody<Bytes, Infallible>;
type Response = hyper::Response<Body>;

const DOWNLOAD_BYTES: usize = 128 << 20;
const ENTRIES: usize = 10_000;
const ONE_SANDBOX: &str = r#"[{"sandboxID":"canned","templateID":"base","state":"running",
    "startedAt":"2027-01-01T00:00:00Z","endAt":"2027-01-01T00:05:00Z"}]"#;
const WRITTEN: &str = r#"[{"name":"file","path":"/home/user/file","type":"file"}]"#;
const DELAY: Duration = Duration::from_millis(5);

/// The length of the last upload's body, which `Stat` gives as every file's size.
static UPLOADED: AtomicUsize = AtomicUsize::new(0);
/// The body of the last upload to a path with `kept` in it, which a download of such a path gives back.
static KEPT: Mutex<Bytes> = Mutex::const_new(Bytes::new());

pub async fn answer(request: Request<Incoming>) -> Result<Response> {
    let (head, body) = request.into_parts();
    let is_binary = head.headers.get(CONTENT_TYPE).is_some_and(|name| name.as_bytes().ends_with(b"proto"));
    let codec = if is_binary { Codec::Proto } else { Codec::Json };
    let is_kept = head.uri.query().is_some_and(|query| query.contains("kept"));
    match (head.method, head.uri.path()) {
        (Method::POST, "/files") if is_kept => {
            *KEPT.lock().await = body.collect().await?.to_bytes();
            unary(Codec::Json, WRITTEN.into())
        }
        (Method::GET, "/files") if is_kept => Ok(Response::new(Full::new(KEPT.lock().await.clone()).boxed())),
        (Method::POST, "/files") => upload(body).await,
        (Method::GET, "/files") => download(),
        (Method::GET, "/v2/sandboxes") => unary(Codec::Json, ONE_SANDBOX.into()),
        (Method::POST, path) => {
            let body = body.collect().await?.to_bytes();
            match path {
                "/sandboxes" | "/v2/sandboxes" => create(&body),
                "/filesystem.Filesystem/Stat" => stat(codec, body, head.version).await,
                "/filesystem.Filesystem/ListDir" => list(codec),
                "/process.Process/Start" => start(codec, body),
                _ => Err("no such call".into()),
            }
        }
        _ => Err("no such call".into()),
    }
}

/// The caller says where its envd is, in the metadata.
fn create(body: &[u8]) -> Result<Response> {
    let request: Value = serde_json::from_slice(body)?;
    let sandbox = json!({
        "sandboxID": "canned",
        "templateID": "base",
        "clientID": "canned",
        "envdVersion": "0.6.13",
        "envdAccessToken": "token",
        "envdUrl": request["metadata"]["envd"],
    });
    let mut response = unary(Codec::Json, sandbox.to_string().into())?;
    *response.status_mut() = StatusCode::CREATED;
    Ok(response)
}

/// A path that ends in `/slow` is answered late, and one in `/http2/` only by HTTP/2.
async fn stat(codec: Codec, body: Bytes, version: Version) -> Result<Response> {
    let PathRequest { path } = codec.decode(body)?;
    if path.starts_with("/http2/") && version != Version::HTTP_2 {
        return Err("not HTTP/2".into());
    }
    if path.ends_with("/slow") {
        // Tokio's own timer rounds up to the next millisecond.
        tokio::task::spawn_blocking(|| thread::sleep(DELAY)).await?;
    }
    unary(codec, codec.encode(&EntryResponse { entry: Some(entry(path, UPLOADED.load(Ordering::Relaxed))) }))
}

fn list(codec: Codec) -> Result<Response> {
    static LISTING: LazyLock<[Bytes; 2]> = LazyLock::new(|| {
        let entries = (0..ENTRIES).map(|n| entry(format!("/home/user/file-{n}.txt"), n)).collect();
        let listing = ListDirResponse { entries };
        [Codec::Json, Codec::Proto].map(|codec| codec.encode(&listing))
    });
    unary(codec, LISTING[usize::from(codec == Codec::Proto)].clone())
}

fn entry(path: String, size: usize) -> Entry {
    Entry {
        name: path.rsplit('/').next().unwrap_or_default().into(),
        r#type: FileType::File.into(),
        path,
        size: size as i64,
        mode: 0o644,
        permissions: "-rw-r--r--".into(),
        owner: "user".into(),
        group: "user".into(),
        modified_time: Some(abx_wire::Timestamp { seconds: 1_700_000_000 + size as i64, nanos: 123_456_789 }),
        ..Entry::default()
    }
}

/// The command ends in `TEXT COPIES EVENTS`: that many events of stdout, each with that many copies of the text.
fn start(codec: Codec, mut body: Bytes) -> Result<Response> {
    const ENVELOPE_HEAD_BYTES: usize = 5;
    let request: StartRequest = codec.decode(body.split_off(ENVELOPE_HEAD_BYTES))?;
    let line = request.process.unwrap_or_default().args.join(" ");
    let [.., text, copies, events] = line.split(' ').collect::<Vec<_>>()[..] else {
        return Err("no such command".into());
    };
    let frame = |event: Value| -> Result<BytesMut> {
        let mut frame = BytesMut::new();
        envelope::put_message(&mut frame, codec, &serde_json::from_value::<EventFrame>(json!({ "event": event }))?);
        Ok(frame)
    };
    let first = frame(json!({ "start": { "pid": 1 } }))?;
    let data = frame(json!({ "data": { "stdout": BASE64_STANDARD.encode(text.repeat(copies.parse()?)) } }))?;
    let mut last = frame(json!({ "end": { "exited": true, "status": "exit status 0" } }))?;
    envelope::put_trailer(&mut last, &Trailer::default());
    let chunks = iter::once(first.freeze()).chain(repeated(&data, events.parse()?)).chain([last.freeze()]);
    Ok(hyper::Response::builder().header(CONTENT_TYPE, codec.stream_type()).body(streamed(chunks))?)
}

async fn upload(mut body: Incoming) -> Result<Response> {
    let mut length = 0;
    while let Some(frame) = body.frame().await {
        length += frame?.data_ref().map_or(0, Bytes::len);
    }
    UPLOADED.store(length, Ordering::Relaxed);
    unary(Codec::Json, WRITTEN.into())
}

fn download() -> Result<Response> {
    const TEXT: &[u8] = b"0123456789abcdef";
    let body = streamed(repeated(TEXT, DOWNLOAD_BYTES / TEXT.len()));
    Ok(hyper::Response::builder().header(CONTENT_LENGTH, DOWNLOAD_BYTES).body(body)?)
}

/// `count` copies of `piece`, as views of one block.
fn repeated(piece: &[u8], count: usize) -> impl Iterator<Item = Bytes> + use<> {
    let total = piece.len() * count;
    let block = Bytes::from(piece.repeat(count.min(BLOCK_BYTES.div_ceil(piece.len()))));
    (0..total).step_by(block.len()).map(move |sent| block.slice(..block.len().min(total - sent)))
}

fn streamed(chunks: impl Iterator<Item = Bytes> + Send + Sync + 'static) -> Body {
    StreamBody::new(stream::iter(chunks.map(|chunk| Ok(Frame::data(chunk))))).boxed()
}

fn unary(codec: Codec, body: Bytes) -> Result<Response> {
    Ok(hyper::Response::builder().header(CONTENT_TYPE, codec.unary_type()).body(Full::new(body).boxed())?)
}
