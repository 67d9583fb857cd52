use std::io::Write;

use abx_daemon::limits::{MAX_METADATA_BYTES, MAX_PART_HEADER_BYTES};
use abx_wire::Codec;
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::{Daemon, Headers, soon, text};

const FORM: (&str, &str) = ("content-type", "multipart/form-data; boundary=\"edge\"");
const GZIP: (&str, &str) = ("content-encoding", "gzip");

impl Daemon {
    pub async fn upload(&self, path: &str, headers: Headers<'_>, body: impl Into<Bytes>) -> (u16, String) {
        let headers = [headers, &[("content-type", "application/octet-stream")]].concat();
        self.fetch("POST", &format!("/files?path={path}"), &headers, body).await
    }
}

fn form(parts: &[(&str, &str, &str)]) -> String {
    let part = |(name, filename, content): &(_, _, _)| {
        format!(
            "--edge\r\nContent-Disposition: form-data; name=\"{name}\"; filename=\"{filename}\"\r\n\r\n{content}\r\n"
        )
    };
    parts.iter().map(part).collect::<String>() + "--edge--\r\n"
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_compressed_form_brings_several_files_with_metadata() {
    let daemon = Daemon::new(Codec::Json);
    let long = "\r\n--edg".repeat(200_000);
    let body = form(&[("file", "d/é 1", &long), ("other", "skipped", "x"), ("file", "empty", "")]);
    let (status, reply) = daemon.fetch("POST", "/files", &[FORM, GZIP, ("X-Metadata-By", "me")], gzip(&body)).await;
    let entry = |name, path| json!({ "name": name, "path": daemon.home.join(path), "type": "file", "metadata": { "by": "me" } });
    assert_eq!(
        (status, serde_json::from_str::<Value>(&reply).unwrap()),
        (200, json!([entry("é 1", "d/é 1"), entry("empty", "empty")]))
    );
    assert!(daemon.fetch("GET", "/files?path=d%2F%C3%A9+1", &[], "").await == (200, long));
    assert_eq!(daemon.on_path("Stat", "empty").await.unwrap().metadata["by"], "me");
    daemon.upload("empty", &[], "").await;
    assert!(daemon.on_path("Stat", "empty").await.unwrap().metadata.is_empty());
    assert_eq!(daemon.sh("ls -A").await, "d\nempty\n");
}

#[tokio::test]
async fn an_upload_keeps_modes_and_links_and_works_in_a_closed_folder() {
    let daemon = Daemon::new(Codec::Json);
    daemon.sh("mkdir d; touch f d/f; chmod 750 f; ln -s f link; ln -s later dangling; chmod 500 d").await;
    for (path, content) in [("link", "1"), ("dangling", "2"), ("d/f", "3")] {
        assert_eq!(daemon.upload(path, &[], content).await.0, 200, "{path}");
    }
    assert_eq!(
        daemon.sh("chmod 700 d; cat f later d/f; stat -c ' %a' f; ls -AF").await,
        "123 750\nd/\ndangling@\nf*\nlater\nlink@\n"
    );
}

#[tokio::test]
async fn a_failed_upload_changes_nothing() {
    let daemon = Daemon::with_small_disk();
    daemon.sh("echo old > small/f").await;
    assert_eq!(daemon.upload("small/f", &[], vec![1; 8 << 20]).await.0, 507);
    assert_eq!(daemon.upload("small/f", &[GZIP], gzip("new")[..15].to_vec()).await.0, 400);
    assert_eq!(
        daemon.fetch("POST", "/files", &[FORM], form(&[("file", "small/f", "new")]).replace("--edge--", "")).await.0,
        400
    );

    let mut socket = daemon.socket().await;
    let cut = "POST /files?path=small/f HTTP/1.1\r\ncontent-type: application/octet-stream\r\ncontent-length: 999999\r\n\r\nnew";
    socket.write_all(cut.as_bytes()).await.unwrap();
    socket.shutdown().await.unwrap();
    let mut reply = String::new();
    soon(socket.read_to_string(&mut reply)).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 400"), "{reply}");
    assert_eq!(daemon.sh("ls -A small; cat small/f").await, "f\nold\n");
}

#[tokio::test]
async fn what_cannot_be_transferred_is_refused_at_once() {
    let daemon = Daemon::new(Codec::Json);
    daemon.sh("mkdir d; mkfifo fifo; touch locked; chmod 0 locked").await;
    for (path, up, down) in [
        ("d", 400, 400),
        ("fifo", 400, 400),
        ("locked", 403, 403),
        ("locked/x", 400, 404),
        ("f&username=root", 401, 401),
    ] {
        assert_eq!(daemon.upload(path, &[], vec![0; 2 << 20]).await.0, up, "{path}");
        let (status, body) = daemon.fetch("GET", &format!("/files?path={path}"), &[], "").await;
        assert_eq!((status, &serde_json::from_str::<Value>(&body).unwrap()["code"]), (down, &json!(down)), "{path}");
    }
    assert_eq!(daemon.upload("f", &[("x-metadata-k", &"v".repeat(MAX_METADATA_BYTES))], "").await.0, 400);
    for body in
        [form(&[("file", "a", ""), ("file", "~/a", "")]), form(&[("file", &"n".repeat(MAX_PART_HEADER_BYTES), "")])]
    {
        assert_eq!(daemon.fetch("POST", "/files", &[FORM], body).await.0, 400);
    }
}

#[tokio::test]
async fn ranges_and_dates_select_what_is_sent() {
    let daemon = Daemon::new(Codec::Json);
    for count in [100, 500_000] {
        let content = daemon.sh(&format!("seq {count} | tee f")).await;
        let size = content.len();
        for (header, range) in [("2-5", 2..6), ("3-", 3..size), ("-4", size - 4..size), ("7-99999999999", 7..size)] {
            let response = daemon.send("GET", "/files?path=f", &[("range", &format!("bytes={header}"))], "").await;
            assert_eq!(response.status(), 206);
            assert_eq!(response.headers()["content-range"], format!("bytes {}-{}/{size}", range.start, range.end - 1));
            assert!(text(response).await == content[range], "{header}");
        }
        assert_eq!(daemon.fetch("GET", "/files?path=f", &[("range", &format!("bytes={size}-"))], "").await.0, 416);
        let head = daemon.send("HEAD", "/files?path=f", &[("range", "bytes=1-2"), ("if-range", "\"stale\"")], "").await;
        assert_eq!(head.headers()["content-length"], size.to_string());
        let since = ("if-modified-since", head.headers()["last-modified"].to_str().unwrap());
        assert_eq!(daemon.fetch("GET", "/files?path=f", &[since], "").await.0, 304);
    }
}

#[tokio::test]
async fn compose_joins_its_sources_and_removes_them_only_then() {
    let daemon = Daemon::new(Codec::Json);
    daemon.sh("printf 1 > a; printf 2 > b; ln -s a alias").await;
    for (sources, destination, status) in
        [(["a", "gone"], "c", 404), (["a", "b"], "alias", 400), (["b", "a"], "d/c", 200)]
    {
        let order = json!({ "source_paths": sources, "destination": destination }).to_string();
        assert_eq!(daemon.fetch("POST", "/files/compose", &[], order).await.0, status);
    }
    assert_eq!(daemon.sh("ls -A; cat d/c").await, "alias\nd\n21");
}
