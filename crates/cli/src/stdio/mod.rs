//! This process's stdin and stdout, joined to a command's.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::io::{self, IsTerminal};

use abx_client::{
    Error, Kind, Result,
    api::Process,
    protocol::events::{Channel, Exit, ProcessEvent},
    transport::{Body, ByteStream},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

pub use self::os::{RawMode, resizes};
use crate::output::printable;

/// What a shell reports for a command that SIGPIPE ended.
pub const CLOSED_PIPE: u8 = 141;

pub fn stdin_chunks() -> ByteStream {
    let read = async |mut stdin: tokio::io::Stdin| {
        let mut chunk = Vec::with_capacity(512 << 10);
        let count = stdin
            .read_buf(&mut chunk)
            .await
            .map_err(|error| Kind::Other.error(format!("Cannot read stdin: {error}")))?;
        Ok::<_, Error>((count > 0).then(|| (chunk.into(), stdin)))
    };
    stream::try_unfold(tokio::io::stdin(), read).boxed()
}

/// `None` if there is plainly nothing to pass on, which saves requests that an older envd lacks.
pub async fn stdin_body(can_close: bool) -> Result<Option<Body>> {
    if !os::may_read_stdin() {
        return Ok(None);
    }
    let mut chunks = stdin_chunks();
    if !os::stdin_is_ready() {
        return Ok((can_close || !io::stdin().is_terminal()).then_some(Body::Stream { chunks, length: None }));
    }
    let first = chunks.try_next().await?;
    Ok(first.map(|first| Body::concat(vec![Body::Whole(first), Body::Stream { chunks, length: None }])))
}

/// Writes the command's output as it comes, byte for byte, and gives its exit code.
pub async fn relay(process: &std::sync::Arc<Process>) -> Result<u8> {
    let mut events = process.clone().events();
    let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
    while let Some(batch) = events.try_next().await? {
        let channel =
            |event: &ProcessEvent| if let ProcessEvent::Output(channel, _) = event { Some(*channel) } else { None };
        for run in batch.chunk_by(|a, b| channel(a) == channel(b)) {
            let parts = run
                .iter()
                .filter_map(|event| if let ProcessEvent::Output(_, bytes) = event { Some(&bytes[..]) } else { None });
            let bytes = parts.collect::<Vec<_>>().concat();
            let written = match channel(&run[0]) {
                Some(Channel::Stdout) => write(&mut stdout, &bytes).await,
                Some(Channel::Stderr) => write(&mut stderr, &bytes).await,
                None => Ok(true),
            };
            if !written? {
                return Ok(CLOSED_PIPE);
            }
        }
    }
    Ok(exit_code(&process.wait().await?.exit))
}

/// False once the reader has closed the pipe.
pub async fn write(out: &mut (impl AsyncWriteExt + Unpin), bytes: &[u8]) -> Result<bool> {
    match async { out.write_all(bytes).await.and(out.flush().await) }.await {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => {
            written.map(|()| true).map_err(|error| Kind::Other.error(format!("Cannot write the output: {error}")))
        }
    }
}

/// As a shell reports it: a signal is 128 plus its number.
pub fn exit_code(exit: &Exit) -> u8 {
    if exit.out_of_memory {
        crate::output::note("The sandbox ran out of memory, and killed a process.");
    }
    if exit.missed_output {
        crate::output::note("The connection was cut for a while, so some output may be missing.");
        if exit.code() == 0 {
            return 1;
        }
    }
    exit.signal_number().map_or_else(|| exit.code().try_into().unwrap_or(u8::MAX), |number| number.saturating_add(128))
}

pub async fn confirm(question: &str) -> Result<()> {
    write(&mut tokio::io::stderr(), format!("{} [y/N] ", printable(question)).as_bytes()).await?;
    let mut answer = String::new();
    let _ = BufReader::new(tokio::io::stdin()).read_line(&mut answer).await;
    if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        return Ok(());
    }
    Err(Kind::Other.error("Not confirmed, so nothing was done.").suggest("Pass --yes to skip the question."))
}
