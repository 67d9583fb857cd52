//! Whole folders, which move as one archive: envd has no call that keeps modes and links.

use std::{path::PathBuf, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::oneshot;

use super::{
    Files,
    archive::{self, Exclusions},
    checked, disk,
};
use crate::{
    Error, Kind, Result, Seconds,
    api::{Command, Commands, Finished, Process, Reading, RunOptions},
    blocking,
    model::FileType,
    protocol::events::{Channel, ProcessEvent},
    text::excerpt,
    transport::{Body, OnProgress},
    unique_name,
};

/// By `cd`, since `tar -C` reads backslashes. A folder that an earlier copy left read-only makes the first try fail.
const UNPACK: &str = r#"cd "$1" || exit 2; export LC_ALL=C
tar -xpof "$2" 2>/dev/null || {
    tar -tf "$2" | while IFS= read -r name; do
        [ -d "./$name" ] && [ ! -L "./$name" ] && [ ! -w "./$name" ] && chmod u+w "./$name"
    done
    tar -xpof "$2"
}
status=$?; rm -f "$2"; exit $status"#;
const PACK: &str = r#"cd "$1" || exit 2; shift; LC_ALL=C exec tar -cf - "$@" ."#;

#[derive(Default)]
pub struct FolderOptions {
    pub exclude: Vec<String>,
    pub on_progress: Option<OnProgress>,
}

impl Files {
    fn commands(&self) -> Result<&Commands> {
        self.commands.as_ref().ok_or_else(|| Error::unsupported("folders", "these files belong to no Sandbox"))
    }

    /// The absolute path, as envd resolves it: a command would take a relative one from another folder.
    async fn resolve_folder(&self, path: &str) -> Result<String> {
        let info = self.get_info(path).await?;
        if info.r#type != FileType::Directory {
            return Err(Kind::FileOperation.error(format!("Not a directory in the sandbox: {path}")));
        }
        Ok(if info.path.starts_with('/') { info.path } else { path.into() })
    }

    pub async fn upload_dir(&self, local: PathBuf, remote: &str, options: FolderOptions) -> Result<()> {
        let (commands, exclusions) = (self.commands()?, Exclusions::new(&options.exclude)?);
        let local = blocking(move || {
            local.read_dir().map(|_| local.clone()).map_err(|error| Error::local_file(&local, &error))
        })
        .await?;
        self.make_dir(checked(remote)?).await?;
        let folder = self.resolve_folder(remote).await?;

        // Beside its contents, where there must be room for them: `/tmp` may be memory.
        let name = format!(".{}.tar", unique_name());
        let path = format!("{folder}/{name}");
        let mut spool = Spool { files: self.clone(), path: Some(path.clone()) };
        let archive = disk::produced_by(None, move |outlet| archive::pack(&local, exclusions, outlet));
        self.write(&path, archive, options.on_progress).await?;
        let tar = commands.run(Command::script(UNPACK, [&*folder, &name]), patient()).await?;
        spool.path = None;
        succeeded(&tar, remote)
    }

    /// Nothing is written under `local` until all of the archive has come.
    pub async fn download_dir(&self, remote: &str, local: PathBuf, options: FolderOptions) -> Result<()> {
        let (commands, exclusions) = (self.commands()?, Exclusions::new(&options.exclude)?);
        let folder = self.resolve_folder(remote).await?;
        let unsent: Vec<_> = plain_patterns(&options.exclude).map(|pattern| format!("--exclude={pattern}")).collect();
        let pack = Command::script(PACK, [&folder].into_iter().chain(&unsent).map(String::as_str));
        let tar = commands.launch(pack, RunOptions { binary: true, ..patient() }, Reading::Chunks)?;

        let body = Body::Stream { chunks: stdout(tar.process.clone()), length: None }.observed(options.on_progress);
        // On the destination's disk, for the same reason as above.
        let spool = |local: &std::path::Path| {
            tempfile::tempfile_in(local.ancestors().find(|path| path.is_dir()).unwrap_or(local))
        };
        let file = disk::write_to(local.clone(), body, spool).await?;
        succeeded(&tar.process.wait().await?.whole()?, remote)?;
        // Dropping this future closes the channel, which stops the unpacking; the clean-up waits for that.
        let (report, outcome) = oneshot::channel();
        crate::clean_up(async move {
            let unpack = move || {
                let unpacked = archive::unpack(file, &local, &exclusions, || !report.is_closed());
                drop(report.send(unpacked.map_err(|error| Error::local_file(&local, &error))));
            };
            drop(tokio::task::spawn_blocking(unpack).await);
        });
        outcome.await.map_err(Error::internal)?
    }
}

/// `tar` prints nothing while it works.
fn patient() -> RunOptions {
    RunOptions { timeout: Some(Seconds::FOREVER), ..RunOptions::default() }
}

/// The patterns that `tar` reads as we do, so that what they match need not be sent at all.
fn plain_patterns(patterns: &[String]) -> impl Iterator<Item = String> {
    let has_exceptions = patterns.iter().any(|pattern| pattern.starts_with('!'));
    patterns.iter().filter(move |_| !has_exceptions).filter_map(|pattern| {
        let name = pattern.strip_suffix('/').unwrap_or(pattern);
        // Its `*` also matches slashes, which is harmless only at the start.
        let fixed = name.strip_prefix('*').unwrap_or(name);
        let is_plain =
            fixed.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) && fixed.contains(char::is_alphanumeric);
        is_plain.then(|| if name == pattern { name.into() } else { format!("{name}/*") })
    })
}

fn stdout(process: Arc<Process>) -> crate::transport::ByteStream {
    let bytes = |event| if let ProcessEvent::Output(Channel::Stdout, bytes) = event { Some(Ok(bytes)) } else { None };
    process.events().map_ok(move |batch| stream::iter(batch.into_iter().filter_map(bytes))).try_flatten().boxed()
}

fn succeeded(tar: &Finished, remote: &str) -> Result<()> {
    let said = excerpt(tar.output.stderr.trim_ascii(), 500);
    match tar.exit.code() {
        0 => Ok(()),
        // A file was being written, and is copied as it was at some moment.
        1 if tar.output.stderr.trim_ascii().split(|&byte| byte == b'\n').all(|line| line.ends_with(b"we read it")) => {
            Ok(())
        }
        127 => Err(Error::unsupported("folders", "the sandbox has no tar program")),
        _ if said.contains("Permission denied") => {
            Err(Kind::PermissionDenied.error(format!("Permission denied in the sandbox: {remote} ({said})")))
        }
        code => {
            Err(Kind::FileOperation
                .error(format!("Copying the folder {remote} failed (tar exited with {code}): {said}")))
        }
    }
}

/// An archive in the sandbox, removed if the upload stops short.
struct Spool {
    files: Files,
    path: Option<String>,
}

impl Drop for Spool {
    fn drop(&mut self) {
        if let Some(path) = self.path.take() {
            let files = self.files.clone();
            crate::clean_up(async move { drop(files.remove(&path).await) });
        }
    }
}
