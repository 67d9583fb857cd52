use std::{path::PathBuf, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{FolderOptions, patient, succeeded};
use crate::{
    Error, Result,
    api::{
        Command, Files, Process, Reading, RunOptions,
        files::{
            archive::{self, Exclusions},
            disk,
        },
    },
    protocol::events::{Channel, ProcessEvent},
    transport::Body,
};

/// GNU's `tar` then writes 64 KiB at a time, and not 10. Others ignore the variable.
const PACK: &str = r#"cd "$1" || exit 2; shift; LC_ALL=C TAR_OPTIONS=-b128 exec tar -cf - "$@" ."#;

impl Files {
    /// Nothing is written under `local` until all of the archive has come.
    pub async fn download_dir(&self, remote: &str, local: PathBuf, options: FolderOptions) -> Result<()> {
        let (commands, exclusions) = (self.commands()?, Exclusions::new(&options.exclude)?);
        let folder = self.resolve_folder(remote).await?;
        let certain = if exclusions.has_exceptions() { &[] } else { &options.exclude[..] };
        let unsent: Vec<_> = plain_patterns(certain).map(|pattern| format!("--exclude={pattern}")).collect();
        let pack = Command::script(PACK, [&folder].into_iter().chain(&unsent).map(String::as_str));
        let tar = commands.launch(pack, RunOptions { binary: true, ..patient() }, Reading::Chunks)?;

        let body = Body::Stream { chunks: stdout(tar.process.clone()), length: None }.observed(options.on_progress);
        // On the destination's disk, where there must be room: `/tmp` may be memory.
        let spool = |local: &std::path::Path| {
            tempfile::tempfile_in(local.ancestors().find(|path| path.is_dir()).unwrap_or(local))
        };
        let file = disk::write_to(local.clone(), body, spool).await?;
        succeeded(&tar.process.wait().await?.whole()?, remote)?;
        disk::to_its_end(move |wanted| {
            archive::unpack(file, &local, &exclusions, wanted).map_err(|error| Error::local_file(&local, &error))
        })
        .await
    }
}

/// The patterns that `tar` reads as we do, so that what they match need not be sent at all.
fn plain_patterns(patterns: &[String]) -> impl Iterator<Item = String> {
    patterns.iter().filter_map(|pattern| {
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
