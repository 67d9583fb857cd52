import { call, sync } from "../bridge/call.js";
import { type Content, sending } from "../bridge/content.js";
import { toResponse } from "../bridge/failure.js";
import { host } from "../bridge/host.js";
import { authLayer, methodsOf, ownClients, plain, tokenLayer } from "../bridge/layers.js";
import { type Http, native } from "../bridge/native.js";
import { ValueError } from "../errors.js";
import type { Response } from "../http-messages.js";
import type { AuthProvider, EnvdToken } from "../layer-types.js";
import { nativeSource, readerOf } from "../stream-reader.js";
import type { TransportConfig } from "./config.js";
import { refusals } from "./refusals.js";

export type Params = Record<string, string | number | boolean | null | undefined>;

export interface RequestOptions {
  /** These win over the client's own. */
  headers?: Record<string, string> | null;
  /** Seconds that each phase (connect, write, read) may stall. Default: the config's `http_timeout`. */
  request_timeout?: number | null;
}

export interface PlatformRequestOptions extends RequestOptions {
  json?: unknown;
  params?: Params | null;
}

export interface EnvdRequestOptions extends RequestOptions {
  envd_token: EnvdToken;
  payload?: object | null;
}

export interface EnvdHttpRequestOptions extends RequestOptions {
  envd_token: EnvdToken;
  params?: Params | null;
  content?: Content | null;
  /** Sent as multipart, by field name. */
  files?: Record<string, readonly [filename: string, content: Content]> | null;
}

/** Requests to Alibaba's platform, and to an envd of generation 1. It retries nothing. */
export class HttpClient {
  /** @internal */
  readonly _native: Http;

  constructor(config: TransportConfig, auth: AuthProvider) {
    if (refusals.has(config)) throw new ValueError(refusals.get(config));
    this._native = sync(() => new native.Http(host(), plain(config), authLayer(auth)));
    ownClients.add(this, this._native, METHODS);
  }

  /** Throws `HTTPStatusError` outside 2xx, except that 401 is an `AuthenticationError`. */
  async platformRequest(method: string, path: string, options?: PlatformRequestOptions): Promise<Response> {
    return toResponse(await call(() => this._native.platformRequest(method, path, options)));
  }

  /** A unary RPC. Throws `HTTPStatusError` outside 2xx. */
  envdRequest(envd_url: string, rpc_path: string, options: EnvdRequestOptions): Promise<Record<string, unknown>> {
    return call(() => this._native.envdRequest(envd_url, rpc_path, tokenLayer(options?.envd_token), options));
  }

  /** Yields each frame that is a JSON object, as it arrives. Throws `EnvdRpcError` outside 2xx. */
  async *envdStream(
    envd_url: string,
    rpc_path: string,
    options: EnvdRequestOptions,
  ): AsyncGenerator<Record<string, unknown>, void> {
    const reader = sync(() => this._native.envdStream(envd_url, rpc_path, tokenLayer(options?.envd_token), options));
    yield* readerOf(nativeSource(reader, (frames) => frames));
  }

  /** Throws `HTTPStatusError` outside 2xx. */
  async envdHttpRequest(
    envd_url: string,
    method: string,
    path: string,
    options: EnvdHttpRequestOptions,
  ): Promise<Response> {
    const start = (body: (content: unknown) => unknown) => {
      const parts = Object.entries(options?.files ?? {});
      const files = parts.map(([field, [filename, content]]) => ({ field, filename, content: body(content) }));
      const given = { ...options, files, content: body(options?.content) };
      return this._native.envdHttpRequest(envd_url, method, path, tokenLayer(options?.envd_token), given);
    };
    return toResponse(await call(() => sending(start)));
  }

  /** Lets go of idle connections. Safe to repeat, and a later call connects again. */
  close(): Promise<void> {
    return call(() => this._native.close());
  }
}

const METHODS = methodsOf(HttpClient);
