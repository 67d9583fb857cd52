//! The wire samples that the JS suite also reads, through the client with no Node in the way.

use std::sync::{Arc, Mutex};

use abx_client::{
    Kind, Result,
    config::TransportConfig,
    http::{HttpClient, Target},
    protocol::{Behaviour, Envd, FilesystemProtocol, Inlet, ProcessProtocol, Selector, Server, Signal, Start},
    transport::{Body, Request, Response, Transport},
};
use async_trait::async_trait;
use futures_util::StreamExt;
use http::HeaderMap;
use serde_json::{Value, json};

fn fixture(name: &str) -> Value {
    let path = format!("{}/../../fixtures/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Gives its replies in order, and keeps each request's body.
struct Script {
    replies: Mutex<std::vec::IntoIter<Value>>,
    received: Mutex<Vec<Value>>,
}

#[async_trait]
impl Transport for Script {
    async fn send(&self, request: Request) -> Result<Response> {
        let body = request.body.prefix(usize::MAX).await;
        self.received.lock().unwrap().push(serde_json::from_slice(&body).unwrap());
        let reply = self.replies.lock().unwrap().next().expect("a request too many");
        Ok(Response {
            status: reply["status"].as_u64().unwrap_or(200) as u16,
            headers: HeaderMap::new(),
            body: Body::Whole(reply.get("json").map(Value::to_string).unwrap_or_default().into()),
        })
    }

    fn close(&self) {}
}

fn envd(replies: Vec<Value>) -> (Arc<Envd>, Arc<Script>) {
    let script = Arc::new(Script { replies: Mutex::new(replies.into_iter()), received: Mutex::default() });
    let (config, auth) = (TransportConfig::from_json(&json!({})).unwrap(), Arc::new(HeaderMap::new()));
    let envd = Envd {
        http: Arc::new(HttpClient::over(script.clone(), &config, auth.clone())),
        target: Target { url: "https://sandbox.invalid".into(), token: auth },
        behaviour: Behaviour::Corrected,
        server: Server::default(),
    };
    (Arc::new(envd), script)
}

#[tokio::test]
async fn a_captured_entry_is_a_directory() {
    let captured = fixture("envd-0.5.2");
    let (envd, _) = envd(vec![json!({ "json": captured["list_dir"] }), json!({ "json": captured["stat"] })]);
    let sub = json!({ "name": "sub", "path": "/tmp/pr/sub", "type": "directory", "size": 4096, "modified": null });
    assert_eq!(json!(envd.list_dir("/tmp/pr", 1).await.unwrap()), json!([sub]));
    assert_eq!(json!(envd.stat("/tmp/pr/sub").await.unwrap()), sub);
}

#[tokio::test]
async fn a_missing_directory_is_not_an_empty_one() {
    let captured = fixture("envd-0.5.2");
    let (envd, _) = envd(vec![captured["list_dir_missing"].clone(), captured["stat_missing"].clone()]);
    let error = envd.list_dir("/nope", 1).await.err().unwrap();
    assert!(matches!(error.kind, Kind::FileNotFound));
    assert_eq!(error.message, "File or directory not found in the sandbox: /nope");
}

#[tokio::test]
async fn requests_have_the_shapes_that_envd_acts_on() {
    let (envd, script) = envd(vec![json!({}); 5]);
    let (process, env) = (Selector::Pid(7), Some([("X".into(), "1".into())].into()));
    let start = Start { cmd: "printenv".into(), args: vec!["X".into()], env, ..Start::default() };
    envd.clone().start(start).unwrap().count().await;
    envd.send_signal(&process, Signal::Kill, None).await.unwrap();
    envd.send_signal(&process, Signal::Term, None).await.unwrap();
    envd.send_input(&process, Inlet::Stdin, "héllo\n".into()).await.unwrap();
    envd.connect(process).unwrap().count().await;

    let sent = fixture("envd-requests");
    let expected = ["start", "kill", "terminate", "send_input", "connect"].map(|name| sent[name].clone());
    assert_eq!(*script.received.lock().unwrap(), expected);
}
