//! The frames of a Connect stream: a flag byte, a big-endian `u32` length, then the payload.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{Codec, Message, Trailer};

const HEADER_BYTES: usize = 5;
const COMPRESSED: u8 = 1;
const END_OF_STREAM: u8 = 2;

/// The longest payload that either end accepts. envd's own are at most 32 KiB of output.
pub const MAX_FRAME_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Message(Bytes),
    Trailer(Bytes),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {0} bytes is over the limit of {MAX_FRAME_BYTES}")]
    TooLarge(usize),
    #[error("a frame is compressed, which was not agreed")]
    Compressed,
    #[error("the data is not Connect frames (it has the flag byte {0:#04x})")]
    UnknownFlag(u8),
}

/// Appends `payload`, which is already encoded, as one frame.
pub fn put_payload(out: &mut BytesMut, payload: &[u8]) {
    put(out, 0, |out| out.extend_from_slice(payload));
}

pub fn put_message(out: &mut BytesMut, codec: Codec, message: &impl Message) {
    put(out, 0, |out| codec.encode_into(message, out));
}

pub fn put_trailer(out: &mut BytesMut, trailer: &Trailer) {
    put(out, END_OF_STREAM, |out| serde_json::to_writer(out.writer(), trailer).expect("a trailer holds only text"));
}

fn put(out: &mut BytesMut, flag: u8, write: impl FnOnce(&mut BytesMut)) {
    out.put_u8(flag);
    out.put_u32(0);
    let start = out.len();
    write(out);
    let length = u32::try_from(out.len() - start).unwrap_or(u32::MAX);
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

/// Cuts a byte stream into frames. Only a frame that straddles two chunks is copied.
#[derive(Default)]
pub struct Parser {
    /// The start of a frame whose rest is in `chunk`, or yet to come.
    partial: BytesMut,
    chunk: Bytes,
}

impl Parser {
    pub fn feed(&mut self, chunk: Bytes) {
        self.chunk = if self.chunk.is_empty() { chunk } else { [&self.chunk[..], &chunk].concat().into() };
    }

    /// Bytes fed and not yet returned in a frame.
    pub fn pending_bytes(&self) -> usize {
        self.partial.len() + self.chunk.len()
    }

    /// The next whole frame, or `None` until more is fed.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, FrameError> {
        if self.partial.is_empty()
            && let Some(size) = frame_size(&self.chunk)?
            && size <= self.chunk.len()
        {
            return Ok(Some(open(self.chunk.split_to(size))));
        }
        self.fill_to(HEADER_BYTES);
        let Some(size) = frame_size(&self.partial)? else { return Ok(None) };
        self.fill_to(size);
        Ok((self.partial.len() == size).then(|| open(self.partial.split().freeze())))
    }

    fn fill_to(&mut self, size: usize) {
        let wanted = size.saturating_sub(self.partial.len()).min(self.chunk.len());
        self.partial.extend_from_slice(&self.chunk[..wanted]);
        self.chunk.advance(wanted);
    }
}

/// The size, header included, of the frame that `bytes` starts with.
fn frame_size(bytes: &[u8]) -> Result<Option<usize>, FrameError> {
    let Some(&[flag, a, b, c, d]) = bytes.first_chunk() else { return Ok(None) };
    let length = u32::from_be_bytes([a, b, c, d]) as usize;
    match flag {
        0 | END_OF_STREAM if length > MAX_FRAME_BYTES => Err(FrameError::TooLarge(length)),
        0 | END_OF_STREAM => Ok(Some(HEADER_BYTES + length)),
        _ if flag & !END_OF_STREAM == COMPRESSED => Err(FrameError::Compressed),
        _ => Err(FrameError::UnknownFlag(flag)),
    }
}

fn open(mut frame: Bytes) -> Frame {
    let flag = frame[0];
    frame.advance(HEADER_BYTES);
    if flag == END_OF_STREAM { Frame::Trailer(frame) } else { Frame::Message(frame) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(chunks: &[&[u8]]) -> Result<Vec<Frame>, FrameError> {
        let (mut parser, mut frames) = (Parser::default(), Vec::new());
        for chunk in chunks {
            parser.feed(Bytes::copy_from_slice(chunk));
            while let Some(frame) = parser.next_frame()? {
                frames.push(frame);
            }
        }
        Ok(frames)
    }

    #[test]
    fn frames_survive_a_split_at_any_two_bytes() {
        let mut stream = BytesMut::new();
        put_payload(&mut stream, b"first");
        put_payload(&mut stream, b"");
        put_trailer(&mut stream, &Trailer::default());
        let expected = [Frame::Message("first".into()), Frame::Message("".into()), Frame::Trailer("{}".into())];
        for i in 0..=stream.len() {
            for j in i..=stream.len() {
                assert_eq!(parse(&[&stream[..i], &stream[i..j], &stream[j..]]).unwrap(), expected, "cut at {i}, {j}");
            }
        }
    }

    #[test]
    fn a_bad_header_is_refused_before_its_payload_arrives() {
        assert_eq!(parse(&[&[0, 255, 255, 255, 255]]), Err(FrameError::TooLarge(u32::MAX as usize)));
        assert_eq!(parse(&[&[1, 0, 0, 0, 9]]), Err(FrameError::Compressed));
        assert_eq!(parse(&[b"<html>"]), Err(FrameError::UnknownFlag(b'<')));
    }
}
