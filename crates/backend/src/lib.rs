//! Runs a backend's commands, with one meaning for their limits and results wherever they run: on this [`host`], in
//! any [`sandbox`], or in a [`Confinement`] around a workspace.

mod confined;
mod env;
pub mod host;
mod once;
mod outcome;
pub mod sandbox;

pub use abx_confine::Workspace;
pub use confined::Confinement;
pub use env::EnvPolicy;
pub use once::{ONCE_COMMAND, once_arguments, start_once};
pub use outcome::{Job, Outcome, truncate};
