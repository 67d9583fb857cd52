import { NamedError } from "./errors.js";
import type { Request, Response } from "./http-messages.js";

/** The base of failures that no layer gave a meaning to. These are not `SandboxError`s. */
export class HTTPError extends NamedError {
  declare request: Request | null;

  constructor(message = "", options?: { request?: Request | null }) {
    super(message);
    hide(this, "request", options?.request ?? null);
  }

  override toString(): string {
    return this.message;
  }
}

/** A reply outside 2xx. */
export class HTTPStatusError extends HTTPError {
  declare response: Response;

  constructor(message: string, options: { request?: Request | null; response: Response }) {
    super(message, options);
    hide(this, "response", options.response);
  }
}

/** Keeps URLs and headers out of a logged error. */
function hide(error: Error, key: string, value: unknown): void {
  Object.defineProperty(error, key, { value, writable: true, configurable: true });
}

export class RequestError extends HTTPError {}
export class TransportError extends RequestError {}
export class TimeoutException extends TransportError {}
export class ConnectTimeout extends TimeoutException {}
export class ReadTimeout extends TimeoutException {}
export class WriteTimeout extends TimeoutException {}
export class PoolTimeout extends TimeoutException {}
/** Not the root entry's class of this name, which has the code E5000. */
export class NetworkError extends TransportError {}
export class ConnectError extends NetworkError {}
export class ReadError extends NetworkError {}
export class WriteError extends NetworkError {}
export class ProtocolError extends TransportError {}
export class RemoteProtocolError extends ProtocolError {}
export class ProxyError extends TransportError {}
