//! No JSON event, error body, or listing in either codec, makes its decoder panic.
#![no_main]

use abx_client::{
    Error, Result, limits, model,
    protocol::{
        Behaviour,
        events::{self, ChunkDecoder, Exit, ProcessEvent},
    },
};
use abx_wire::Codec;
use bytes::Bytes;

#[allow(dead_code, reason = "its public functions are called in the crate itself")]
#[path = "../../crates/client/src/protocol/entries.rs"]
mod entries;
#[allow(dead_code, reason = "the decoders need only some of it")]
#[path = "../../crates/client/src/http/json.rs"]
mod json;

// What those modules take from their crate's private parts. `listing` does not call `unwrap_result`.
use std::convert::identity as unwrap_result;
mod http {
    pub use abx_client::http::Payload;

    pub use crate::json::{is_too_dense, not_json};
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let bytes = Bytes::copy_from_slice(data);
    for codec in [Codec::Json, Codec::Proto] {
        let _ = entries::listing("ListDir", http::Payload { codec, bytes: bytes.clone() });
    }
    if let Ok(event) = events::from_json(data) {
        if let ProcessEvent::Ended(exit @ Exit { signal: Some(_), .. }) = &event {
            assert_ne!(exit.code(), 0);
        }
        ChunkDecoder::new(Behaviour::Corrected).decode(event, &mut Vec::new());
    }
    if let Ok(reply) = serde_json::from_slice(data) {
        let _ = abx_client::protocol::entries::file_info(&abx_client::protocol::entries::unwrap_entry(reply));
    }
    abx_client::http::rpc_error("Start", 500, data);
});
