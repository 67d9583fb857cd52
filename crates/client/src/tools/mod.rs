//! Tools for a model: what each is called and takes, and what it does in a sandbox.

mod files;
mod grep;
mod run;
mod schema;

pub use schema::{Param, Tool};
use serde_json::Value;

use crate::{Kind, Result, api::Sandbox, model::Fields};

/// The most of any one text that a result holds.
const MAX_TEXT_BYTES: usize = 30_000;

pub const TOOLS: &[Tool] = &[run::COMMAND, run::CODE, files::READ, files::WRITE, files::EDIT, files::LIST, grep::GREP];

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
    report["error"] = format!("[{}] {}", error.code(), plain_message(error)).into();
    if let Some(output) = &error.output {
        run::add_output(&mut report, &output.stdout, &output.stderr);
    }
    report
}

/// A failed file operation quotes the server's JSON, of which a reader needs only the message.
pub fn plain_message(error: &crate::Error) -> String {
    let unquoted = |(at, _): (usize, &str)| {
        let (summary, body) = error.message.split_at(at + 2);
        Some([summary, serde_json::from_str::<Value>(body).ok()?["message"].as_str()?].concat())
    };
    let plain =
        matches!(error.kind, Kind::FileOperation).then(|| error.message.match_indices(": {").find_map(unquoted));
    plain.flatten().unwrap_or_else(|| error.message.clone())
}

/// How many bytes of `text` fit in `room`, where JSON spends six on an unusual control character.
fn fitting(text: impl Iterator<Item = char>, room: usize) -> usize {
    let mut spent = 0;
    let fits = |c: &char| {
        spent += if c.is_ascii_control() && !c.is_ascii_whitespace() { 6 } else { c.len_utf8() };
        spent <= room
    };
    text.take_while(fits).map(char::len_utf8).sum()
}

type Run = for<'a> fn(&'a Sandbox, Fields<'a>) -> futures_util::future::BoxFuture<'a, Result<Value>>;
