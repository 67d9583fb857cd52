// Hands the caller's data to Rust: at once if it is small, else through a pipe, a slice at a time.
import { call, sync } from "./call.js";
import { native, type Pipe } from "./native.js";

/** Text, which is sent as UTF-8, or bytes. */
export type Data = string | ArrayBufferView | ArrayBufferLike;

/** Data, a Blob, or a Node or web stream of data. A stream that is not read to its end is destroyed or cancelled. */
export type Content = Data | { size: number; stream(): unknown } | AsyncIterable<Data> | { getReader(): unknown };

/** Copying more than this at once would stall the event loop. */
const SLICE = 512 << 10;
const JOINED = 16 << 10;

type Step = { done?: boolean; value?: unknown };

interface Chunks {
  next(): Step | Promise<Step>;
  /** Works even while `next` is waiting. */
  stop?(): unknown;
}

type Source = { open(): Chunks; length?: number };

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

function fromWebStream(stream: ReadableStream): Chunks {
  const reader = stream.getReader();
  return { next: () => reader.read(), stop: () => reader.cancel() };
}

function fromIterable(iterable: AsyncIterable<unknown> & Partial<NodeJS.ReadStream>): Chunks {
  // Until a Node stream is read, its error would be nobody's. Reading it then throws that error.
  iterable.on?.("error", () => {});
  const iterator = iterable[Symbol.asyncIterator]();
  let release = "readableFlowing" in iterable ? hold(iterable as NodeJS.ReadStream) : undefined;
  function next(): Promise<Step> {
    release?.();
    release = undefined;
    return iterator.next();
  }
  return { next, stop: () => (iterable.destroy ? iterable.destroy() : iterator.return?.()) };
}

/** A Node stream that flows before it is read drops its data, and a child's output does so as the child exits. */
function hold(stream: NodeJS.ReadStream): () => void {
  let wouldFlow = false;
  function pause(): void {
    wouldFlow = true;
    stream.pause();
  }
  if (stream.on("resume", pause).readableFlowing) pause();
  return () => {
    stream.off("resume", pause);
    if (wouldFlow) stream.resume();
  };
}

function sourceOf(content: unknown): Source | undefined {
  if (typeof content === "string" || content instanceof Uint8Array) {
    return content.length > SLICE ? { open: () => [content].values(), length: Buffer.byteLength(content) } : undefined;
  }
  if (typeof content !== "object" || content === null) return undefined;
  if ("getReader" in content) return { open: () => fromWebStream(content as ReadableStream) };
  if (Symbol.asyncIterator in content) return { open: () => fromIterable(content as never) };
  const blob = content as Blob;
  return typeof blob.stream === "function"
    ? { open: () => sourceOf(blob.stream())!.open(), length: blob.size }
    : undefined;
}

/** Joins the short strings of one turn of the event loop, since each write wakes Rust. */
class Writer {
  readonly #pipe: Pipe;
  #text = "";
  #hasRoom = true;

  constructor(pipe: Pipe) {
    this.#pipe = pipe;
  }

  /** False once the caller should wait for `drained`. */
  write(chunk: unknown): boolean {
    if (typeof chunk === "string" && chunk.length < JOINED) {
      // A tick comes once no more chunks are ready.
      if (!this.#text) process.nextTick(() => this.flush());
      if ((this.#text += chunk).length >= JOINED) this.flush();
    } else {
      this.flush();
      this.#hasRoom = sync(() => this.#pipe.write(chunk));
    }
    return this.#hasRoom;
  }

  flush(): void {
    if (this.#text) this.#hasRoom = this.#pipe.write(this.#text);
    this.#text = "";
  }

  /** False if nobody wants more. */
  drained(): Promise<boolean> {
    this.#hasRoom = true;
    return call(() => this.#pipe.drained());
  }
}

/** Reads nothing until Rust asks, so that many files in one call are read one after another. */
async function pump(source: Source, pipe: Pipe): Promise<void> {
  try {
    const chunks = source.open();
    let finished = false;
    pipe
      .abandoned()
      .then(() => finished || chunks.stop?.())
      .catch(() => {});
    if (!(await call(() => pipe.drained()))) return;
    const writer = new Writer(pipe);
    for (let step; !(step = await chunks.next()).done;) {
      for (const slice of slices(asBytes(step.value))) {
        if (!writer.write(slice) && !(await writer.drained())) return;
      }
    }
    finished = true;
    writer.flush();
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
