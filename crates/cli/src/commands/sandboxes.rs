//! `create`, `list` and `kill`.

use abx_client::{
    Result, Seconds,
    model::{Field, Lifetime, SandboxInfo},
    protocol::ListFilter,
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{
    args::Create,
    context::{Context, Extras},
    output::{note, printable, table},
    stdio::confirm,
};

fn without_token(info: &SandboxInfo) -> Value {
    let mut json = json!(info);
    json.as_object_mut().map(|fields| fields.shift_remove("envd_access_token"));
    json
}

pub async fn create(context: &Context, args: Create) -> Result<()> {
    let extras = Extras {
        lifetime: Lifetime::new(args.timeout)?,
        metadata: args.metadata.into_iter().collect(),
        request_timeout: args
            .request_timeout
            .map(|seconds| Seconds::positive("request_timeout", seconds))
            .transpose()?,
    };
    let (made, info) = context.create(&args.sandbox, extras).await?;
    // In this order, so that a sandbox whose id could not be written is removed.
    context.printer.result(&without_token(&info), || printable(&info.sandbox_id)).await?;
    made.leave_running();
    Ok(())
}

pub async fn list(context: &Context, status: Option<String>, limit: usize) -> Result<()> {
    let filter = ListFilter {
        status: status.and_then(|word| Field::read(&word.into())),
        limit: Some(limit),
        ..ListFilter::default()
    };
    let infos = context.open()?.list(&filter).await?;
    let is_full = infos.len() >= limit;
    let json: Vec<_> = infos.iter().map(without_token).collect();
    let row = |info: SandboxInfo| [info.sandbox_id, info.template, info.status.as_str().into(), info.region];
    context.printer.result(&json, || table(["ID", "Template", "Status", "Region"], infos.into_iter().map(row))).await?;
    if is_full {
        note(&format!("Showing the first {limit}; there may be more. Raise --limit to see them."));
    }
    Ok(())
}

/// With no `id`, all of them.
pub async fn kill(context: &Context, id: Option<String>, yes: bool) -> Result<()> {
    let Some(id) = id else { return kill_all(context, yes).await };
    context.open()?;
    if !yes {
        confirm(&format!("Kill sandbox {id}?")).await?;
    }
    let killed = context.kill(&id).await?.then_some(id);
    report_killed(context, killed.as_slice()).await
}

/// One that fails does not spare the rest.
async fn kill_all(context: &Context, yes: bool) -> Result<()> {
    let provider = context.open()?;
    let ids: Vec<_> = provider.list(&ListFilter::default()).await?.into_iter().map(|info| info.sandbox_id).collect();
    if !yes && !ids.is_empty() {
        confirm(&format!("Kill {}?", subject(&ids))).await?;
    }
    let lifecycle = provider.lifecycle();
    let outcomes: Vec<_> = stream::iter(&ids).map(|id| lifecycle.kill(id)).buffered(8).collect().await;
    let (mut killed, mut failed, mut first_error) = (Vec::new(), Vec::new(), None);
    for (id, outcome) in ids.into_iter().zip(outcomes) {
        if outcome.is_ok() { &mut killed } else { &mut failed }.push(id);
        first_error = first_error.or(outcome.err());
    }
    let Some(error) = first_error else { return report_killed(context, &killed).await };
    let killed = if killed.is_empty() { "none".into() } else { killed.join(", ") };
    let message = format!("Killed {killed}, but not {}: {error}", failed.join(", "));
    Err(error.kind.clone().error(message).caused_by(error))
}

fn subject(ids: &[String]) -> String {
    match ids {
        [id] => format!("sandbox {id}"),
        _ => format!("{} sandboxes", ids.len()),
    }
}

async fn report_killed(context: &Context, ids: &[String]) -> Result<()> {
    let text =
        || if ids.is_empty() { "Nothing to kill.".into() } else { printable(&format!("Killed {}.", subject(ids))) };
    context.printer.result(&json!({ "killed": ids }), text).await
}
