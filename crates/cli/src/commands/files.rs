//! `sandbox files`.

use abx_client::{Kind, Result, model::FileInfo};
use globset::GlobBuilder;
use serde_json::json;

use crate::{
    args::{FilesCommand, Place},
    context::Context,
    output::{printable, table},
    stdio::confirm,
};

/// How deep `--recursive` goes.
const MAX_DEPTH: u32 = 32;

pub async fn files(context: &Context, command: FilesCommand) -> Result<()> {
    let done = async |json, text: String| context.printer.result(&json, || printable(&text)).await;
    match command {
        FilesCommand::List { id, path, recursive } => {
            let entries = context.connect(&id).await?.files.list(&path, if recursive { MAX_DEPTH } else { 1 }).await?;
            show(context, entries, recursive).await
        }
        FilesCommand::Search { place: Place { id, path }, pattern, max_depth } => {
            let anywhere = if pattern.starts_with('/') { "" } else { "**/" };
            let pattern = [anywhere, pattern.trim_start_matches("./")].concat();
            let glob = GlobBuilder::new(&pattern)
                .literal_separator(true)
                .build()
                .map_err(|error| Kind::Value.error(error.to_string()))?
                .compile_matcher();
            let mut entries = context.connect(&id).await?.files.list(&path, max_depth).await?;
            entries.retain(|entry| glob.is_match(&entry.path));
            show(context, entries, true).await
        }
        FilesCommand::Stat(Place { id, path }) => {
            let info = context.connect(&id).await?.files.get_info(&path).await?;
            let fields = [
                ("Name", &*info.name),
                ("Path", &info.path),
                ("Type", info.r#type.as_str()),
                ("Size", &info.size.to_string()),
            ];
            context
                .printer
                .result(&json!(info), || {
                    fields.map(|(label, value)| format!("{label}: {}", printable(value))).join("\n")
                })
                .await
        }
        FilesCommand::Mkdir(Place { id, path }) => {
            context.connect(&id).await?.files.make_dir(&path).await?;
            done(json!({ "path": path }), format!("Made {path}.")).await
        }
        FilesCommand::Rm { place: Place { id, path }, yes } => {
            let sandbox = context.connect(&id).await?;
            if !yes {
                confirm(&format!("Remove {path}?")).await?;
            }
            let removed = sandbox.files.exists(&path).await?;
            sandbox.files.remove(&path).await?;
            let text =
                if removed { format!("Removed {path}.") } else { format!("Nothing to remove: {path} was not found.") };
            done(json!({ "path": path, "removed": removed }), text).await
        }
        FilesCommand::Mv { id, source, destination } => {
            context.connect(&id).await?.files.rename(&source, &destination).await?;
            done(json!({ "source": source, "destination": destination }), format!("Moved {source} to {destination}."))
                .await
        }
    }
}

/// Entries from several folders are told apart by their paths.
async fn show(context: &Context, entries: Vec<FileInfo>, by_path: bool) -> Result<()> {
    let row = |entry: &FileInfo| {
        [if by_path { &entry.path } else { &entry.name }.clone(), entry.r#type.as_str().into(), entry.size.to_string()]
    };
    context.printer.result(&entries, || table(["Name", "Type", "Size"], entries.iter().map(row))).await
}
