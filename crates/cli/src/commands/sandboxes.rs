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
    output::{printable, table},
    stdio::confirm,
};

/// A template may have to be fetched first.
const CREATE_TIMEOUT: f64 = 120.0;

fn without_token(info: &SandboxInfo) -> Value {
    let mut json = json!(info);
    json.as_object_mut().map(|fields| fields.shift_remove("envd_access_token"));
    json
}

pub async fn create(context: &Context, args: Create) -> Result<()> {
    let request_timeout = match args.request_timeout {
        Some(seconds) => seconds,
        None => context.open()?.http_timeout().get().max(CREATE_TIMEOUT),
    };
    let extras = Extras {
        lifetime: Lifetime::new(args.timeout)?,
        metadata: args.metadata.into_iter().collect(),
        request_timeout: Some(Seconds::positive("request_timeout", request_timeout)?),
    };
    let (made, info) = context.create(&args.sandbox, extras).await?;
    made.leave_running();
    context.printer.result(&without_token(&info), || printable(&info.sandbox_id));
    Ok(())
}

pub async fn list(context: &Context, status: Option<String>, limit: usize) -> Result<()> {
    let filter = ListFilter {
        status: status.and_then(|word| Field::read(&word.into())),
        limit: Some(limit),
        ..ListFilter::default()
    };
    let infos = context.open()?.list(&filter).await?;
    let json = infos.iter().map(without_token).collect();
    let row = |info: SandboxInfo| [info.sandbox_id, info.template, info.status.as_str().into(), info.region];
    context.printer.result(&json, || table(["ID", "Template", "Status", "Region"], infos.into_iter().map(row)));
    Ok(())
}

/// With no `id`, all of them. One that fails does not spare the rest.
pub async fn kill(context: &Context, id: Option<String>, yes: bool) -> Result<()> {
    let provider = context.open()?;
    let ids = match id {
        Some(id) => vec![id],
        None => provider.list(&ListFilter::default()).await?.into_iter().map(|info| info.sandbox_id).collect(),
    };
    let subject = if let [id] = &ids[..] { format!("sandbox {id}") } else { format!("{} sandboxes", ids.len()) };
    if !yes && !ids.is_empty() {
        confirm(&format!("Kill {subject}?")).await?;
    }
    let lifecycle = provider.lifecycle();
    let outcomes: Vec<_> = stream::iter(&ids).map(|id| lifecycle.kill(id)).buffer_unordered(8).collect().await;
    outcomes.into_iter().collect::<Result<()>>()?;
    context.printer.result(&json!({ "killed": ids }), || printable(&format!("Killed {subject}.")));
    Ok(())
}
