export type { CallOptions } from "./bridge/call.js";
export type { Content, Data } from "./bridge/content.js";
export { CodeContextModule, type CodeOptions, type ContextOptions } from "./code.js";
export * from "./commands.js";
export {
  __all__,
  AuthenticationError,
  CapabilityNotSupportedError,
  CodeExecutionError,
  CommandNotFoundError,
  CommandTimeoutError,
  ConnectionError_,
  EnvdRpcError,
  type EnvdRpcErrorOptions,
  ExecutionError,
  exitCodeFor,
  FileNotFoundError_,
  FileOperationError,
  InvalidAPIKeyError,
  InvalidCredentialsError,
  LookupError,
  NetworkError,
  NotImplementedError,
  PermissionDeniedError,
  ProcessError,
  QuotaExceededError,
  RegionUnavailableError,
  SandboxCreationError,
  SandboxError,
  type SandboxErrorOptions,
  SandboxNotFoundError,
  TemplateNotFoundError,
  TemplateParseError,
  TokenExchangeError,
  TokenExpiredError,
  UnicodeDecodeError,
  ValidationError,
  ValueError,
} from "./errors.js";
export * from "./files.js";
export type { OutputCallbacks } from "./following.js";
export type * from "./layer-types.js";
export * from "./logging.js";
export {
  CodeResult,
  CommandResult,
  type DumpOptions,
  FileInfo,
  FileType,
  ProcessChunk,
  ProcessChunkType,
  ProcessInfo,
  ProcessResult,
  SandboxConfig,
  SandboxInfo,
  SandboxStatus,
  WatchEvent,
  WatchEventType,
} from "./models.js";
export * from "./network.js";
export { ProcessHandle } from "./process-handle.js";
export type * from "./sandbox-options.js";
export { Sandbox } from "./sandbox.js";
export { StreamReader } from "./stream-reader.js";
export * from "./terminal.js";
export * from "./text.js";
export type { Tool } from "./tools.js";
export { HTTPError, HTTPStatusError, TimeoutException } from "./transport-errors.js";
