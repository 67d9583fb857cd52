//! Writes to a process.

use bytes::Bytes;
use futures_util::TryStreamExt;

use crate::{
    Error, Kind, Result,
    protocol::{Inlet, ProcessProtocol, Selector},
    transport::Body,
};

/// The most that one request carries.
pub const PIECE_BYTES: usize = 512 << 10;

pub async fn send(protocol: &dyn ProcessProtocol, process: &Selector, inlet: Inlet, mut data: Bytes) -> Result<()> {
    loop {
        protocol.send_input(process, inlet, data.split_to(data.len().min(PIECE_BYTES))).await?;
        if data.is_empty() {
            return Ok(());
        }
    }
}

/// Writes all of `stdin`, or as much as the process wants.
pub async fn feed(protocol: &dyn ProcessProtocol, process: &Selector, stdin: Body, then_close: bool) -> Result<()> {
    let write = async {
        let mut chunks = stdin.into_stream();
        while let Some(chunk) = chunks.try_next().await? {
            if !chunk.is_empty() {
                send(protocol, process, Inlet::Stdin, chunk).await?;
            }
        }
        if then_close { protocol.close_stdin(process).await } else { Ok(()) }
    };
    write.await.or_else(|error| if stopped_reading(&error) { Ok(()) } else { Err(error) })
}

/// It has exited or closed its end, as `head` does. A bare 404 is an envd that lacks the RPC.
fn stopped_reading(error: &Error) -> bool {
    let Kind::EnvdRpc(failure) = &error.kind else { return false };
    let says = |words: &str| failure.body_text.to_lowercase().contains(words);
    match failure.status_code {
        404 => says("process") && !says("/process."),
        // Only from envd itself: a gateway's "connection closed" means that the input was lost.
        500 => (says("\"internal\"") || says("\"unknown\"")) && (says("broken pipe") || says("closed")),
        _ => false,
    }
}
