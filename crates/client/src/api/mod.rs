//! `Sandbox` and its modules: what a call means, whichever provider or protocol carries it.

mod code;
mod commands;
mod files;
mod keep_alive;
mod network;
mod sandbox;
mod server_commands;

pub use code::{Code, Interpreter};
pub use commands::{Command, Commands, Finished, KillOnDrop, Process, Queued, Reading, RunOptions};
pub use files::{FileLinks, Files, FolderOptions};
pub use network::{Address, Fetch, Network, port};
pub use sandbox::{Parts, Sandbox};
pub use server_commands::DEFAULT_SERVER_PORT;
