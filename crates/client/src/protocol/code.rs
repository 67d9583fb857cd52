//! `code.CodeInterpreter`, which only some of Alibaba's templates serve.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Envd, SILENCE_GRACE, items};
use crate::{
    Result, Seconds, Strings,
    http::{Payload, Rpc},
};

/// Replies are the server's own JSON, and a failure keeps its HTTP status.
#[async_trait]
pub trait CodeProtocol: Send + Sync {
    async fn run_code(&self, request: &CodeRequest) -> Result<Value>;

    async fn create_context(&self, language: &str) -> Result<Value>;

    async fn list_contexts(&self) -> Result<Vec<Value>>;

    async fn restart_context(&self, context_id: &str) -> Result<Value>;

    async fn remove_context(&self, context_id: &str) -> Result<()>;
}

pub struct CodeRequest {
    pub code: String,
    pub language: String,
    pub timeout: Seconds,
    pub context_id: Option<String>,
    pub envs: Option<Strings>,
}

impl CodeRequest {
    pub const DEFAULT_LANGUAGE: &str = "python";
    pub const DEFAULT_TIMEOUT: Seconds = Seconds(30.0);
}

fn rpc(name: &str, payload: Value) -> Rpc {
    Rpc::new(format!("/code.CodeInterpreter/{name}"), Payload::json(&payload))
}

#[async_trait]
impl CodeProtocol for Envd {
    async fn run_code(&self, request: &CodeRequest) -> Result<Value> {
        let CodeRequest { code, language, timeout, context_id, envs } = request;
        let mut payload = json!({ "code": code, "language": language, "timeout": timeout.to_json() });
        if let Some(id) = context_id.as_ref().filter(|id| !id.is_empty()) {
            payload["contextId"] = json!(id);
        }
        if let Some(envs) = envs.as_ref().filter(|envs| !envs.is_empty()) {
            payload["envVars"] = json!(envs);
        }
        self.call_json(Rpc { timeout: Some(Seconds(timeout.0 + SILENCE_GRACE)), ..rpc("Execute", payload) }).await
    }

    async fn create_context(&self, language: &str) -> Result<Value> {
        self.call_json(rpc("CreateContext", json!({ "language": language }))).await
    }

    async fn list_contexts(&self) -> Result<Vec<Value>> {
        items("ListContexts", self.call_json(rpc("ListContexts", json!({}))).await?, &["contexts"])
    }

    async fn restart_context(&self, context_id: &str) -> Result<Value> {
        self.call_json(rpc("RestartContext", json!({ "contextId": context_id }))).await
    }

    async fn remove_context(&self, context_id: &str) -> Result<()> {
        self.call_json(rpc("RemoveContext", json!({ "contextId": context_id }))).await.map(drop)
    }
}
