//! A streamed reply, as frames.

use abx_wire::envelope::{Frame, Parser};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{json_object, rpc_error, secrets::Secrets};
use crate::{
    Batches, Error,
    limits::{MAX_BATCH_ITEMS, MAX_ERROR_BODY_BYTES},
    transport::{Body, ByteStream},
};

/// The messages among `frames` that are JSON objects.
pub fn objects_in(frames: impl IntoIterator<Item = Frame>) -> Vec<Value> {
    let object = |frame| match frame {
        Frame::Message(bytes) => json_object(&bytes),
        Frame::Trailer(_) => None,
    };
    frames.into_iter().filter_map(object).collect()
}

struct Reader {
    chunks: ByteStream,
    parser: Parser,
    rpc_path: String,
    secrets: Secrets,
    begun: bool,
}

/// Reads nothing ahead: each batch is the frames that one chunk completed.
pub fn read(body: Body, rpc_path: String, secrets: Secrets) -> Batches<Frame> {
    let reader = Reader { chunks: body.into_stream(), parser: Parser::default(), rpc_path, secrets, begun: false };
    stream::try_unfold(reader, |mut reader| async move {
        loop {
            let mut batch = Vec::new();
            while batch.len() < MAX_BATCH_ITEMS {
                match reader.parser.next_frame() {
                    Ok(Some(Frame::Trailer(bytes))) => batch.push(Frame::Trailer(reader.secrets.scrub(bytes))),
                    Ok(Some(frame)) => batch.push(frame),
                    // The parser fails again once the frames before the fault are delivered.
                    Err(error) if batch.is_empty() => return Err(Error::malformed(&reader.rpc_path, error)),
                    _ => break,
                }
            }
            if !batch.is_empty() {
                return Ok(Some((batch, reader)));
            }
            let Some(chunk) = reader.chunks.try_next().await? else { return Ok(None) };
            // Some gateways answer a failed stream with 200 and bare JSON, or with a page.
            if !reader.begun && matches!(chunk.first(), Some(b'{' | b'<')) {
                let whole =
                    Body::concat(vec![Body::Whole(chunk), Body::Stream { chunks: reader.chunks, length: None }]);
                let body = reader.secrets.scrub(whole.prefix(MAX_ERROR_BODY_BYTES).await);
                return Err(rpc_error(&reader.rpc_path, 200, &body));
            }
            reader.begun |= !chunk.is_empty();
            reader.parser.feed(chunk);
        }
    })
    .boxed()
}
