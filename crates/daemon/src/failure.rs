//! Turns the system's errors into the protocol's.

use std::{fmt::Display, io};

use abx_wire::{Code, Status};

pub fn invalid(message: impl Into<String>) -> Status {
    Status::new(Code::InvalidArgument, message)
}

/// Whether the path leads nowhere: a name is missing, or one on the way is not a folder.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR))
}

/// The cause as envd words it: `no such file or directory`.
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error").map_or_else(|| text.clone(), |(words, _)| words.to_lowercase())
}

pub fn failed(doing: impl Display, error: impl Into<io::Error>) -> Status {
    let error = error.into();
    let code = match error.raw_os_error() {
        Some(libc::ENOENT) => Code::NotFound,
        Some(libc::EACCES | libc::EPERM | libc::EROFS) => Code::PermissionDenied,
        Some(libc::ENOSPC | libc::EDQUOT | libc::EFBIG) => Code::ResourceExhausted,
        Some(libc::ELOOP) => Code::FailedPrecondition,
        Some(libc::EINVAL | libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR) => Code::InvalidArgument,
        Some(_) => Code::Internal,
        // Not the system's error, so one from reading what the request brought.
        None => Code::InvalidArgument,
    };
    Status::new(code, format!("{doing}: {}", reason(&error)))
}

/// For a path that has to exist. `missing` opens the message if it does not.
pub fn lookup_failed(missing: &str, path: impl Display, error: io::Error) -> Status {
    if is_missing(&error) {
        Status::new(Code::NotFound, format!("{missing} {path}: {}", reason(&error)))
    } else {
        failed(format_args!("error getting file info: {path}"), error)
    }
}
