//! An archive in the sandbox, removed if the upload stops short.
//!
//! Its request is never broken off: the server could then make the file just after its removal. The body ends early
//! instead, and the removal waits for the reply.

use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, Shared, ready},
};
use tokio::sync::{mpsc, oneshot};

use super::{patient, succeeded};
use crate::{
    Result,
    api::{Command, Commands, Files},
    clean_up,
    transport::Body,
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

pub struct Spool<'a> {
    files: &'a Files,
    folder: &'a str,
    name: String,
    writing: Shared<BoxFuture<'static, Result<()>>>,
    /// Dropping it ends the body.
    _wanted: oneshot::Sender<()>,
    is_used_up: bool,
}

impl<'a> Spool<'a> {
    /// It goes beside its contents, where there must be room for them: `/tmp` may be memory.
    pub async fn send(files: &'a Files, folder: &'a str, archive: Body) -> Result<Self> {
        let ((_wanted, unwanted), (fail, mut failure)) = (oneshot::channel(), mpsc::unbounded_channel());
        let until_failure =
            move |(): &mut (), chunk: Result<_>| ready(chunk.map_err(|error| fail.send(error)).ok().map(Ok));
        let chunks = archive.into_stream().take_until(unwanted).scan((), until_failure).boxed();

        let name = format!(".{}.tar", unique_name());
        let (writer, path) = (files.clone(), format!("{folder}/{name}"));
        let writing = async move { writer.write(&path, Body::Stream { chunks, length: None }, None).await };
        let spool = Self { files, folder, name, writing: writing.boxed().shared(), _wanted, is_used_up: false };
        let written = spool.writing.clone().await;
        failure.try_recv().map_or(written, Err).map(|()| spool)
    }

    pub async fn unpack(mut self, commands: &Commands, remote: &str) -> Result<()> {
        let tar = commands.run(Command::script(UNPACK, [self.folder, &self.name]), patient()).await?;
        self.is_used_up = true;
        succeeded(&tar, remote)
    }
}

impl Drop for Spool<'_> {
    fn drop(&mut self) {
        if !self.is_used_up {
            let (files, writing, path) =
                (self.files.clone(), self.writing.clone(), format!("{}/{}", self.folder, self.name));
            clean_up(async move {
                drop(writing.await);
                drop(files.remove(&path).await);
            });
        }
    }
}
