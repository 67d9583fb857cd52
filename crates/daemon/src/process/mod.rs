//! The RPCs of `process.Process`.

mod events;
mod input;
mod output;
mod readers;
mod spawn;
mod stdio;
mod table;

use std::{rc::Rc, time::Duration};

use abx_wire::{
    Code, Status,
    process::{stream_input_request::Step, *},
};
use tokio::{sync::SetOnce, task::spawn_local, time::Instant};

pub use self::table::Table;
use self::{input::Stdin, readers::Readers, stdio::Stdio};
use crate::{
    Settings,
    failure::{invalid, is_missing, reason},
    feed::Feed,
    fs,
    message::Response,
    rpc::{Call, Messages},
};
pub use abx_family as family;

/// How long the reply to a command that takes no input is held back, so that a quick one costs a single write.
const QUICK_COMMAND: Duration = Duration::from_millis(2);

struct Process {
    pid: rustix::process::Pid,
    config: Config,
    tag: Option<String>,
    ends_its_jobs: bool,
    stdin: Stdin,
    readers: Readers,
    exit: SetOnce<events::Outcome>,
}

impl Process {
    fn id(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }
}

pub async fn answer(settings: &Settings, table: &Table, rpc: &str, call: Call<'_>) -> Option<Response> {
    Some(match rpc {
        "Start" => {
            let start =
                async |request, feed: &Rc<Feed>, deadline| start(settings, table, request, feed, deadline).await;
            call.server_stream(events::keepalive(), start).await
        }
        "Connect" => {
            let connect = async |request, feed: &Rc<Feed>, deadline| connect(table, request, feed, deadline);
            call.server_stream(events::keepalive(), connect).await
        }
        "List" => call.unary(async |Empty {}| Ok(ListResponse { processes: table.list() })).await,
        "Update" => call.unary(async |request| update(table, request)).await,
        "SendInput" => call.unary(async |request| send_input(table, request).await).await,
        "StreamInput" => call.client_stream(async |messages| stream_input(table, messages).await).await,
        "SendSignal" => call.unary(async |request| send_signal(table, request)).await,
        "CloseStdin" => call.unary(async |request| close_stdin(table, request).await).await,
        _ => return None,
    })
}

async fn start(
    settings: &Settings,
    table: &Table,
    request: StartRequest,
    feed: &Rc<Feed>,
    deadline: Option<Instant>,
) -> Result<(), Status> {
    // A pause may have begun while the request was being read.
    if crate::supervisor::paused() {
        return Err(Status::new(Code::Unavailable, "the sandbox is paused"));
    }
    let config = request.process.unwrap_or_default();
    let cwd = fs::resolve(settings, config.cwd.as_deref().unwrap_or_default())?;
    let folder = fs::open_folder(&cwd).map_err(|error| match is_missing(&error) {
        true if cwd.exists() => invalid(format!("cwd '{}' is not a directory", cwd.display())),
        true => invalid(format!("cwd '{}' does not exist", cwd.display())),
        false => invalid(format!("cwd '{}' cannot be entered: {}", cwd.display(), reason(&error))),
    })?;
    let takes_input = request.pty.is_some() || request.stdin.unwrap_or(true);
    let (pid, stdin, sources) = match request.pty {
        Some(pty) => Stdio::terminal(pty),
        None => Stdio::pipes(takes_input),
    }
    .and_then(|stdio| Ok((spawn::spawn(settings, &config, &folder, &stdio.child)?, stdio.stdin, stdio.sources)))
    .map_err(|error| {
        let exhausted = matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENOSPC));
        let code = if exhausted { Code::ResourceExhausted } else { Code::InvalidArgument };
        Status::new(code, format!("error starting process '{}': {}", config.cmd, reason(&error)))
    })?;

    // Nothing is awaited between the spawn and here, so the reaper cannot miss the process.
    let process = Rc::new(Process {
        pid,
        config,
        tag: request.tag,
        ends_its_jobs: settings.ends_background_jobs,
        stdin,
        readers: Readers::default(),
        exit: SetOnce::new(),
    });
    table.insert(process.clone());
    feed.send(&events::started(process.id()));
    process.readers.add(feed.clone());
    spawn_local(output::relay(process, sources, deadline.map(|deadline| (deadline, feed.clone()))));
    if !takes_input {
        let _ = tokio::time::timeout(QUICK_COMMAND, feed.gathered()).await;
    }
    Ok(())
}

fn connect(table: &Table, request: SelectRequest, feed: &Rc<Feed>, deadline: Option<Instant>) -> Result<(), Status> {
    match table.find(&request.process) {
        Ok(process) => {
            feed.expire_at(deadline);
            feed.send(&events::started(process.id()));
            process.readers.add(feed.clone());
        }
        Err(not_running) => {
            let (pid, outcome) = table.find_exit(&request.process).ok_or(not_running)?;
            feed.send(&events::started(pid));
            feed.send(&events::ended(outcome));
            feed.finish(None);
        }
    }
    Ok(())
}

fn update(table: &Table, request: UpdateRequest) -> Result<Empty, Status> {
    let process = table.find(&request.process)?;
    request.pty.map_or(Ok(()), |pty| process.stdin.resize(pty))?;
    Ok(Empty {})
}

async fn send_input(table: &Table, request: SendInputRequest) -> Result<Empty, Status> {
    table.find(&request.process)?.write(request.input).await?;
    Ok(Empty {})
}

async fn stream_input(table: &Table, mut messages: Messages<'_>) -> Result<Empty, Status> {
    let mut process = None;
    while let Some(StreamInputRequest { step }) = messages.next().await? {
        match step.ok_or_else(|| Status::new(Code::Unimplemented, "invalid event type <nil>"))? {
            Step::Start(start) => process = Some(table.find(&start.process)?),
            Step::Data(data) => {
                process.as_ref().ok_or_else(|| invalid("the start event must come first"))?.write(data.input).await?;
            }
            Step::Keepalive(_) => {}
        }
    }
    Ok(Empty {})
}

fn send_signal(table: &Table, request: SendSignalRequest) -> Result<Empty, Status> {
    let process = table.find(&request.process)?;
    match request.signal() {
        Signal::Sigkill => family::kill(process.pid),
        Signal::Sigterm => family::terminate(process.pid),
        Signal::Unspecified => return Err(Status::new(Code::Unimplemented, "invalid signal: SIGNAL_UNSPECIFIED")),
    }
    Ok(Empty {})
}

async fn close_stdin(table: &Table, request: SelectRequest) -> Result<Empty, Status> {
    table.find(&request.process)?.stdin.close().await?;
    Ok(Empty {})
}
