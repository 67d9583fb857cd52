//! `cp`, which follows the rules of `cp -r`.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use abx_client::{
    Error, Kind, Result,
    api::{FolderOptions, Sandbox},
    model::FileType,
    transport::OnProgress,
};
use futures_util::{FutureExt, future};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::{context::Context, output::printable};

/// `ID:PATH`. A local name that holds a colon is written `./a:b`.
fn remote(argument: &str) -> Option<(&str, &str)> {
    let (id, path) = argument.split_once(':').filter(|(id, _)| !id.is_empty() && !id.contains('/'))?;
    Some((id, if path.is_empty() { "~" } else { path }))
}

/// The name that `source` takes inside a folder. One that ends in `.` has none, so its contents go there.
fn own_name(source: &str) -> Option<&str> {
    source.rsplit('/').find(|name| !name.is_empty()).filter(|name| !matches!(*name, "." | ".." | "~"))
}

fn place(source: &str, destination: &str, is_folder: bool) -> String {
    match own_name(source).filter(|_| is_folder || destination.ends_with('/')) {
        Some(name) => format!("{}/{name}", destination.trim_end_matches('/')),
        None => destination.into(),
    }
}

pub async fn cp(context: &Context, source: &str, destination: &str, exclude: Vec<String>) -> Result<()> {
    let placed = match (remote(source), remote(destination)) {
        (None, Some((id, path))) => {
            format!("{id}:{}", upload(&context.connect(id).await?, source, path, exclude).await?)
        }
        (Some((id, path)), None) => download(&context.connect(id).await?, path, destination, exclude).await?,
        _ => return Err(Kind::Value.error("Write exactly one of the two as ID:PATH, for a path in a sandbox.")),
    };
    context.printer.result(&json!({ "source": source, "destination": placed }), || {
        printable(&format!("Copied {source} to {placed}."))
    });
    Ok(())
}

/// Gives the path that it wrote.
pub async fn upload(sandbox: &Sandbox, source: &str, destination: &str, exclude: Vec<String>) -> Result<String> {
    let local = PathBuf::from(source);
    let is_folder = fs::metadata(&local).map_err(|error| Error::local_file(&local, &error))?.is_dir();
    let into_folder = destination.ends_with('/')
        || match sandbox.files.get_info(destination).await {
            Err(error) if matches!(error.kind, Kind::FileNotFound) => false,
            info => info?.r#type == FileType::Directory,
        };
    let (target, on_progress) = (place(source, destination, into_folder), progress_bar());
    match is_folder {
        true => sandbox.files.upload_dir(local, &target, FolderOptions { exclude, on_progress }).await?,
        false => sandbox.files.upload(local, &target, on_progress).await?,
    }
    Ok(target)
}

/// The local name comes from the argument, never from the sandbox.
async fn download(sandbox: &Sandbox, source: &str, destination: &str, exclude: Vec<String>) -> Result<String> {
    let (target, on_progress) = (place(source, destination, Path::new(destination).is_dir()), progress_bar());
    let local = std::path::absolute(&target).map_err(|error| Error::local_file(target.as_ref(), &error))?;
    match sandbox.files.get_info(source).await?.r#type {
        FileType::Directory => {
            sandbox.files.download_dir(source, local, FolderOptions { exclude, on_progress }).await?
        }
        FileType::File => sandbox.files.download(source, local, on_progress).await?,
    }
    Ok(target)
}

/// It shows only on a terminal, and clears itself.
fn progress_bar() -> Option<OnProgress> {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    Some(Arc::new(move |moved, total| {
        let template = if total.is_some() {
            "{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}"
        } else {
            "{spinner} {bytes} {bytes_per_sec}"
        };
        bar.set_style(ProgressStyle::with_template(template).expect("both are valid"));
        bar.update(|state| total.into_iter().for_each(|total| state.set_len(total)));
        bar.set_position(moved);
        future::ok(()).boxed()
    }))
}
