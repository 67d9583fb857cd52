use abx_client::tools::{self, TOOLS};
use napi::bindgen_prelude::*;
use napi_derive::napi;
use serde_json::{Value, json};

use super::{call, sandbox::Sandbox};
use crate::{
    bridge::Promise,
    convert::{Json, Options, arg},
};

#[napi]
pub fn describe_tools() -> Json {
    Json(TOOLS.iter().map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.input_schema(&[]) })).collect())
}

#[napi(catch_unwind)]
pub fn run_tool(env: &Env, sandbox: &Sandbox, name: String, input: Unknown, options: Unknown) -> Result<Promise> {
    let (input, ()) =
        (arg::<Option<Value>>("input", input)?.unwrap_or_else(|| json!({})), Options::signal_only(options)?);
    call!(env, sandbox = sandbox.0, {
        Ok(Json(tools::call(&sandbox, &name, &input).await.unwrap_or_else(|error| tools::report(&error))))
    })
}
