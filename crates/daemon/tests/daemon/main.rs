//! The daemon, through its socket.

mod files;
mod filesystem;
mod gateway;
mod harness;
mod process;
mod protocol;
mod watch;
