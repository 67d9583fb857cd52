//! Three kinds of process take part. The caller uses [`Store`]. Each sandbox has a supervisor outside the confinement,
//! which [`supervise`] runs, and a first process inside it, which calls [`enter`] and then serves.

mod context;
mod inside;
mod launch;
mod message;
mod program;
mod state;
mod store;
mod supervisor;
mod sys;
mod view;
mod workspace;

pub use inside::{Confined, Notices, enter};
pub use store::{SocketPath, Store};
pub use supervisor::supervise;

/// The executable's first argument when it is to call [`supervise`].
pub const SUPERVISE_COMMAND: &str = "__supervise";
/// The executable's first argument when it is to call [`enter`].
pub const ENTER_COMMAND: &str = "__enter";

/// The caller's environment.
type Env = std::collections::BTreeMap<String, String>;
