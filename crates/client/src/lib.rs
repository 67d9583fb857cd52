//! The sandbox API, in plain Rust. A call goes down the layers once:
//! [`api`] -> [`protocol`] -> [`http`] -> [`transport`], each behind a trait that a caller may replace.
//! [`providers`] assembles them for Alibaba's Agent Sandbox, for E2B, or for this machine.

pub mod api;
pub mod auth;
mod braces;
mod cancel;
pub mod catalog;
pub mod config;
mod error;
mod host;
pub mod http;
pub mod limits;
pub mod logging;
mod memory;
pub mod model;
pub mod protocol;
pub mod providers;
mod seconds;
pub mod text;
pub mod tools;
pub mod transport;

pub use cancel::{cancellable, clean_up};
pub use error::{Error, Failure, Kind, Output, Result, RpcFailure};
pub use host::Host;
pub use seconds::Seconds;

/// Environment variables, metadata and the like.
pub type Strings = std::collections::BTreeMap<String, String>;

/// Items as they arrive, in the groups in which they arrive.
pub type Batches<T> = futures_util::stream::BoxStream<'static, Result<Vec<T>>>;

/// Locks a mutex whose contents stay valid through a panic, so that one failed call does not fail the rest.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Runs work that may block off the runtime's one thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

/// A name that no other temporary file or multipart boundary has.
fn unique_name() -> String {
    format!("abx-{:032x}", fastrand::u128(..))
}
