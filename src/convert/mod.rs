//! JS values to Rust's, and back.

mod arg;
mod batches;
mod error;
mod js;
mod json;
mod options;

pub use arg::{Arg, Headers, arg};
pub use batches::{chunk_reader, finished, listing, raw_chunk_reader};
pub use error::{OrThrow, invalid, rejection, thrown, wrong_type};
pub use js::{Js, Text, buffer, header_pairs};
pub use json::Json;
pub use options::Options;
