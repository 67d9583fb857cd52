//! Tools for a model: what each is called and takes, and what it does in a sandbox.

mod files;
mod run;
mod schema;

pub use schema::{Param, Tool};
use serde_json::Value;

use crate::{Kind, Result, api::Sandbox, model::Fields};

/// The most of any one text that a result holds.
const MAX_TEXT_BYTES: usize = 30_000;

pub const TOOLS: &[Tool] = &[run::COMMAND, run::CODE, files::READ, files::WRITE, files::EDIT, files::LIST, files::GREP];

pub async fn call(sandbox: &Sandbox, name: &str, input: &Value) -> Result<Value> {
    let tool = TOOLS
        .iter()
        .find(|tool| tool.name == name)
        .ok_or_else(|| Kind::Value.error(format!("There is no tool {name:?}")))?;
    (tool.run)(sandbox, tool.read(input)?).await
}

/// A failure as a result, which a model can read and act on.
pub fn report(error: &crate::Error) -> Value {
    let mut report = error.to_json();
    if let Some(output) = &error.output {
        run::add_output(&mut report, &output.stdout, &output.stderr);
    }
    report
}

type Run = for<'a> fn(&'a Sandbox, Fields<'a>) -> futures_util::future::BoxFuture<'a, Result<Value>>;
