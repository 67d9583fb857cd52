use std::sync::Arc;

use abx_client::{
    Batches, Error, Result, Seconds,
    model::{FileInfo, Lifetime, ProcessChunk, ProcessInfo, SandboxInfo, WatchEvent},
    protocol::{
        CodeProtocol, CodeRequest, FilesystemProtocol, Inlet, ProcessProtocol, SandboxProtocol, Selector, Signal,
        Start, Transfer, events::ProcessEvent,
    },
    text::Decoded,
    transport::Body,
};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use serde_json::{Map, Value, json};

use super::{invoke, whole};
use crate::{
    bridge::Callback,
    convert::{Arg, Js, Json, buffer},
};

/// Any object with a protocol's methods. JS adds the leading arguments, such as the URL and the token.
pub struct JsProtocol {
    pub object: Callback,
    /// It has `closeStdin`, which the `abx` CLI's contract does not ask for.
    pub closes_stdin: bool,
}

fn pid(process: &Selector) -> Value {
    match process {
        Selector::Pid(pid) => json!(pid),
        Selector::Tag(tag) => json!(tag),
    }
}

fn models<T>(values: Vec<Value>, read: fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    values.iter().map(read).collect()
}

impl JsProtocol {
    async fn call<T: Arg + Send + 'static>(&self, method: &'static str, argument: Value) -> Result<T> {
        invoke(&self.object, method, [Js::of(Json(argument))]).await
    }

    async fn items<T: Send + 'static>(
        &self,
        method: &'static str,
        options: Js,
        read: fn(&Value) -> Result<T>,
    ) -> Result<Batches<T>> {
        let items = invoke::<Callback>(&self.object, method, [options]).await?.into_items("Each item");
        Ok(items.map(move |values| models(values?, read)).boxed())
    }

    fn events(self: Arc<Self>, method: &'static str, options: Js) -> Result<Batches<ProcessEvent>> {
        let chunks = async move { self.items(method, options, ProcessChunk::from_json).await }.try_flatten_stream();
        let mut known_pid = None;
        let to_events = move |chunks: Vec<ProcessChunk>| {
            let is_news = |event: &ProcessEvent| !matches!(event, ProcessEvent::Started(pid) if known_pid.replace(*pid).is_some());
            chunks.into_iter().flat_map(ProcessChunk::into_events).filter(is_news).collect()
        };
        Ok(chunks.map_ok(to_events).boxed())
    }
}

#[async_trait]
impl ProcessProtocol for JsProtocol {
    fn start(self: Arc<Self>, start: Start) -> Result<Batches<ProcessEvent>> {
        let Start { cmd, args, env, cwd, user, timeout, tag, pty, close_stdin: _ } = start;
        if let Some(option) = tag.map(|_| "tag").or(pty.map(|_| "terminal")) {
            return Err(Error::unsupported(option, "a stand-in's start() has no such option"));
        }
        let options = [
            ("cmd", Js::of(cmd)),
            ("args", Js::of(args)),
            ("env", Js::of(Json::of(env))),
            ("cwd", Js::of(cwd)),
            ("user", Js::of(user)),
            // Left out, it would be the protocol's default.
            ("timeout", Js::of(timeout.unwrap_or(Seconds::FOREVER).get())),
        ];
        self.events("start", Js::object(options.map(|(key, value)| (key, Some(value)))))
    }

    fn connect(self: Arc<Self>, process: Selector) -> Result<Batches<ProcessEvent>> {
        self.events("connectToProcess", Js::of(Json(json!({ "pid": pid(&process) }))))
    }

    async fn list(&self) -> Result<Vec<ProcessInfo>> {
        models(invoke(&self.object, "listProcesses", []).await?, ProcessInfo::from_json)
    }

    async fn update(&self, process: &Selector, mut changes: Map<String, Value>) -> Result<()> {
        changes.insert("pid".into(), pid(process));
        self.call("update", changes.into()).await
    }

    async fn send_input(&self, process: &Selector, _: Inlet, bytes: bytes::Bytes) -> Result<()> {
        let data = str::from_utf8(&bytes).map_or_else(|_| buffer(bytes.clone()), |text| Js::of(text.to_owned()));
        invoke(
            &self.object,
            "sendInput",
            [Js::object([("pid", Some(Js::of(Json(pid(process))))), ("data", Some(data))])],
        )
        .await
    }

