import { sync } from "../bridge/call.js";
import { asBytes, type Data } from "../bridge/content.js";
import { fromRejection } from "../bridge/failure.js";
import { native } from "../bridge/native.js";
import type { EnvdRpcError } from "../errors.js";
import type { HTTPStatusError } from "../transport-errors.js";

export const CONNECT_CONTENT_TYPE = "application/connect+json";

/** Cuts a byte stream into frames, and gives those that are JSON objects. Trailers are skipped. */
export class EnvelopeStreamParser {
  readonly #native = new native.FrameParser();

  feed(bytes: Data): Record<string, unknown>[] {
    return sync(() => this.#native.feed(asBytes(bytes)));
  }

  /** How many bytes wait for the rest of their frame. */
  pendingBytes(): number {
    return this.#native.pendingBytes();
  }
}

/** Connect's JSON encoding. */
export class ConnectCodec {
  static encodeRequest(payload: object): Buffer {
    return sync(() => native.encodeRequest(payload));
  }

  /** An empty body is `{}`. */
  static decodeResponse(bytes: Data): Record<string, unknown> {
    return sync(() => native.decodeResponse(asBytes(bytes)));
  }

  /** One frame's payload, or null if it is not a JSON object. */
  static decodeStreamingFrame(payload: Data): Record<string, unknown> | null {
    return sync(() => native.decodeFrame(asBytes(payload)));
  }

  static parseStreamingFrames(bytes: Data): Record<string, unknown>[] {
    return new EnvelopeStreamParser().feed(bytes);
  }

  /** `("process.Process", "Start")` and `("process", "Process", "Start")` both give `/process.Process/Start`. */
  static buildRpcPath(...names: [service: string, ...rest: string[], method: string]): string {
    return `/${names.slice(0, -1).join(".")}/${names.at(-1)}`;
  }
}

/** A failed unary reply as an `EnvdRpcError`, whose text does not hold the sandbox's URL. */
export function envdStatusError({ response }: HTTPStatusError, rpc_path: string): EnvdRpcError {
  const body = asBytes(response.content ?? response.text ?? "");
  return fromRejection(sync(() => native.rpcError(rpc_path, response.status_code, body))) as EnvdRpcError;
}
