//! The name, code and advice of each kind of error, for JS, the command line and the tools alike.

use crate::{Error, Kind};

/// Class, code and default suggestion. Some classes are only ever thrown by the `abx` CLI.
pub const CATALOG: &[(&str, &str, &str)] = &[
    ("SandboxError", "E0000", ""),
    ("AuthenticationError", "E1000", ""),
    ("InvalidAPIKeyError", "E1001", "Check your ABX_SANDBOX_API_KEY environment variable or pass sandbox_api_key."),
    ("TokenExpiredError", "E1002", "Tokens normally auto-refresh; if this persists, connect to the sandbox again."),
    (
        "InvalidCredentialsError",
        "E1003",
        "Check ALICLOUD_ACCESS_KEY_ID and ALICLOUD_ACCESS_KEY_SECRET environment variables.",
    ),
    ("TokenExchangeError", "E1004", "Check the access key's permissions and the exchange function, or use an API key."),
    ("SandboxCreationError", "E2000", ""),
    ("TemplateNotFoundError", "E2001", "Run 'abx template list' to see available templates."),
    ("QuotaExceededError", "E2002", "Destroy idle sandboxes or request a quota increase."),
    ("RegionUnavailableError", "E2003", "Try another region."),
    ("TemplateParseError", "E2004", "Check the template file's syntax."),
    (
        "SandboxNotFoundError",
        "E2009",
        "Run 'abx list' to see the running sandboxes; a killed or expired sandbox cannot be reconnected.",
    ),
    ("ExecutionError", "E3000", ""),
    ("CommandTimeoutError", "E3001", "Increase the timeout parameter or check if the command is hanging."),
    ("ProcessError", "E3002", "Read the error's stderr for the cause."),
    ("CodeExecutionError", "E3003", "Check the code, and that the sandbox has an interpreter for its language."),
    ("CapabilityNotSupportedError", "E3004", "Leave it out, or use a provider or template that supports it."),
    ("CommandNotFoundError", "E3005", "Use sandbox.listCommands() to see the available commands."),
    ("EnvdRpcError", "E3006", "Check the call's arguments, and that the sandbox and the process are still running."),
    ("FileOperationError", "E4000", ""),
    ("FileNotFoundError_", "E4001", "Use files.list() to check available files, or files.exists() to verify path."),
    ("PermissionDeniedError", "E4002", "Check file permissions in the sandbox."),
    ("NetworkError", "E5000", ""),
    ("ConnectionError_", "E5001", "Check network connectivity and firewall rules."),
];

impl Kind {
    /// The class that JS throws. A transport fault has its own name for one.
    pub fn class(&self) -> &'static str {
        match self {
            Self::Type => "TypeError",
            Self::Value => "ValueError",
            Self::Validation => "ValidationError",
            Self::UnicodeDecode => "UnicodeDecodeError",
            Self::UnknownEncoding => "LookupError",
            Self::InvalidApiKey => "InvalidAPIKeyError",
            Self::TokenExpired => "TokenExpiredError",
            Self::InvalidCredentials => "InvalidCredentialsError",
            Self::TokenExchange => "TokenExchangeError",
            Self::SandboxCreation => "SandboxCreationError",
            Self::TemplateNotFound => "TemplateNotFoundError",
            Self::QuotaExceeded => "QuotaExceededError",
            Self::SandboxNotFound => "SandboxNotFoundError",
            Self::Execution => "ExecutionError",
            Self::CommandTimeout => "CommandTimeoutError",
            Self::Process { .. } => "ProcessError",
            Self::CodeExecution => "CodeExecutionError",
            Self::CapabilityNotSupported { .. } => "CapabilityNotSupportedError",
            Self::CommandNotFound { .. } => "CommandNotFoundError",
            Self::EnvdRpc(_) => "EnvdRpcError",
            Self::FileOperation => "FileOperationError",
            Self::FileNotFound => "FileNotFoundError_",
            Self::PermissionDenied => "PermissionDeniedError",
            Self::Network => "NetworkError",
            Self::Connection => "ConnectionError_",
            Self::HttpStatus(_) => "HTTPStatusError",
            Self::Transport(_) => "TransportError",
            Self::Other => "SandboxError",
        }
    }
}

impl Error {
    /// Where there is no class to catch, every error needs a code, so the nearest one stands in.
    fn entry(&self) -> &'static (&'static str, &'static str, &'static str) {
        let kind =
            if matches!(self.kind, Kind::HttpStatus(_) | Kind::Transport(_)) { &Kind::Network } else { &self.kind };
        CATALOG.iter().find(|(class, ..)| *class == kind.class()).unwrap_or(&CATALOG[0])
    }

    pub fn code(&self) -> &'static str {
        self.entry().1
    }

    pub fn advice(&self) -> &str {
        self.suggestion.as_deref().unwrap_or(self.entry().2)
    }

    /// How a tool's result and the command line's `--json` report it.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({ "error": format!("[{}] {self}", self.code()), "suggestion": self.advice() })
    }
}
