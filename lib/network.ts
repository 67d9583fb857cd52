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
  body?: Content | URLSearchParams | FormData | null;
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
    return Object.fromEntries(this.#address.accessHeaders());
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
    const start = (send: (content: unknown) => unknown) => {
      const [body, type] = encodeBody(init?.body);
      return this.#attached.fetch(port, path, {
        ...init,
        headers: encodeHeaders(init?.headers, type),
        body: send(body),
      });
    };
    const [status, headers, content] = await call(() => sending(start), init);
    const isWhole = ArrayBuffer.isView(content);
    if (STATUSES_WITHOUT_BODY.has(status) || init?.method?.toUpperCase() === "HEAD") {
      if (!isWhole) await call(() => content.close());
      return new Response(null, { status, headers });
    }
    const body = isWhole ? streamOf(content) : byteStream(content, init);
    const coding = headers.find(([name]) => name === "content-encoding")?.[1];
    const isCompressed = (coding === "gzip" || coding === "deflate") && !(isWhole && content.length === 0);
    return new Response(isCompressed ? body.pipeThrough(new DecompressionStream(coding)) : body, { status, headers });
  }
}

function streamOf(bytes: Uint8Array): ReadableStream<Uint8Array> {
  return new ReadableStream({
    start(controller) {
      if (bytes.length) controller.enqueue(bytes);
      controller.close();
    },
  });
}

function encodeHeaders(given: FetchOptions["headers"], type?: string | null): [string, string][] | undefined {
  if (!given && !type) return undefined;
  const headers = new Headers((given ?? undefined) as Record<string, string> | undefined);
  if (type && !headers.has("content-type")) headers.set("content-type", type);
  return [...headers];
}

/** The content and its type, as `fetch` would send them. */
function encodeBody(body: unknown): [content: unknown, type?: string | null] {
  if (typeof body === "string") return [body, "text/plain;charset=UTF-8"];
  if (body instanceof URLSearchParams) return [`${body}`, "application/x-www-form-urlencoded;charset=UTF-8"];
  if (body instanceof Blob) return [body, body.type];
  if (!(body instanceof FormData)) return [body];
  const form = new Response(body);
  return [form.body, form.headers.get("content-type")];
}
