/// Why a call on a local sandbox failed.
#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    #[error("sandbox {0} was not found")]
    NotFound(String),
    #[error("snapshot {0} was not found")]
    SnapshotNotFound(String),
    /// A bad option, which the message names.
    #[error("{0}")]
    Invalid(String),
    /// This machine cannot confine a sandbox.
    #[error("cannot confine a local sandbox: {cause}. {remedy}")]
    Unavailable { cause: String, remedy: String },
    /// Trouble with the state folder or with I/O.
    #[error("{0}")]
    State(String),
}
