// Hands the caller's data to Rust: at once if it is small, else through a pipe, a slice at a time.
import type * as Streams from "node:stream";
import { native, type Pipe } from "./native.js";
import { SLICE, Writer } from "./writer.js";

/** Text, which is sent as UTF-8, or bytes. */
export type Data = string | ArrayBufferView | ArrayBufferLike;

/** Data, a Blob, or a Node or web stream of data. A stream that is not read to its end is destroyed or cancelled. */
export type Content = Data | { size: number; stream(): unknown } | AsyncIterable<Data> | { getReader(): unknown };

type Step = { done?: boolean; value?: unknown };

interface Chunks {
  copyTo(writer: Writer): Promise<void>;
  /** Works even while it waits for a chunk. */
  stop?: (() => unknown) | undefined;
}

type Source = { open(): Chunks; length?: number };

/** @internal Bytes of any kind, from any realm, as a Uint8Array. Anything else is left for Rust to judge. */
export function asBytes(data: unknown): unknown {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const isBuffer = typeof data === "object" && Object.prototype.toString.call(data).endsWith("ArrayBuffer]");
  return isBuffer ? new Uint8Array(data as ArrayBuffer) : data;
}

/** For what is asked for one chunk at a time. */
function pulling(next: () => Step | Promise<Step>, stop?: () => unknown): Chunks {
  async function copyTo(writer: Writer): Promise<void> {
    for (let step; !(step = await next()).done;) await writer.write(asBytes(step.value));
  }
  return { copyTo, stop };
}

function fromWebStream(stream: ReadableStream): Chunks {
  const reader = stream.getReader();
  return pulling(
    () => reader.read(),
    () => reader.cancel(),
  );
}

function fromIterable(iterable: AsyncIterable<unknown> & Partial<Streams.Readable>): Chunks {
  // Until a Node stream is read, its error would be nobody's. Reading it then throws that error.
  iterable.on?.("error", () => {});
  const streams: typeof Streams | undefined = iterable.pipe && require("node:stream");
  if (streams && iterable instanceof streams.Readable) {
    const copyTo = (writer: Writer) => streams.promises.pipeline(iterable, writableOf(streams, writer));
    return { copyTo, stop: () => iterable.destroy() };
  }
  const iterator = iterable[Symbol.asyncIterator]();
  return pulling(
    () => iterator.next(),
    () => (iterable.destroy ? iterable.destroy() : iterator.return?.()),
  );
}

/** A Node stream gives short chunks three times as fast to a pipe as to an iterator. */
function writableOf({ Writable }: typeof Streams, writer: Writer): Streams.Writable {
  function write(chunk: unknown, _: unknown, done: (error?: Error) => void): void {
    const waiting = writer.write(asBytes(chunk));
    if (waiting) waiting.then(() => done(), done);
    else done();
  }
  return new Writable({ objectMode: true, highWaterMark: 2, write });
}

function sourceOf(content: unknown): Source | undefined {
  if (typeof content === "string" || content instanceof Uint8Array) {
    const open = () => ({ copyTo: async (writer: Writer) => writer.write(asBytes(content)) });
    return content.length > SLICE ? { open, length: Buffer.byteLength(content) } : undefined;
  }
  if (typeof content !== "object" || content === null) return undefined;
  if ("getReader" in content) return { open: () => fromWebStream(content as ReadableStream) };
  if (Symbol.asyncIterator in content) return { open: () => fromIterable(content as never) };
  const blob = content as Blob;
  return typeof blob.stream === "function"
    ? { open: () => sourceOf(blob.stream())!.open(), length: blob.size }
    : undefined;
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
    const writer = new Writer(pipe);
    await writer.drained();
    await chunks.copyTo(writer);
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
