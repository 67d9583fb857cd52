//! Starts a command, and finds and signals everything that it has started. Windows has job objects for that.

#[cfg(unix)]
mod members;
#[cfg(unix)]
mod start;
#[cfg(unix)]
#[cfg_attr(target_os = "linux", path = "table/linux.rs")]
#[cfg_attr(target_os = "macos", path = "table/macos.rs")]
mod table;

use std::time::Duration;

#[cfg(unix)]
pub use self::{
    members::{Member, kill, kill_survivors, of, terminate},
    start::{ChildEnds, Plan, c_strings},
    table::is_newest,
};

/// How long output is awaited after a command exits, while its pipes stay open. A `tee` that it logs through needs
/// a moment; a server in the background would never finish.
pub const LINGER: Duration = Duration::from_millis(250);
