//! Why a request was not carried out.

use std::io;

use abx_confine::Error;
use http::StatusCode;
use serde_json::{Value, json};

use crate::message::{self, Response};

pub type Result<T> = std::result::Result<T, Failure>;

pub struct Failure {
    pub status: StatusCode,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn unauthorized(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, message)
    }

    pub fn unsupported(what: &str) -> Self {
        Self::invalid(format!("abx-native serve does not support {what}"))
    }

    pub fn is_not_found(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
    }

    /// The SDKs read the status from `code`.
    pub fn json(&self) -> Value {
        json!({ "code": self.status.as_u16(), "message": self.message })
    }

    pub fn response(&self) -> Response {
        message::json(self.status, &self.json())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NotFound(_) | Error::SnapshotNotFound(_) => StatusCode::NOT_FOUND,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Unavailable { .. } | Error::State(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure.message)
    }
}
