//! The tools, served over stdio by the Model Context Protocol.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{self, Poll, ready},
    time::Duration,
};

use abx_client::{
    Error, Kind, Result, Strings, cancellable,
    model::{Fields, Lifetime},
    providers::ProviderId,
    tools::{self, Param, TOOLS, Tool},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{self, CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams},
    service::{RequestContext, ServerInitializeError},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, ReadBuf, Stdin},
    sync::{Mutex, watch},
};

use crate::{
    args::{Grants, NewSandbox},
    context::{Context, Extras, Made},
};

/// How long calls may go on once stdin has closed, for a client that closes it after its last request.
const LAST_CALLS: Duration = Duration::from_secs(1);

const SANDBOX_ID: &[Param] = &[Param::optional("sandbox_id", "string", "Default: the newest sandbox that is left.")];

const CREATE: Tool<()> = Tool {
    name: "create_sandbox",
    description: "Create a sandbox, which becomes the default. The other tools make one if there is none, so this is \
                  for a fresh start, a second sandbox, or a template. It expires after its timeout, in use or not, \
                  and its files go with it.",
    params: &[
        Param::optional("template", "string", "A template, or a snapshot's id. Default: base."),
        Param::optional("timeout", "integer", "Its lifetime in seconds. Default: 300."),
        Param::optional("envs", "object", "Environment variables for every command, as strings."),
    ],
    read_only: false,
    run: (),
};

const KILL: Tool<()> = Tool {
    name: "kill_sandbox",
    description: "End a sandbox, and delete its files.",
    params: &[],
    read_only: false,
    run: (),
};

struct Server {
    context: Context,
    grants: Grants,
    /// Held while a sandbox is made, so that parallel first calls share one.
    session: Mutex<Session>,
    stdin_closed: watch::Receiver<bool>,
}

#[derive(Default)]
struct Session {
    /// By id, oldest first. The last is the default.
    made: Vec<(String, Arc<Made>)>,
    closed: bool,
}

/// Serves until stdin closes, then removes the sandboxes that it made.
pub async fn serve(context: Context, grants: Grants) -> Result<()> {
    // A missing key should stop it now, where the person who set it up will look.
    if context.open()?.id() != ProviderId::Local && !grants.mount.is_empty() {
        return Err(Error::unsupported("mounts", "they need --provider local"));
    }
    grants.check_mounts()?;
    let (closed, stdin_closed) = watch::channel(false);
    let server = Arc::new(Server { context, grants, session: Mutex::default(), stdin_closed });
    let _closer = Closer(server.clone());
    match server.serve((Requests { stdin: tokio::io::stdin(), closed }, tokio::io::stdout())).await {
        Ok(running) => running.waiting().await.map(drop).map_err(Error::internal),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Kind::Other.error(format!("The MCP client did not initialize: {error}"))),
    }
}

/// Stdin, which tells when it ends: rmcp itself would wait five seconds for the calls in flight.
struct Requests {
    stdin: Stdin,
    closed: watch::Sender<bool>,
}

impl AsyncRead for Requests {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut task::Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let outcome = ready!(Pin::new(&mut self.stdin).poll_read(cx, buffer));
        if room > 0 && buffer.remaining() == room {
            self.closed.send_replace(true);
        }
        Poll::Ready(outcome)
    }
}

/// Calls in flight hold their sandboxes, so dropping the session alone would not end them.
struct Closer(Arc<Server>);

impl Drop for Closer {
    fn drop(&mut self) {
        let server = self.0.clone();
        abx_client::clean_up(async move {
            let session =
                std::mem::replace(&mut *server.session.lock().await, Session { closed: true, ..Session::default() });
            futures_util::future::join_all(session.made.iter().map(|(_, sandbox)| sandbox.kill())).await;
        });
    }
}

impl Server {
    /// With no `lifetime`, it lasts as long as the session.
    async fn make(&self, session: &mut Session, mut new: NewSandbox, lifetime: Option<Lifetime>) -> Result<String> {
        if session.closed {
            return Err(Kind::Other.error("The server is stopping."));
        }
        new.grants = self.grants.clone();
        let (made, info) = match lifetime {
            Some(lifetime) => self.context.create(&new, Extras { lifetime, ..Extras::default() }).await?,
            None => self.context.temporary(&new).await?,
        };
        session.made.push((info.sandbox_id.clone(), Arc::new(made)));
        Ok(info.sandbox_id)
    }

    async fn create(&self, input: Fields<'_>) -> Result<Value> {
        let env = input.read("envs", Some(Strings::new()))?.into_iter().collect();
        let new = NewSandbox { template: input.read("template", Some(None))?, env, ..NewSandbox::default() };
        let lifetime = input.read("timeout", Some(Lifetime::DEFAULT))?;
        let id = self.make(&mut *self.session.lock().await, new, Some(lifetime)).await?;
        Ok(json!({ "sandbox_id": id, "status": "running" }))
    }

