//! `serve`.

use abx_client::{Error, Kind, Result, clean_up, providers::NetworkPolicy};
use abx_confine::Store;
use abx_serve::{Server, Settings};
use serde_json::json;
use tokio::sync::oneshot;

use crate::{args::Grants, context::Context, output};

pub async fn serve(context: &Context, port: u16, api_key: Option<String>, grants: Grants) -> Result<()> {
    if context.provider.as_ref().is_some_and(|provider| provider != "local") {
        return Err(Kind::Value.error("serve offers local sandboxes, and takes no other provider."));
    }
    grants.check_mounts()?;
    let settings = Settings {
        store: Store::open(&context.host.env, context.host.executable.clone())?,
        port,
        api_key,
        network: grants.network().unwrap_or(NetworkPolicy::None),
        mounts: grants.mount,
        memory_mib: grants.memory,
        cpus: grants.cpu,
    };
    let server = Server::bind(settings)
        .await
        .map_err(|error| Kind::Other.error(format!("Cannot serve on port {port}: {error}")))?;
    let (url, api_key) = (server.url(), server.api_key());
    let quote = |text: &str| shlex::try_quote(text).map(String::from).map_err(Error::internal);
    let (quoted_url, quoted_key) = (quote(url)?, quote(api_key)?);
    context
        .printer
        .result(&json!({ "url": url, "api_key": api_key }), || {
            output::note("Serving E2B's API over local sandboxes, until Ctrl-C. Point any E2B program at it with:");
            format!(
                "export E2B_API_URL={quoted_url}\nexport E2B_SANDBOX_URL={quoted_url}\nexport E2B_API_KEY={quoted_key}"
            )
        })
        .await?;

    // A signal drops this future, and with it `_running`. The server then stops in order, as its clean-up.
    let ((_running, stopped), (report, outcome)) = (oneshot::channel::<()>(), oneshot::channel());
    clean_up(async move {
        if let Err(Err(error)) = report.send(server.run(async { drop(stopped.await) }).await) {
            output::note(&format!("The server did not stop cleanly: {error}"));
        }
    });
    outcome.await.map_err(Error::internal)?.map_err(|error| Kind::Other.error(format!("The server failed: {error}")))
}
