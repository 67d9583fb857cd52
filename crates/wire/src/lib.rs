//! envd's messages and the Connect protocol's framing, shared by the client and the daemon.

mod codec;
pub mod envelope;
mod status;

pub use codec::{Codec, DecodeError, Message};
pub use pbjson_types::Timestamp;
pub use status::{Code, Status, Trailer};

/// The port on which a gateway reaches envd.
pub const ENVD_PORT: u16 = 49983;

#[allow(clippy::all, reason = "generated")]
pub mod process {
    include!(concat!(env!("OUT_DIR"), "/process.rs"));
    include!(concat!(env!("OUT_DIR"), "/process.serde.rs"));
}

#[allow(clippy::all, reason = "generated")]
pub mod filesystem {
    include!(concat!(env!("OUT_DIR"), "/filesystem.rs"));
    include!(concat!(env!("OUT_DIR"), "/filesystem.serde.rs"));
}
