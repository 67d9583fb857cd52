export type HeadersInit = Record<string, string> | Iterable<readonly [string, string]>;

/** Header names are case-insensitive. Logging it shows none of the values. */
export class Headers implements Iterable<[string, string]> {
  readonly #values = new Map<string, string>();

  constructor(init?: HeadersInit | null) {
    for (const [name, value] of init && Symbol.iterator in init ? init : Object.entries(init ?? {})) {
      const earlier = this.get(name);
      this.#values.set(name.toLowerCase(), earlier === null ? String(value) : `${earlier}, ${value}`);
    }
  }

  get(name: string): string | null {
    return this.#values.get(name.toLowerCase()) ?? null;
  }

  has(name: string): boolean {
    return this.#values.has(name.toLowerCase());
  }

  [Symbol.iterator](): Iterator<[string, string]> {
    return this.#values.entries();
  }
}

export class RequestUrl extends URL {
  /** Decoded, and without the query. */
  get path(): string {
    return decodeURIComponent(this.pathname);
  }
}

export class Request {
  readonly method: string;
  readonly url: RequestUrl;
  readonly headers: Headers;
  readonly content: Buffer;

  constructor(method: string, url: string | URL, init?: { headers?: HeadersInit; content?: string | Uint8Array }) {
    this.method = method.toUpperCase();
    this.url = new RequestUrl(String(url));
    this.headers = new Headers(init?.headers);
    this.content = toBuffer(init?.content ?? "");
  }
}

export interface ResponseInit {
  json?: unknown;
  text?: string | null;
  /** An iterable is pulled as the reader asks, and closed if the reader stops early. */
  content?: string | Uint8Array | AsyncIterable<string | Uint8Array> | null;
  headers?: HeadersInit | null;
  request?: Request | null;
}

export class Response {
  readonly status_code: number;
  readonly headers: Headers;
  /** Empty if the body is an iterable. */
  readonly content: Buffer;
  readonly request: Request | null;
  /** @internal */
  readonly chunks: AsyncIterable<string | Uint8Array> | undefined;

  constructor(status_code: number, { json, text, content, headers, request }: ResponseInit = {}) {
    const body = content ?? text ?? (json === undefined ? "" : JSON.stringify(json));
    const type = content != null ? null : text != null ? "text/plain; charset=utf-8" : body && "application/json";
    const given = new Headers(headers);
    const isWhole = typeof body === "string" || ArrayBuffer.isView(body);
    this.status_code = status_code;
    this.headers = type && !given.has("content-type") ? new Headers([...given, ["content-type", String(type)]]) : given;
    this.content = toBuffer(isWhole ? body : "");
    this.chunks = isWhole ? undefined : body;
    this.request = request ?? null;
  }

  get text(): string {
    return this.content.toString();
  }

  get is_success(): boolean {
    return this.status_code >= 200 && this.status_code < 300;
  }

  json(): unknown {
    return JSON.parse(this.text);
  }
}

function toBuffer(data: string | Uint8Array): Buffer {
  return typeof data === "string" ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}
