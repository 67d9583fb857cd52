import { call, type CallOptions, sync } from "./bridge/call.js";
import { type Content, sending } from "./bridge/content.js";
import { unwrap } from "./bridge/layers.js";
import { type Address, native, type Network } from "./bridge/native.js";
import { CapabilityNotSupportedError } from "./errors.js";
import type { HeadersInit } from "./http-messages.js";
import { processOf, type ProcessHandle } from "./process-handle.js";
import { byteStream } from "./stream-reader.js";

export interface NetworkOptions {
  sandbox_id: string;
  domain: string;
  /** Default: true. */
  secure?: boolean | null;
  access_token?: string | null;
}

export interface WaitForPortOptions extends CallOptions {
  /** Seconds, after which it throws `CommandTimeoutError`. Default: 60. */
  timeout?: number | null;
  /** The server. If it exits first, the wait throws `ProcessError` with its output. */
  process?: ProcessHandle<string | Buffer> | null;
}

export interface FetchOptions extends CallOptions {
  method?: string | null;
  headers?: HeadersInit | null;
  body?: Content | null;
}

/** The global `Response` of `fetch`. */
export type FetchResponse = Awaited<ReturnType<typeof fetch>>;

const STATUSES_WITHOUT_BODY = new Set([204, 205, 304]);

/** Reaches servers that run inside a sandbox. */
export class NetworkModule {
  readonly #address: Address;
  readonly #network: Network | undefined;

  constructor(options: NetworkOptions) {
    this.#network = unwrap(options);
    this.#address = this.#network?.address() ?? sync(() => new native.Address(options));
  }

  get #attached(): Network {
    if (this.#network) return this.#network;
    throw new CapabilityNotSupportedError("ports", { message: "This NetworkModule belongs to no Sandbox." });
  }

  /** `<port>-<id>.<domain>`. A local sandbox has no host names: use `expose`. */
  getHost(port: number): string {
    return sync(() => this.#address.host(port));
  }

  getUrl(port: number): string {
    return sync(() => this.#address.url(port));
  }

  /** What a request to `getUrl` must carry. */
  getAccessHeaders(): Record<string, string> {
    const token = this.#address.accessToken();
    return token === null ? {} : { "X-Access-Token": token };
  }

  /** A URL that this machine can open: `getUrl` on a cloud, and a loopback port for a local sandbox. */
  expose(port: number, options?: CallOptions | null): Promise<string> {
    return call(() => this.#attached.expose(port, options), options);
  }

  /** Resolves once something listens on the TCP port. */
  waitForPort(port: number, options?: WaitForPortOptions | null): Promise<void> {
    return call(() => this.#attached.waitForPort(port, processOf(options?.process), options), options);
  }

  /** An HTTP request to a server inside. Redirects are not followed, and a closed port is `ConnectionError_`. */
  async fetch(port: number, path = "/", init?: FetchOptions | null): Promise<FetchResponse> {
    const start = (body: (content: unknown) => unknown) => {
      const headers = init?.headers && [...new Headers(init.headers as Record<string, string>)];
      return this.#attached.fetch(port, path, { ...init, headers, body: body(init?.body) });
    };
    const [status, headers, reader] = await call(() => sending(start), init);
    if (!STATUSES_WITHOUT_BODY.has(status)) return new Response(byteStream(reader, init), { status, headers });
    await call(() => reader.close());
    return new Response(null, { status, headers });
  }
}
