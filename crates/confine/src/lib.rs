//! Local sandboxes: what one may see, the launchers that enforce it, its supervisor and the state folder.

pub mod allow;
mod error;
#[cfg(target_os = "linux")]
mod linux;
mod model;
#[cfg(not(target_os = "linux"))]
mod unsupported;

pub use error::Error;
#[cfg(target_os = "linux")]
pub use linux::*;
pub use model::{Attached, Mount, Network, Record, Snapshot, Spec, Workspace};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{SocketPath, Store};
