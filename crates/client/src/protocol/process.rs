//! `process.Process`: starting commands and talking to them.

use std::sync::Arc;

use abx_wire::{Message, process as wire};
use async_trait::async_trait;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use serde_json::{Map, Value, json};

use super::{
    Envd, Version,
    events::{self, ProcessEvent},
    items,
};
use crate::{
    Batches, Kind, Result, Seconds, Strings,
    auth::as_user,
    http::{Payload, Repeat, Rpc, envd_status_error},
    model::{ProcessId, ProcessInfo},
};

/// How many seconds past its `timeout` a command may be silent.
pub const SILENCE_GRACE: f64 = 5.0;

#[async_trait]
pub trait ProcessProtocol: Send + Sync {
    /// Sends nothing until the events are read.
    fn start(self: Arc<Self>, start: Start) -> Result<Batches<ProcessEvent>>;

    fn connect(self: Arc<Self>, process: Selector) -> Result<Batches<ProcessEvent>>;

    async fn list(&self) -> Result<Vec<ProcessInfo>>;

    async fn update(&self, process: &Selector, changes: Map<String, Value>) -> Result<()>;

    async fn send_input(&self, process: &Selector, inlet: Inlet, data: Bytes) -> Result<()>;

    /// Fails, without a request, if this server cannot close stdin.
    fn check_close_stdin(&self) -> Result<()> {
        Ok(())
    }

    async fn close_stdin(&self, process: &Selector) -> Result<()>;

    async fn send_signal(&self, process: &Selector, signal: Signal, timeout: Option<Seconds>) -> Result<()>;
}

#[derive(Clone, Default)]
pub struct Start {
    pub cmd: String,
    pub args: Vec<String>,
    pub env: Option<Strings>,
    pub cwd: String,
    pub user: String,
    /// The longest silence, less [`SILENCE_GRACE`]. Unset is no limit.
    pub timeout: Option<Seconds>,
    pub close_stdin: bool,
    pub tag: Option<String>,
    /// Columns and rows.
    pub pty: Option<(u32, u32)>,
}

impl Start {
    pub const DEFAULT_TIMEOUT: Seconds = Seconds(60.0);
}

/// Where input goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inlet {
    Stdin,
    Pty,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Selector {
    Pid(u64),
    Tag(String),
}

impl TryFrom<ProcessId> for Selector {
    type Error = crate::Error;

