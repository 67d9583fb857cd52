//! Local sandboxes: what one may see, the launchers that enforce it, its supervisor and the state folder.

mod error;
mod model;
mod unsupported;

pub use error::Error;
pub use model::{Mount, Network, Record, Snapshot, Spec};
pub use unsupported::{SocketPath, Store};
