//! `cp`, which follows the rules of `cp -r`.

use std::{
    fs,
    path::{Path, PathBuf, is_separator},
    sync::Arc,
};

use abx_client::{
    Error, Kind, Result,
    api::{Command, Finished, FolderOptions, RunOptions, Sandbox},
    model::FileType,
    transport::OnProgress,
};
use futures_util::{FutureExt, TryStreamExt, future};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use crate::{
    context::Context,
    output::{note, printable},
    stdio,
};

/// What envd gives a new file.
const USUAL_MODE: u32 = 0o644;

/// `ID:PATH`. A local name that holds a colon is written `./a:b`.
fn remote(argument: &str) -> Option<(&str, &str)> {
    let is_drive = |id: &str| cfg!(windows) && id.len() == 1;
    let is_id = |id: &str| !id.is_empty() && !id.contains(is_separator) && !is_drive(id);
    let (id, path) = argument.split_once(':').filter(|(id, _)| is_id(id))?;
    Some((id, if path.is_empty() { "~" } else { path }))
}

/// The name that `source` takes inside a folder. One that ends in `.` has none, so its contents go there.
fn own_name(source: &str) -> Option<&str> {
    source.rsplit(is_separator).find(|name| !name.is_empty()).filter(|name| !matches!(*name, "." | ".." | "~"))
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
        (Some((id, path)), None) if is_stdout(destination) => return print(&context.connect(id).await?, path).await,
        (Some((id, path)), None) => download(&context.connect(id).await?, path, destination, exclude).await?,
        _ => return Err(Kind::Value.error("Write exactly one of the two as ID:PATH, for a path in a sandbox.")),
    };
    context
        .printer
        .result(&json!({ "source": source, "destination": placed }), || {
            printable(&format!("Copied {source} to {placed}."))
        })
        .await
}

#[cfg(unix)]
fn is_stdout(path: &str) -> bool {
    use std::os::{fd::AsFd, unix::fs::MetadataExt};
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    let stdout = std::io::stdout().as_fd().try_clone_to_owned().and_then(|fd| fs::File::from(fd).metadata());
    stdout.is_ok_and(|stdout| fs::metadata(path).is_ok_and(|other| identity(other) == identity(stdout)))
}

#[cfg(windows)]
fn is_stdout(path: &str) -> bool {
    path == "/dev/stdout"
}

/// The file is then the whole output.
async fn print(sandbox: &Sandbox, path: &str) -> Result<()> {
    let (mut chunks, mut stdout) = (sandbox.files.read_stream(path).await?.into_stream(), tokio::io::stdout());
    while let Some(chunk) = chunks.try_next().await?
        && stdio::write(&mut stdout, &chunk).await?
    {}
    Ok(())
}

/// What `argv` prints, given the file. envd has no call that sets a mode, and a small image may lack the program.
async fn about_mode(sandbox: &Sandbox, argv: &[&str], path: &str) -> Result<Option<String>> {
    let absolute = sandbox.files.get_info(path).await?.path;
    let argv = argv.iter().copied().chain(["--", &absolute]).map(Into::into).collect();
    let problem = match sandbox.commands.run(Command::Argv(argv), RunOptions::default()).await {
        Ok(Finished { exit, output, .. }) if exit.code() == 0 => {
            return Ok(Some(String::from_utf8_lossy(&output.stdout).into()));
        }
        Ok(Finished { output, .. }) => String::from_utf8_lossy(output.stderr.trim_ascii()).into(),
        Err(error) => error.to_string(),
    };
    note(&format!("Could not keep the mode of {path}: {problem}"));
    Ok(None)
}

/// Gives the path that it wrote.
pub async fn upload(sandbox: &Sandbox, source: &str, destination: &str, exclude: Vec<String>) -> Result<String> {
    let local = PathBuf::from(source);
    let metadata = fs::metadata(&local).map_err(|error| Error::local_file(&local, &error))?;
    let into_folder = destination.ends_with('/')
        || match sandbox.files.get_info(destination).await {
            Err(error) if matches!(error.kind, Kind::FileNotFound) => false,
            info => info?.r#type == FileType::Directory,
        };
    let (target, on_progress) = (place(source, destination, into_folder), progress_bar());
    if metadata.is_dir() {
        sandbox.files.upload_dir(local, &target, FolderOptions { exclude, on_progress }).await?;
        return Ok(target);
    }
    #[cfg(unix)]
    let mode = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777;
    #[cfg(windows)]
    let mode = USUAL_MODE;
    let needs_mode = metadata.is_file() && mode != USUAL_MODE && !sandbox.files.exists(&target).await?;
    sandbox.files.upload(local, &target, on_progress).await?;
    if needs_mode {
        about_mode(sandbox, &["chmod", &format!("{mode:o}")], &target).await?;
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
        FileType::File if local.exists() => sandbox.files.download(source, local, on_progress).await?,
        FileType::File => {
            let said = about_mode(sandbox, &["stat", "-L", "-c", "%a"], source).await?;
            let mode = said.and_then(|octal| u32::from_str_radix(octal.trim(), 8).ok()).unwrap_or(USUAL_MODE);
            sandbox.files.download_with_mode(source, local, mode & 0o777, on_progress).await?
        }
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
