//! `doctor`: what works on this machine, where each setting comes from, and the remedy for each problem.

use abx_client::{
    Kind, Result,
    api::{Command, RunOptions},
    providers::ProviderId,
};
use console::style;
use serde_json::{Value, json};

use crate::{
    args::NewSandbox,
    context::{Context, Extras},
    output::{printable, table, with_flags},
};

const SECRETS: [&str; 3] = ["api_key", "access_key_id", "access_key_secret"];

/// Sends nothing to a cloud. It fails only if the provider that would be used is not usable.
pub async fn doctor(context: &Context) -> Result<u8> {
    let mut launchers = Vec::new();
    for launcher in context.host.var("ABX_LAUNCHER").map_or(vec!["builtin", "bubblewrap"], |only| vec![only]) {
        launchers.push(check(launcher, try_launcher(context, launcher).await));
    }
    let with = |id: ProviderId| Context { provider: Some(id.as_str().into()), ..context.clone() };
    let (mut clouds, mut settings) = (Vec::new(), Vec::new());
    for id in [ProviderId::Alicloud, ProviderId::E2b] {
        clouds.push(check(id.as_str(), with(id).open().map(drop)));
        for (name, value, source) in with(id).connection().settings().unwrap_or_default() {
            let value = if SECRETS.contains(&name) && !value.is_null() { "(hidden)".into() } else { value };
            settings.push(json!({ "provider": id, "name": name, "value": value, "source": source }));
        }
    }

    let (provider, source) = match (&context.provider, context.host.var("ABX_PROVIDER")) {
        (Some(provider), _) => (provider.as_str(), "--provider"),
        (None, Some(provider)) => (provider, "ABX_PROVIDER"),
        (None, None) => (ProviderId::Alicloud.as_str(), "default"),
    };
    let works = |check: &Value| check["ok"] == true;
    let confines = launchers.iter().any(works);
    let ok = match provider {
        "local" => confines,
        // With nothing chosen, `run` and `shell` are local.
        _ => clouds.iter().any(|cloud| cloud["name"] == provider && works(cloud)) || (source == "default" && confines),
    };
    let report = json!({
        "ok": ok, "provider": { "name": provider, "source": source }, "launchers": launchers, "clouds": clouds, "settings": settings,
    });
    context.printer.result(&report, || render(&report)).await?;
    Ok(u8::from(!ok))
}

async fn try_launcher(context: &Context, launcher: &str) -> Result<()> {
    let mut local = Context { provider: Some("local".into()), overrides: Default::default(), ..context.clone() };
    local.host.env.insert("ABX_LAUNCHER".into(), launcher.into());
    let (sandbox, _) = local.create(&NewSandbox::default(), Extras::default()).await?;
    match sandbox.commands.run(Command::Line("exit 0".into()), RunOptions::default()).await?.exit.code() {
        0 => Ok(()),
        code => Err(Kind::Execution.error(format!("The sandbox started, but sh exited with {code} in it."))),
    }
}

fn check(name: &str, outcome: Result<()>) -> Value {
    match outcome {
        Ok(()) => json!({ "name": name, "ok": true }),
        Err(error) => {
            let problem = error.message.strip_suffix(error.advice()).unwrap_or(&error.message).trim_end();
            json!({ "name": name, "ok": false, "problem": with_flags(problem), "remedy": with_flags(error.advice()) })
        }
    }
}

fn render(report: &Value) -> String {
    let text = |value: &Value| printable(&value.as_str().map_or_else(|| value.to_string(), Into::into));
    let items = |key: &str| report[key].as_array().into_iter().flatten();
    let mut lines =
        vec![format!("Provider: {} ({})", text(&report["provider"]["name"]), text(&report["provider"]["source"]))];
    for (title, key, good) in
        [("Local confinement", "launchers", "works"), ("Clouds", "clouds", "configured; not contacted")]
    {
        lines.push(format!("\n{}", style(title).bold()));
        for check in items(key) {
            let (mark, detail) = if check["ok"] == true {
                (style("ok").green(), good.into())
            } else {
                (style("no").red(), text(&check["problem"]))
            };
            lines.push(format!("  {mark} {}: {detail}", text(&check["name"])));
            lines.extend(
                check["remedy"]
                    .as_str()
                    .filter(|remedy| !remedy.is_empty())
                    .map(|remedy| format!("     {}", printable(remedy))),
            );
        }
    }
    let set = items("settings").filter(|setting| !setting["value"].is_null());
    let rows = set.map(|setting| ["provider", "name", "value", "source"].map(|key| text(&setting[key])));
    lines.push(format!("\n{}", table(["Provider", "Setting", "Value", "From"], rows)));
    lines.join("\n")
}
