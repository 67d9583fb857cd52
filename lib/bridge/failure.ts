// Errors as they cross the boundary, in both directions.
import * as errors from "../errors.js";
import { Request, Response } from "../http-messages.js";
import * as transport from "../transport-errors.js";
import type { Failure, Reply } from "./native.js";

const SYNC_FAILURE = "abx-native:";

/** Most specific first. */
const FAULTS = {
  ConnectTimeout: transport.ConnectTimeout,
  ReadTimeout: transport.ReadTimeout,
  WriteTimeout: transport.WriteTimeout,
  PoolTimeout: transport.PoolTimeout,
  TimeoutException: transport.TimeoutException,
  ConnectError: transport.ConnectError,
  ReadError: transport.ReadError,
  WriteError: transport.WriteError,
  RemoteProtocolError: transport.RemoteProtocolError,
};

const { ValueError, ValidationError, UnicodeDecodeError, LookupError, SANDBOX_ERRORS } = errors;
const PLAIN_ERRORS = { TypeError, ValueError, ValidationError, UnicodeDecodeError, LookupError, ...FAULTS };

export function toResponse([status, headers, content, method, url]: Reply): Response {
  return new Response(status, { headers, content, request: url ? new Request(method, url) : null });
}

/** The error for a promise that the addon rejected. Built where it is thrown, its stack shows the caller. */
export function fromRejection(failure: Failure): unknown {
  if (!failure.data) return failure.thrown;
  const { class: name, message, subject, ...fields } = failure.data;
  if (failure.reply) {
    const response = toResponse(failure.reply);
    return new transport.HTTPStatusError(message, { request: response.request, response });
  }
  if (name in PLAIN_ERRORS) return new PLAIN_ERRORS[name as "ValueError"](message);
  const Class = SANDBOX_ERRORS[name as "CommandNotFoundError"] ?? errors.SandboxError;
  const options = { ...fields, message, cause: failure.cause && fromRejection(failure.cause) };
  const error = new Class(subject ?? message, options);
  const { stdout, stderr, truncated } = failure;
  return stdout === undefined ? error : Object.assign(error, { stdout, stderr }, truncated && { truncated });
}

/** The error for a function of the addon that threw. */
export function fromThrow(thrown: unknown): unknown {
  const message = (thrown as Error | null)?.message;
  if (typeof message !== "string" || !message.startsWith(SYNC_FAILURE)) return thrown;
  return fromRejection({ data: JSON.parse(message.slice(SYNC_FAILURE.length)) });
}

/** What the layers act on in an error that the user's JS threw, if anything. */
export function meaningOf(error: unknown): object | undefined {
  if (error instanceof transport.HTTPStatusError) {
    const { status_code, content, text } = error.response ?? {};
    return { class: "HTTPStatusError", message: error.message, response: { status_code, content: content ?? text } };
  }
  if (error instanceof errors.EnvdRpcError) {
    const response = { status_code: error.status_code, content: error.body_text || error.message };
    return { class: "EnvdRpcError", message: error.message, response };
  }
  const { SandboxNotFoundError, CommandTimeoutError } = errors;
  const known = Object.entries({ SandboxNotFoundError, CommandTimeoutError, ...FAULTS });
  const name = known.find(([, Class]) => error instanceof Class)?.[0];
  return name === undefined ? undefined : { class: name, message: (error as Error).message };
}
