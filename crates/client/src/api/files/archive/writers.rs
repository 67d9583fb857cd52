//! Writes an archive's small files on several threads: their cost is the kernel's, in making each one.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, mpsc},
    thread::{self, Scope, ScopedJoinHandle},
    time::{Duration, SystemTime},
};

use tar::{Entry, Header};

use crate::lock;

const MAX_THREADS: usize = 4;
const SMALL_FILE_BYTES: u64 = 64 << 10;
/// The kernel makes one folder's files one at a time, and neighbours in an archive share a folder.
const BATCH_FILES: usize = 128;

type Batch = Vec<(PathBuf, Header, Vec<u8>)>;

pub struct Writers<'scope> {
    batch: Batch,
    batches: mpsc::SyncSender<Batch>,
    threads: Vec<ScopedJoinHandle<'scope, io::Result<()>>>,
}

impl<'scope> Writers<'scope> {
    pub fn start(scope: &'scope Scope<'scope, '_>) -> Self {
        let (batches, queue) = mpsc::sync_channel::<Batch>(1);
        let queue = Arc::new(Mutex::new(queue));
        let start = |_| {
            let queue = queue.clone();
            let files = std::iter::from_fn(move || lock(&queue).recv().ok());
            scope.spawn(|| files.flatten().try_for_each(|(path, header, bytes)| write(&path, &header, &bytes[..])))
        };
        let count = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        Self { batch: Batch::new(), batches, threads: (0..count).map(start).collect() }
    }

    pub fn write(&mut self, path: PathBuf, mut entry: Entry<impl Read>) -> io::Result<()> {
        if entry.size() > SMALL_FILE_BYTES {
            return write(&path, &entry.header().clone(), io::BufReader::with_capacity(256 << 10, entry));
        }
        let mut bytes = vec![0; entry.size() as usize];
        entry.read_exact(&mut bytes)?;
        self.batch.push((path, entry.header().clone(), bytes));
        if self.batch.len() == BATCH_FILES {
            self.send_batch();
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.send_batch();
        drop(self.batches);
        self.threads.into_iter().try_for_each(|thread| thread.join().expect("writing a file does not panic"))
    }

    fn send_batch(&mut self) {
        // It fails once every thread has, which `finish` reports.
        let _ = self.batches.send(std::mem::take(&mut self.batch));
    }
}

/// Replaces whatever is at `path`, and never writes through a link there. A failure leaves `path` as it was.
fn write(path: &Path, header: &Header, content: impl Read) -> io::Result<()> {
    let written = match create(path) {
        Ok(file) => fill(&file, header, content).inspect_err(|_| drop(fs::remove_file(path))),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => replace(path, header, content),
        Err(error) => Err(error),
    };
    written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

fn replace(path: &Path, header: &Header, content: impl Read) -> io::Result<()> {
    let draft = tempfile::Builder::new().prefix(".abx-").make_in(path.parent().unwrap_or(path), create)?;
    fill(draft.as_file(), header, content)?;
    Ok(draft.persist(path).map(drop)?)
}

fn create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

fn fill(mut file: &File, header: &Header, mut content: impl Read) -> io::Result<()> {
    io::copy(&mut content, &mut file)?;
    // The library gives a time before 1970 as its two's complement.
    let seconds = header.mtime()?.cast_signed();
    let shift = if seconds < 0 { SystemTime::checked_sub } else { SystemTime::checked_add };
    if let Some(time) = shift(&SystemTime::UNIX_EPOCH, Duration::from_secs(seconds.unsigned_abs())) {
        file.set_modified(time)?;
    }
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(header.mode()? & 0o777))?;
    Ok(())
}