    async fn kill(&self, id: Option<String>) -> Result<Value> {
        let mut session = self.session.lock().await;
        let id = id
            .or_else(|| session.newest())
            .ok_or_else(|| Kind::SandboxNotFound.error("There is no sandbox to kill.").suggest(""))?;
        let killed = match session.own(&id) {
            Some(sandbox) => sandbox.kill().await.map(|()| true)?,
            None => self.context.kill(&id).await?,
        };
        session.forget(&id);
        Ok(json!({ "sandbox_id": id, "status": if killed { "killed" } else { "not_found" } }))
    }

    /// Sets `new_id` if it has to make a sandbox.
    async fn act(&self, id: Option<String>, name: &str, input: &Value, new_id: &mut Option<String>) -> Result<Value> {
        let mut session = self.session.lock().await;
        let id = match id.or_else(|| session.newest()) {
            Some(id) => id,
            None => new_id.insert(self.make(&mut session, NewSandbox::default(), None).await?).clone(),
        };
        let own = session.own(&id);
        drop(session);
        let outcome = match own {
            Some(sandbox) => tools::call(&sandbox, name, input).await,
            None => tools::call(&self.context.connect(&id).await?, name, input).await,
        };
        match outcome {
            Err(error) if matches!(error.kind, Kind::SandboxNotFound) => {
                let mut session = self.session.lock().await;
                session.forget(&id);
                let next = session.newest().map_or("a new sandbox".into(), |id| format!("sandbox {id}"));
                Err(error.suggest(format!("Its files are gone. Call again without sandbox_id to work in {next}.")))
            }
            outcome => outcome,
        }
    }

    async fn call(&self, name: &str, mut arguments: model::JsonObject, new_id: &mut Option<String>) -> Result<Value> {
        if name == CREATE.name {
            return self.create(CREATE.read(&arguments.into())?).await;
        }
        let id = Fields::of("input", &json!({ "sandbox_id": arguments.remove("sandbox_id") }))?
            .read::<Option<String>>("sandbox_id", Some(None))?;
        let (id, input) = (id.filter(|id| !id.is_empty()), arguments.into());
        if name != KILL.name {
            return self.act(id, name, &input, new_id).await;
        }
        KILL.read(&input)?;
        self.kill(id).await
    }
}

impl Session {
    fn newest(&self) -> Option<String> {
        self.made.last().map(|(id, _)| id.clone())
    }

    fn own(&self, id: &str) -> Option<Arc<Made>> {
        self.made.iter().find(|(own, _)| own == id).map(|(_, sandbox)| sandbox.clone())
    }

    fn forget(&mut self, id: &str) {
        self.made.retain(|(own, _)| own != id);
    }
}

fn describe<Run>(tool: &Tool<Run>, extra: &[Param]) -> model::Tool {
    model::Tool::new(tool.name, tool.description, tool.input_schema(extra))
        .with_annotations(model::ToolAnnotations::new().read_only(tool.read_only))
}

fn all_tools() -> Vec<model::Tool> {
    let acting = TOOLS.iter().map(|tool| describe(tool, SANDBOX_ID));
    [describe(&CREATE, &[])].into_iter().chain(acting).chain([describe(&KILL, SANDBOX_ID)]).collect()
}

impl ServerHandler for Server {
    fn get_info(&self) -> model::ServerConfig {
        model::ServerConfig::new(model::ServerCapabilities::builder().enable_tools().build())
            .with_server_info(model::Implementation::new("abx-native", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(all_tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if TOOLS.iter().map(|tool| tool.name).chain([CREATE.name, KILL.name]).all(|name| name != request.name) {
            return Err(ErrorData::invalid_params(format!("There is no tool {:?}", request.name), None));
        }
        let mut new_id = None;
        let call = self.call(&request.name, request.arguments.unwrap_or_default(), &mut new_id);
        let abandoned = async {
            let _ = self.stdin_closed.clone().wait_for(|closed| *closed).await;
            tokio::time::sleep(LAST_CALLS).await;
        };
        let outcome = cancellable(call, context.ct.run_until_cancelled(abandoned)).await;
        let outcome = outcome.ok_or_else(|| ErrorData::internal_error("The call was cancelled", None))?;
        let reply = if outcome.is_ok() { CallToolResult::structured } else { CallToolResult::structured_error };
        let mut result = outcome.unwrap_or_else(|error| tools::report(&error));
        if let Some(id) = new_id {
            result["sandbox_id"] = id.into();
        }
        Ok(reply(result).into())
    }
}