    fn try_from(id: ProcessId) -> Result<Self> {
        match id {
            ProcessId::Number(pid) => Ok(Self::Pid(pid)),
            ProcessId::Text(text) if text.bytes().any(|byte| !byte.is_ascii_digit()) => Ok(Self::Tag(text)),
            ProcessId::Text(digits) => digits
                .parse()
                .map(Self::Pid)
                .map_err(|_| Kind::Value.error(format!("{digits:?} is not a pid or a tag"))),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Kill = 9,
    Term = 15,
}

impl Signal {
    /// `shown` is how the caller wrote it, for one that is not even a number.
    pub fn new(number: Option<f64>, shown: &str) -> Result<Self> {
        [Self::Kill, Self::Term].into_iter().find(|&signal| number == Some(f64::from(signal as u8))).ok_or_else(|| {
            Kind::Value.error(format!("envd can only deliver SIGTERM (15) and SIGKILL (9) to a process; got {shown}"))
        })
    }
}

fn path(rpc: &str) -> String {
    format!("/process.Process/{rpc}")
}

fn rpc(name: &str, payload: Value) -> Rpc {
    Rpc::new(path(name), Payload::json(&payload))
}

impl Envd {
    pub(super) fn connect_rpc(&self, process: &Selector) -> Rpc {
        self.bulk_rpc("Connect", process, |process| wire::SelectRequest { process }).harmless()
    }

    /// A call that carries or brings a process's bytes, and so is worth the faster codec.
    fn bulk_rpc<M: Message>(
        &self,
        name: &str,
        process: &Selector,
        with: impl FnOnce(Option<wire::Selector>) -> M,
    ) -> Rpc {
        let by = match process {
            Selector::Pid(pid) => u32::try_from(*pid).ok().map(wire::selector::By::Pid),
            Selector::Tag(tag) => Some(wire::selector::By::Tag(tag.clone())),
        };
        if by.is_some() {
            let request = with(Some(wire::Selector { by }));
            return Rpc::new(path(name), Payload::encode(self.http.dialect().fastest_codec(), &request));
        }
        // Only JSON can carry a pid this large.
        let mut request = json!(with(None));
        request["process"] = json!(process);
        rpc(name, request)
    }

    async fn process_call(&self, rpc: Rpc) -> Result<Value> {
        let path = rpc.path.clone();
        self.call_json(rpc).await.map_err(|error| envd_status_error(error, &path))
    }

    /// False only if envd lists its processes without this one. It fails only if there is no answer, or no sandbox.
    pub(super) async fn may_be_running(&self, process: &Selector) -> Result<bool> {
        let is_it = |info: ProcessInfo| Selector::try_from(info.pid).is_ok_and(|listed| listed == *process);
        match self.list().await {
            Ok(running) => Ok(matches!(process, Selector::Tag(_)) || running.into_iter().any(is_it)),
            Err(error) if error.status().is_some() => Ok(true),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl ProcessProtocol for Envd {
    fn start(self: Arc<Self>, start: Start) -> Result<Batches<ProcessEvent>> {
        let Start { cmd, args, env, cwd, user, timeout, close_stdin, tag, pty } = start;
        let request = wire::StartRequest {
            process: Some(wire::Config {
                cmd,
                args,
                envs: env.unwrap_or_default(),
                cwd: (!cwd.is_empty()).then_some(cwd),
            }),
            pty: pty.map(|(cols, rows)| wire::Pty { size: Some(wire::PtySize { cols, rows }) }),
            tag,
            stdin: close_stdin.then_some(false),
        };
        let mut rpc = Rpc::new(path("Start"), Payload::encode(self.http.dialect().fastest_codec(), &request));
        if !user.is_empty() {
            rpc.headers.insert(AUTHORIZATION, as_user(&user)?);
        }
        Ok(events::follow(self, rpc, timeout))
    }

    fn connect(self: Arc<Self>, process: Selector) -> Result<Batches<ProcessEvent>> {
        let rpc = self.connect_rpc(&process);
        Ok(events::follow(self, rpc, None))
    }

    async fn list(&self) -> Result<Vec<ProcessInfo>> {
        let reply = self.process_call(rpc("List", json!({})).harmless()).await?;
        let describe = |mut process: Value| {
            if process.is_object() && process["command"].as_str().is_none_or(str::is_empty) {
                let args = process["config"]["args"].as_array().into_iter().flatten();
                let words: Vec<_> =
                    [&process["config"]["cmd"]].into_iter().chain(args).filter_map(Value::as_str).collect();
                process["command"] = words.join(" ").into();
            }
            ProcessInfo::from_json(&process)
        };
        items(&path("List"), reply, &["processes"])?.into_iter().map(describe).collect()
    }

    async fn update(&self, process: &Selector, changes: Map<String, Value>) -> Result<()> {
        let payload: Map<_, _> = [("process".into(), json!(process))].into_iter().chain(changes).collect();
        self.process_call(rpc("Update", payload.into()).harmless()).await.map(drop)
    }

    async fn send_input(&self, process: &Selector, inlet: Inlet, data: Bytes) -> Result<()> {
        let to = if inlet == Inlet::Pty { wire::input::To::Pty(data) } else { wire::input::To::Stdin(data) };
        let input = Some(wire::Input { to: Some(to) });
        let rpc = self.bulk_rpc("SendInput", process, |process| wire::SendInputRequest { process, input });
        if !self.corrected() {
            return self.process_call(rpc).await.map(drop);
        }
        // The reply waits until the process reads, which it does when it likes. So only a server that stops
        // answering altogether is a failure.
        let server_stops = async {
            let mut absences = 0;
            while absences < 2 {
                tokio::time::sleep(self.http.timeout().duration()).await;
                absences += u8::from(!self.may_be_running(process).await?);
            }
            Err(Kind::Connection.error("The process has ended, and the input that was sent to it got no answer."))
        };
        tokio::select! {
            sent = self.process_call(Rpc { timeout: Some(Seconds::FOREVER), ..rpc }) => sent.map(drop),
            failed = server_stops => failed,
        }
    }

    fn check_close_stdin(&self) -> Result<()> {
        self.require(Version::CLOSE_STDIN, "close_stdin")
    }

    async fn close_stdin(&self, process: &Selector) -> Result<()> {
        self.check_close_stdin()?;
        self.process_call(Rpc { repeat: Repeat::Ends, ..rpc("CloseStdin", json!({ "process": process })) })
            .await
            .map(drop)
    }

    async fn send_signal(&self, process: &Selector, signal: Signal, timeout: Option<Seconds>) -> Result<()> {
        // A second SIGTERM may mean "stop now", and a tag may have passed to another process.
        let repeat = match (signal, process) {
            (Signal::Kill, Selector::Pid(_)) => Repeat::Ends,
            _ => Repeat::Harmful,
        };
        let signal = if signal == Signal::Kill { wire::Signal::Sigkill } else { wire::Signal::Sigterm };
        let rpc = Rpc { timeout, repeat, ..rpc("SendSignal", json!({ "process": process, "signal": signal })) };
        self.process_call(rpc).await.map(drop)
    }
}