    fn check_close_stdin(&self) -> Result<()> {
        self.closes_stdin
            .then_some(())
            .ok_or_else(|| Error::unsupported("close_stdin", "the stand-in has no closeStdin()"))
    }

    async fn close_stdin(&self, process: &Selector) -> Result<()> {
        self.call("closeStdin", json!({ "pid": pid(process) })).await
    }

    async fn send_signal(&self, process: &Selector, signal: Signal, _: Option<Seconds>) -> Result<()> {
        self.call("sendSignal", json!({ "pid": pid(process), "signal": signal as u8 })).await
    }
}

#[async_trait]
impl FilesystemProtocol for JsProtocol {
    async fn stat(&self, path: &str) -> Result<FileInfo> {
        FileInfo::from_json(&self.call("stat", json!({ "path": path })).await?)
    }

    async fn exists(&self, path: &str) -> Result<bool> {
        self.call("exists", json!({ "path": path })).await
    }

    async fn list_dir(&self, path: &str, depth: u32) -> Result<Vec<FileInfo>> {
        if depth > 1 {
            return Err(Error::unsupported("depth", "a stand-in's listDir() has no such option"));
        }
        models(self.call("listDir", json!({ "path": path })).await?, FileInfo::from_json)
    }

    async fn make_dir(&self, path: &str) -> Result<()> {
        self.call("makeDir", json!({ "path": path })).await
    }

    async fn remove(&self, path: &str) -> Result<()> {
        self.call("remove", json!({ "path": path })).await
    }

    async fn rename(&self, source: &str, destination: &str) -> Result<()> {
        self.call("move", json!({ "source": source, "destination": destination })).await
    }

    async fn watch_dir(self: Arc<Self>, path: &str, recursive: bool) -> Result<Batches<WatchEvent>> {
        let options = if recursive { json!({ "path": path, "recursive": true }) } else { json!({ "path": path }) };
        self.items("watchDir", Js::of(Json(options)), WatchEvent::from_json).await
    }

    async fn write(&self, file: Transfer, content: Body) -> Result<()> {
        let options = Js::object([("path", Some(Js::of(file.path))), ("content", Some(buffer(whole(content).await?)))]);
        invoke(&self.object, "write", [options]).await
    }

    async fn read(self: Arc<Self>, file: Transfer, _: bool) -> Result<Body> {
        self.call::<Bytes>("read", json!({ "path": file.path })).await.map(Body::Whole)
    }

    async fn read_text(self: Arc<Self>, file: Transfer, encoding: &str) -> Result<Decoded> {
        self.call("readText", json!({ "path": file.path, "encoding": encoding })).await.map(Decoded::Utf8)
    }
}

#[async_trait]
impl CodeProtocol for JsProtocol {
    async fn run_code(&self, request: &CodeRequest) -> Result<Value> {
        let CodeRequest { code, language, timeout, context_id, envs } = request;
        let options = json!({ "code": code, "language": language, "timeout": timeout.to_json(), "context_id": context_id, "envs": envs });
        self.call("runCode", options).await
    }

    async fn create_context(&self, language: &str) -> Result<Value> {
        self.call("createContext", json!({ "language": language })).await
    }

    async fn list_contexts(&self) -> Result<Vec<Value>> {
        invoke(&self.object, "listContexts", []).await
    }

    async fn restart_context(&self, context_id: &str) -> Result<Value> {
        self.call("restartContext", json!({ "context_id": context_id })).await
    }

    async fn remove_context(&self, context_id: &str) -> Result<()> {
        self.call("removeContext", json!({ "context_id": context_id })).await
    }
}

#[async_trait]
impl SandboxProtocol for JsProtocol {
    async fn get_info(&self, id: &str) -> Result<SandboxInfo> {
        SandboxInfo::from_json(&self.call("getInfo", id.into()).await?)
    }

    async fn is_running(&self, id: &str) -> Result<bool> {
        self.call("isRunning", id.into()).await
    }

    async fn kill(&self, id: &str) -> Result<()> {
        self.call("kill", id.into()).await
    }

    async fn set_timeout(&self, id: &str, lifetime: Lifetime) -> Result<()> {
        invoke(&self.object, "setTimeout", [Js::of(id.to_owned()), Js::of(Json::of(lifetime))]).await
    }

    async fn pause(&self, id: &str) -> Result<()> {
        self.call("pause", id.into()).await
    }

    async fn resume(&self, id: &str) -> Result<()> {
        self.call("resume", id.into()).await
    }
}
