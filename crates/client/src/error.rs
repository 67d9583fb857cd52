//! Every way a call can fail, as data.

use std::{any::Any, fmt::Display, io, ops::Deref, path::Path, sync::Arc};

use serde_json::Value;

use crate::{http::Reply, transport::Fault};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Failure>);

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    /// Replaces the advice that goes with the kind.
    pub suggestion: Option<String>,
    /// What the command had printed when it failed.
    pub output: Option<Arc<Output>>,
    pub cause: Option<Error>,
    /// What the caller's own code threw, to be handed back as itself.
    pub thrown: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// An argument of the wrong type, or an unknown option.
    Type,
    /// An argument of the right type that cannot be used.
    Value,
    /// A model's field.
    Validation,
    UnicodeDecode,
    UnknownEncoding,
    InvalidApiKey,
    TokenExpired,
    InvalidCredentials,
    TokenExchange,
    SandboxCreation,
    TemplateNotFound,
    QuotaExceeded,
    SandboxNotFound,
    Execution,
    CommandTimeout,
    Process {
        exit_code: i32,
    },
    CodeExecution,
    CapabilityNotSupported {
        capability: String,
    },
    CommandNotFound {
        command_name: String,
    },
    EnvdRpc(RpcFailure),
    FileOperation,
    FileNotFound,
    PermissionDenied,
    /// A reply that makes no sense.
    Network,
    Connection,
    HttpStatus(Reply),
    Transport(Fault),
    /// Nothing more specific, or the caller's own error.
    Other,
}

#[derive(Clone, Debug)]
pub struct RpcFailure {
    pub status_code: u16,
    pub rpc_path: String,
    pub envd_error: Option<Value>,
    pub body_text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Some of it is missing.
    pub truncated: bool,
}

impl Kind {
    pub fn error(self, message: impl Into<String>) -> Error {
        let message = message.into();
        Error(Box::new(Failure { kind: self, message, suggestion: None, output: None, cause: None, thrown: None }))
    }
}

impl Deref for Error {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

impl Error {
    pub fn unsupported(capability: &str, reason: impl Display) -> Self {
        Kind::CapabilityNotSupported { capability: capability.into() }
            .error(format!("Capability '{capability}' is not supported: {reason}."))
    }

    pub fn sandbox_not_found(id: &str) -> Self {
        Kind::SandboxNotFound.error(format!("Sandbox '{id}' was not found."))
    }

    pub fn malformed(source: &str, problem: impl Display) -> Self {
        Kind::Network
            .error(format!("Malformed reply from {source}: {problem}"))
            .suggest("Check the configured URL, and any proxy on the way to it.")
    }

    pub fn internal(problem: impl Display) -> Self {
        Kind::Other.error(format!("Internal error in abx-native: {problem}"))
    }

    /// A failure of a file on the caller's machine.
    pub fn local_file(path: &Path, error: &io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => Kind::FileNotFound,
            io::ErrorKind::PermissionDenied => Kind::PermissionDenied,
            _ => Kind::FileOperation,
        };
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
        let causes: Vec<_> = causes.map(ToString::to_string).collect();
        kind.error(format!("Cannot use the local path {}: {}", path.display(), causes.join(": ")))
            .suggest("Check that path on this machine.")
    }

    pub fn suggest(mut self, suggestion: impl Into<String>) -> Self {
        self.0.suggestion = Some(suggestion.into());
        self
    }

    pub fn with_output(mut self, output: Arc<Output>) -> Self {
        self.0.output = Some(output);
        self
    }

    /// Adds a clause to the message.
    pub fn and(mut self, clause: impl std::fmt::Display) -> Self {
        self.0.message = format!("{}; {clause}.", self.message.trim_end_matches('.'));
        self
    }

    /// The cause's advice stands, unless this has its own.
    pub fn caused_by(mut self, cause: Self) -> Self {
        self.0.suggestion = self.0.suggestion.or_else(|| cause.suggestion.clone());
        self.0.cause = Some(cause);
        self
    }

    pub fn thrown_as(mut self, value: Arc<dyn Any + Send + Sync>) -> Self {
        self.0.thrown = Some(value);
        self
    }

    /// The reply, if this is an HTTP status that no layer has mapped yet.
    pub fn reply(&self) -> Option<&Reply> {
        match &self.kind {
            Kind::HttpStatus(reply) => Some(reply),
            _ => None,
        }
    }

    pub fn status(&self) -> Option<u16> {
        match &self.kind {
            Kind::HttpStatus(reply) => Some(reply.status),
            Kind::EnvdRpc(failure) => Some(failure.status_code),
            _ => None,
        }
    }

    pub fn fault(&self) -> Option<Fault> {
        match self.kind {
            Kind::Transport(fault) => Some(fault),
            _ => None,
        }
    }
}
