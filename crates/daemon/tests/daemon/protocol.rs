use abx_daemon::limits::MAX_MESSAGE_BYTES;
use abx_wire::{Code, Codec, envelope};
use bytes::BytesMut;
use serde_json::Value;

use crate::harness::Daemon;

#[tokio::test]
async fn a_bad_unary_call_is_refused() {
    let daemon = Daemon::new(Codec::Json);
    let (json, huge) = (("content-type", "application/json"), " ".repeat(MAX_MESSAGE_BYTES + 1));
    for (rpc, headers, body, status) in [
        ("List", &[json, ("authorization", "Basic dXNlcjo=")][..], "{}", 200),
        ("List", &[json, ("authorization", "Basic cm9vdDo=")], "{}", 401),
        ("List", &[("content-type", "application/connect+json")], "{}", 415),
        ("Start", &[json], "{}", 415),
        ("Nothing", &[json], "{}", 404),
        ("List", &[json], "{", 400),
        ("List", &[("content-type", "application/proto")], "\x7f", 400),
        ("SendSignal", &[json], "{}", 501),
        ("List", &[json], &huge, 429),
        ("List", &[json, ("transfer-encoding", "chunked")], &huge, 429),
    ] {
        assert_eq!(
            daemon.fetch("POST", &format!("/process.Process/{rpc}"), headers, body.to_owned()).await.0,
            status,
            "{rpc} {headers:?}"
        );
    }
}

#[tokio::test]
async fn a_bad_stream_request_fails_in_the_trailer() {
    let daemon = Daemon::new(Codec::Json);
    let mut huge = BytesMut::new();
    envelope::put_payload(&mut huge, &vec![b' '; MAX_MESSAGE_BYTES + 1]);
    for (body, code) in [
        (&b""[..], Code::InvalidArgument),
        (b"{\"process\":{}}", Code::InvalidArgument),
        (b"\0\0\0\0\x09{}", Code::InvalidArgument),
        (b"\0\xff\xff\xff\xff", Code::ResourceExhausted),
        (&huge, Code::ResourceExhausted),
    ] {
        let stream = daemon.raw_stream("/process.Process/Start", &[], body.to_vec().into()).await;
        assert_eq!(stream.outcome().await.error.unwrap().code, code);
    }
}

#[tokio::test]
async fn envs_and_metrics_describe_the_sandbox_alone() {
    let daemon = Daemon::new(Codec::Json);
    assert_eq!(daemon.fetch("GET", "/envs", &[], "").await.1, r#"{"PATH":"/usr/local/bin:/usr/bin:/bin"}"#);
    daemon.sh("head -c 3000000 /dev/urandom > f").await;
    let metrics: Value = serde_json::from_str(&daemon.fetch("GET", "/metrics", &[], "").await.1).unwrap();
    assert!((3_000_000..4_000_000).contains(&metrics["disk_used"].as_u64().unwrap()), "{metrics}");
    assert!((1..64).contains(&metrics["mem_used_mib"].as_u64().unwrap()), "{metrics}");
}

#[tokio::test]
async fn at_the_cap_on_processes_calls_fail_and_the_daemon_carries_on() {
    let daemon = Daemon::new(Codec::Json);
    daemon.sh("prlimit --pid $PPID --nproc=1").await;
    let start = daemon.start(&[], serde_json::json!({ "process": { "cmd": "true" } })).await;
    assert_eq!(start.outcome().await.error.unwrap().code, Code::ResourceExhausted);
    assert_eq!(daemon.on_path("MakeDir", "d").await.unwrap_err().code, Code::Unavailable);
    assert_eq!(daemon.fetch("GET", "/health", &[], "").await.0, 204);
}
