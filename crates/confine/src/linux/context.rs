//! Errors that name the step that failed.

use std::io;
use std::path::Path;

use crate::Error;

pub trait Context<T> {
    /// Prefixes an error with `cannot <action>`.
    fn step(self, action: &str) -> io::Result<T>;
    /// Prefixes an error with `cannot <action> <path>`.
    fn on(self, action: &str, path: impl AsRef<Path>) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn step(self, action: &str) -> io::Result<T> {
        self.map_err(Into::into).map_err(|error| io::Error::new(error.kind(), format!("cannot {action}: {error}")))
    }

    fn on(self, action: &str, path: impl AsRef<Path>) -> io::Result<T> {
        self.or_else(|error| Err(error).step(&format!("{action} {}", path.as_ref().display())))
    }
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: Result<T, impl Into<io::Error>>) -> io::Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Error::State(error.to_string())
    }
}
