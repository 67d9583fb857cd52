//! The tools, served over stdio by the Model Context Protocol.

use std::{collections::HashMap, sync::Arc};

use abx_client::{
    Error, Kind, Result, Strings, cancellable,
    model::{Fields, Lifetime},
    tools::{self, Param, TOOLS, Tool},
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{self, CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams},
    service::{RequestContext, ServerInitializeError},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    args::{Grants, NewSandbox},
    context::{Context, Extras, Made},
};

const SANDBOX_ID: &[Param] = &[Param::optional("sandbox_id", "string", "Default: the sandbox that was made last.")];

const CREATE: Tool<()> = Tool {
    name: "create_sandbox",
    description: "Create a sandbox, which becomes the default. The other tools make one if there is none, so this is \
                  for a fresh start, a second sandbox, or a template.",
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
}

#[derive(Default)]
struct Session {
    made: HashMap<String, Arc<Made>>,
    default: Option<String>,
    closed: bool,
}

/// Serves until stdin closes, then removes the sandboxes that it made.
pub async fn serve(context: Context, grants: Grants) -> Result<()> {
    // A missing key should stop it now, where the person who set it up will look.
    context.open()?;
    let server = Arc::new(Server { context, grants, session: Mutex::default() });
    let _closer = Closer(server.clone());
    match server.serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(Error::internal),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Kind::Other.error(format!("The MCP client did not initialize: {error}"))),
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
            futures_util::future::join_all(session.made.values().map(|sandbox| sandbox.kill())).await;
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
        session.made.insert(info.sandbox_id.clone(), Arc::new(made));
        Ok(session.default.insert(info.sandbox_id).clone())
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
            .or_else(|| session.default.clone())
            .ok_or_else(|| Kind::SandboxNotFound.error("There is no sandbox to kill.").suggest(""))?;
        match session.made.get(&id) {
            Some(sandbox) => sandbox.kill().await?,
            None => self.context.open()?.lifecycle().kill(&id).await?,
        }
        session.forget(&id);
        Ok(json!({ "sandbox_id": id, "status": "killed" }))
    }

    async fn act(&self, id: Option<String>, name: &str, input: &Value) -> Result<Value> {
        let mut session = self.session.lock().await;
        let id = match id.or_else(|| session.default.clone()) {
            Some(id) => id,
            None => self.make(&mut session, NewSandbox::default(), None).await?,
        };
        let own = session.made.get(&id).cloned();
        drop(session);
        let outcome = match own {
            Some(sandbox) => tools::call(&sandbox, name, input).await,
            None => tools::call(&self.context.connect(&id).await?, name, input).await,
        };
        match outcome {
            Err(error) if matches!(error.kind, Kind::SandboxNotFound) => {
                self.session.lock().await.default.take_if(|default| *default == id);
                Err(error.suggest("Its files are gone. Call again without sandbox_id to work in a new sandbox."))
            }
            outcome => outcome,
        }
    }

    async fn call(&self, name: &str, mut arguments: model::JsonObject) -> Result<Value> {
        if name == CREATE.name {
            return self.create(CREATE.read(&arguments.into())?).await;
        }
        let id = Fields::of("input", &json!({ "id": arguments.remove("sandbox_id") }))?
            .read::<Option<String>>("id", Some(None))?;
        let (id, input) = (id.filter(|id| !id.is_empty()), arguments.into());
        if name != KILL.name {
            return self.act(id, name, &input).await;
        }
        KILL.read(&input)?;
        self.kill(id).await
    }
}

impl Session {
    fn forget(&mut self, id: &str) {
        self.made.remove(id);
        self.default.take_if(|default| default == id);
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
        if all_tools().iter().all(|tool| tool.name != request.name) {
            return Err(ErrorData::invalid_params(format!("There is no tool {:?}", request.name), None));
        }
        let call = self.call(&request.name, request.arguments.unwrap_or_default());
        Ok(match cancellable(call, context.ct.cancelled()).await {
            Some(Ok(result)) => CallToolResult::structured(result),
            Some(Err(error)) => CallToolResult::structured_error(tools::report(&error)),
            None => return Err(ErrorData::internal_error("The call was cancelled", None)),
        }
        .into())
    }
}
