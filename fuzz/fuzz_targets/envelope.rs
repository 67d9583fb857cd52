//! However a stream is cut into chunks, it gives the same frames and the same fault.
#![no_main]

use abx_wire::envelope::{Frame, FrameError, Parser};
use bytes::Bytes;

fn parse(stream: &[u8], chunk_bytes: usize) -> (Vec<Frame>, Result<usize, FrameError>) {
    let (mut parser, mut frames) = (Parser::default(), Vec::new());
    for chunk in stream.chunks(chunk_bytes) {
        parser.feed(Bytes::copy_from_slice(chunk));
        while let Some(frame) = parser.next_frame().transpose() {
            match frame {
                Ok(frame) => frames.push(frame),
                Err(fault) => return (frames, Err(fault)),
            }
        }
    }
    (frames, Ok(parser.pending_bytes()))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [size, stream @ ..] = data else { return };
    let whole = parse(stream, usize::MAX);
    assert_eq!(parse(stream, usize::from(*size) + 1), whole);
    if let (frames, Ok(pending)) = whole {
        let framed: usize = frames.iter().map(|(Frame::Message(bytes) | Frame::Trailer(bytes))| 5 + bytes.len()).sum();
        assert_eq!(framed + pending, stream.len());
    }
});
