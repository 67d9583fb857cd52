import { native } from "./bridge/native.js";

export interface SandboxErrorOptions {
  code?: string | null;
  suggestion?: string | null;
  docs_url?: string | null;
  cause?: unknown;
}

/** Takes its `name` from its class, early enough for the stack trace to show it. */
export class NamedError extends Error {
  static {
    Object.defineProperty(this.prototype, "name", {
      get(this: Error) {
        return this.constructor.name;
      },
      set(this: Error, value: string) {
        Object.defineProperty(this, "name", { value, writable: true, configurable: true });
      },
    });
  }
}

/** The base of every error that has a `code`. A subclass's static fields are its instances' defaults. */
export class SandboxError extends NamedError {
  static code: string;
  static suggestion: string;
  static docs_url = "";

  code: string;
  /** What to try next. May be empty. */
  suggestion: string;
  docs_url: string;
  /** What a command had printed when it failed. */
  declare stdout?: string;
  declare stderr?: string;
  /** Some of that output is missing. */
  declare truncated?: true;

  constructor(message = "", options?: SandboxErrorOptions | null) {
    super(message, options?.cause === undefined ? undefined : { cause: options.cause });
    this.code = options?.code ?? new.target.code;
    this.suggestion = options?.suggestion ?? new.target.suggestion;
    this.docs_url = options?.docs_url ?? new.target.docs_url;
  }

  toDict(): { code: string; message: string; suggestion: string; docs_url: string } {
    return { code: this.code, message: this.message, suggestion: this.suggestion, docs_url: this.docs_url };
  }

  override toString(): string {
    return `[${this.code}] ${this.message}${this.suggestion ? `\n  Suggestion: ${this.suggestion}` : ""}`;
  }
}

export class AuthenticationError extends SandboxError {}

export class InvalidAPIKeyError extends AuthenticationError {}

export class TokenExpiredError extends AuthenticationError {}

export class InvalidCredentialsError extends AuthenticationError {}

export class TokenExchangeError extends AuthenticationError {}

export class SandboxCreationError extends SandboxError {}

export class TemplateNotFoundError extends SandboxCreationError {}

export class QuotaExceededError extends SandboxCreationError {}

export class RegionUnavailableError extends SandboxCreationError {}

export class TemplateParseError extends SandboxCreationError {}

export class SandboxNotFoundError extends SandboxError {}

export class ExecutionError extends SandboxError {}

export class CommandTimeoutError extends ExecutionError {}

export class ProcessError extends ExecutionError {
  exit_code: number;
  override stdout: string;
  override stderr: string;

  constructor(
    message?: string,
    options?: SandboxErrorOptions & { exit_code?: number; stdout?: string; stderr?: string },
  ) {
    super(message, options);
    this.exit_code = options?.exit_code ?? -1;
    this.stdout = options?.stdout ?? "";
    this.stderr = options?.stderr ?? "";
  }
}

export class CodeExecutionError extends ExecutionError {}

export class CapabilityNotSupportedError extends ExecutionError {
  capability: string;

  constructor(capability: string, options?: SandboxErrorOptions & { message?: string | null }) {
    super(options?.message ?? `Capability '${capability}' is not supported by this sandbox.`, options);
    this.capability = capability;
  }
}

export class CommandNotFoundError extends ExecutionError {
  command_name: string;
  server_status: string | null;

  constructor(
    command_name: string,
    options?: SandboxErrorOptions & { message?: string; server_status?: string | null },
  ) {
    const status = options?.server_status ? ` (server: ${options.server_status})` : "";
    super(options?.message ?? `Command '${command_name}' was not found${status}.`, options);
    this.command_name = command_name;
    this.server_status = options?.server_status ?? null;
  }
}

export interface EnvdRpcErrorOptions extends SandboxErrorOptions {
  status_code?: number;
  rpc_path?: string;
  envd_error?: Record<string, unknown> | null;
  body_text?: string;
}

export class EnvdRpcError extends ExecutionError {
  status_code: number;
  rpc_path: string;
  /** The reply, if it was a JSON object. */
  envd_error: Record<string, unknown> | null;
  /** The reply's first 500 characters. */
  body_text: string;

  constructor(message?: string, options?: EnvdRpcErrorOptions) {
    super(message, options);
    this.status_code = options?.status_code ?? 0;
    this.rpc_path = options?.rpc_path ?? "";
    this.envd_error = options?.envd_error ?? null;
    this.body_text = options?.body_text ?? "";
  }
}

export class FileOperationError extends SandboxError {}

export class FileNotFoundError_ extends FileOperationError {}

export class PermissionDeniedError extends FileOperationError {}

export class NetworkError extends SandboxError {}

export class ConnectionError_ extends NetworkError {}

/** @internal */
export const SANDBOX_ERRORS = {
  SandboxError,
  AuthenticationError,
  InvalidAPIKeyError,
  TokenExpiredError,
  InvalidCredentialsError,
  TokenExchangeError,
  SandboxCreationError,
  TemplateNotFoundError,
  QuotaExceededError,
  RegionUnavailableError,
  TemplateParseError,
  SandboxNotFoundError,
  ExecutionError,
  CommandTimeoutError,
  ProcessError,
  CodeExecutionError,
  CapabilityNotSupportedError,
  CommandNotFoundError,
  EnvdRpcError,
  FileOperationError,
  FileNotFoundError_,
  PermissionDeniedError,
  NetworkError,
  ConnectionError_,
};

// The command line reports the same codes and advice, so Rust holds them.
for (const [name, code, suggestion] of native.errorCatalog()) {
  Object.assign(SANDBOX_ERRORS[name as keyof typeof SANDBOX_ERRORS], { code, suggestion });
}

/** The names of `SandboxError` and its subclasses. */
export const __all__: readonly string[] = Object.keys(SANDBOX_ERRORS);

/** A command line's exit code: 3 for authentication, 4 for not found, 5 for a command timeout, 6 for quota, else 1. */
export function exitCodeFor(error: unknown): number {
  if (error instanceof AuthenticationError) return 3;
  if ([TemplateNotFoundError, SandboxNotFoundError, FileNotFoundError_].some((kind) => error instanceof kind)) return 4;
  if (error instanceof CommandTimeoutError) return 5;
  return error instanceof QuotaExceededError ? 6 : 1;
}

/** An argument of the right type that cannot be used. */
export class ValueError extends NamedError {}
/** A model's field is missing or wrong. */
export class ValidationError extends ValueError {}
/** A file is not text in the encoding that was asked for. */
export class UnicodeDecodeError extends ValueError {}
/** An unknown encoding. */
export class LookupError extends NamedError {}
export class NotImplementedError extends NamedError {}
