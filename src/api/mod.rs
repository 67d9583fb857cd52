//! Handles on `Sandbox` and its modules.

mod code;
mod commands;
mod connection;
mod files;
mod models;
mod network;
mod process;
mod sandbox;
mod tools;

pub use commands::Commands;
pub use connection::read_host;
use files::byte_reader;
pub use files::watch_reader;

/// A promise of `$call`, which sees its own clone of what the handle wraps.
macro_rules! call {
    ($env:ident, $name:ident = $inner:expr, $call:expr) => {{
        let $name = $inner.clone();
        crate::bridge::promise($env, async move { $call })
    }};
}

pub(crate) use call;
