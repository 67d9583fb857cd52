//! Bodies that come from and go to this machine's disk, on threads that may block.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use tokio::sync::{mpsc, oneshot};

use super::Files;
use crate::{
    Error, Result, blocking, clean_up,
    transport::{Body, OnProgress},
};

pub const CHUNK_BYTES: usize = 512 << 10;
const CHUNKS_AHEAD: usize = 4;

/// Where a producer puts its chunks.
pub struct Outlet(mpsc::Sender<Bytes>);

impl Outlet {
    /// Fails once nobody wants the body.
    fn send(&self, chunk: Bytes) -> io::Result<()> {
        self.0.blocking_send(chunk).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Bytes::copy_from_slice(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A body that `produce` writes. Its error is the body's last item, so a short body never passes for a whole one.
pub fn produced_by(length: Option<u64>, produce: impl FnOnce(Outlet) -> Result<()> + Send + 'static) -> Body {
    let (sender, mut receiver) = mpsc::channel(CHUNKS_AHEAD);
    let producer = tokio::task::spawn_blocking(move || produce(Outlet(sender)));
    let failure =
        stream::once(producer).filter_map(|done| ready(done.map_err(Error::internal).flatten().err().map(Err)));
    Body::Stream { chunks: stream::poll_fn(move |cx| receiver.poll_recv(cx)).map(Ok).chain(failure).boxed(), length }
}

pub fn shrank() -> io::Error {
    io::Error::other("it shrank while it was read")
}

fn read_chunk(file: &mut impl Read) -> io::Result<Bytes> {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    file.take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
    Ok(chunk.into())
}

pub async fn read(path: PathBuf) -> Result<Body> {
    blocking(move || {
        let open = || {
            let mut file = File::open(&path)?;
            let length = Some(file.metadata()?).filter(fs::Metadata::is_file).map(|metadata| metadata.len());
            io::Result::Ok((read_chunk(&mut file)?, file, length))
        };
        let (first, file, length) = open().map_err(|error| Error::local_file(&path, &error))?;
        if first.len() < CHUNK_BYTES {
            return Ok(Body::Whole(first));
        }
        // A file that grows is sent as it was; one that shrinks is an error.
        let length = length.filter(|&length| length >= CHUNK_BYTES as u64);
        let mut rest = file.take(length.map_or(u64::MAX, |length| length - CHUNK_BYTES as u64));
        let copy = move |outlet: Outlet| {
            let mut chunk = first;
            while !chunk.is_empty() {
                outlet.send(chunk)?;
                chunk = read_chunk(&mut rest)?;
            }
            if length.is_some() && rest.limit() > 0 { Err(shrank()) } else { Ok(()) }
        };
        Ok(produced_by(length, move |outlet| copy(outlet).map_err(|error| Error::local_file(&path, &error))))
    })
    .await
}

/// Blocking work that a cancelled call waits for, so that its temporary file is gone before the process is. It is given
/// a function that tells whether it is still wanted.
pub async fn to_its_end<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (report, outcome) = oneshot::channel();
    let task = tokio::task::spawn_blocking(move || {
        let done = work(&|| !report.is_closed());
        drop(report.send(done));
    });
    clean_up(async move { drop(task.await) });
    outcome.await.map_err(Error::internal)?
}

/// Writes all of `body` to what `open` gives, and hands that back. `path` names it in errors.
pub async fn write_to<W: Write + Send + 'static>(
    path: PathBuf,
    body: Body,
    open: impl FnOnce(&Path) -> io::Result<W> + Send + 'static,
) -> Result<W> {
    let (forward, write) = halves(path, body, open);
    // Waiting for the writer too means that a failure has removed its temporary file before it is reported.
    let (forwarded, file) = tokio::join!(forward, to_its_end(|_| write()));
    forwarded.and(file)
}

/// What takes in `body`, and the blocking work that writes it.
fn halves<W: Write + Send + 'static>(
    path: PathBuf,
    body: Body,
    open: impl FnOnce(&Path) -> io::Result<W> + Send + 'static,
) -> (impl Future<Output = Result<()>>, impl FnOnce() -> Result<W> + Send + 'static) {
    let (sender, mut receiver) = mpsc::channel::<Bytes>(CHUNKS_AHEAD);
    let write = move || {
        let mut copy = |mut file: W| {
            while let Some(chunk) = receiver.blocking_recv() {
                file.write_all(&chunk)?;
            }
            Ok(file)
        };
        open(&path).and_then(&mut copy).map_err(|error| Error::local_file(&path, &error))
    };
    let forward = async move {
        let mut chunks = body.into_stream();
        while let Some(chunk) = chunks.try_next().await?
            && sender.send(chunk).await.is_ok()
        {}
        Ok(())
    };
    (forward, write)
}

/// Puts `body` at `path` in one step, through a link if there is one, and keeps the old file's mode.
pub async fn replace(path: PathBuf, body: Body) -> Result<()> {
    replace_or_create(path, body, 0o666).await
}

impl Files {
    /// As [`Self::download`], but a file that is new gets `mode`, less the umask, before it holds anything.
    pub async fn download_with_mode(
        &self,
        remote: &str,
        local: PathBuf,
        mode: u32,
        on_progress: Option<OnProgress>,
    ) -> Result<()> {
        replace_or_create(local, self.read_stream(remote).await?.observed(on_progress), mode).await
    }
}

fn create(path: &Path, #[cfg_attr(windows, expect(unused))] mode: u32) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    options.write(true).create_new(true).open(path)
}

async fn replace_or_create(path: PathBuf, body: Body, mode: u32) -> Result<()> {
    let (path, existing) = blocking(move || {
        let path = fs::canonicalize(&path).unwrap_or(path);
        let existing = fs::metadata(&path).ok();
        Ok((path, existing))
    })
    .await?;
    // A device or a pipe is written to, not replaced. It may block for ever, so a cancelled call does not wait for it.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        let (forward, write) = halves(path, body, |path| File::options().write(true).open(path));
        let (forwarded, file) = tokio::join!(forward, blocking(write));
        return forwarded.and(file).map(drop);
    }
    let beside = move |path: &Path| {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let file = tempfile::Builder::new().prefix(".abx-").make_in(folder, |path| create(path, mode))?;
        existing.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
        Ok(file)
    };
    let file = write_to(path.clone(), body, beside).await?;
    to_its_end(move |_| file.persist(&path).map(drop).map_err(|failure| Error::local_file(&path, &failure.error))).await
}
