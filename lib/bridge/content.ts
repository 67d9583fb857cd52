// Hands the caller's data to Rust: at once if it is small, else through a pipe, a slice at a time.
import { call, sync } from "./call.js";
import { native, type Pipe } from "./native.js";

/** Text, which is sent as UTF-8, or bytes. */
export type Data = string | ArrayBufferView | ArrayBufferLike;

/** Data, a Blob, or a Node or web stream of data. */
export type Content = Data | { size: number; stream(): unknown } | AsyncIterable<Data> | { getReader(): unknown };

/** Copying more than this at once would stall the event loop. */
const SLICE = 512 << 10;

type Source = { chunks: Iterable<unknown> | AsyncIterable<unknown>; length?: number };

/** @internal Bytes of any kind, from any realm, as a Uint8Array. Anything else is left for Rust to judge. */
export function asBytes(data: unknown): unknown {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const isBuffer = typeof data === "object" && Object.prototype.toString.call(data).endsWith("ArrayBuffer]");
  return isBuffer ? new Uint8Array(data as ArrayBuffer) : data;
}

function* slices(data: unknown): Iterable<unknown> {
  if (typeof data !== "string" && !(data instanceof Uint8Array)) return yield data;
  for (let start = 0, end = 0; start < data.length; start = end) {
    end = start + SLICE;
    if (typeof data !== "string") yield data.subarray(start, end);
    // A surrogate pair stays together.
    else yield data.slice(start, (data.codePointAt(end - 1) ?? 0) > 0xffff ? ++end : end);
  }
}

function sourceOf(content: unknown): Source | undefined {
  if (typeof content === "string" || content instanceof Uint8Array) {
    return content.length > SLICE ? { chunks: [content], length: Buffer.byteLength(content) } : undefined;
  }
  if (typeof content !== "object" || content === null) return undefined;
  if (Symbol.asyncIterator in content) return { chunks: content as AsyncIterable<unknown> };
  const blob = content as Partial<Blob>;
  return typeof blob.stream === "function" ? { chunks: blob.stream(), length: blob.size } : undefined;
}

async function pump({ chunks }: Source, pipe: Pipe): Promise<void> {
  try {
    for await (const chunk of chunks) {
      for (const slice of slices(asBytes(chunk))) {
        if (!sync(() => pipe.write(slice)) && !(await call(() => pipe.drained()))) return;
      }
    }
    pipe.end();
  } catch (error) {
    pipe.fail(error);
  }
}

/** @internal Runs `start` with a function that turns content into what Rust reads, and feeds Rust what it gave. */
export function sending<T>(start: (body: (content: unknown) => unknown) => T): T {
  const feeds: [Source, Pipe][] = [];
  const result = start((given) => {
    const content = asBytes(given);
    const source = sourceOf(content);
    if (!source) return content;
    const pipe = new native.Pipe(source.length);
    feeds.push([source, pipe]);
    return pipe;
  });
  // Only now, so that a call with a bad argument leaves the caller's stream unread.
  for (const [source, pipe] of feeds) void pump(source, pipe);
  return result;
}
