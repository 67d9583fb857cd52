// JS's end of a pipe to Rust.
import { call, sync } from "./call.js";
import type { Pipe } from "./native.js";

/** Copying more than this at once would stall the event loop. */
export const SLICE = 512 << 10;
const JOINED = 16 << 10;

function* slices(data: unknown): Iterable<unknown> {
  if (typeof data !== "string" && !(data instanceof Uint8Array)) return yield data;
  for (let start = 0, end = 0; start < data.length; start = end) {
    end = start + SLICE;
    if (typeof data !== "string") yield data.subarray(start, end);
    // A surrogate pair stays together.
    else yield data.slice(start, (data.codePointAt(end - 1) ?? 0) > 0xffff ? ++end : end);
  }
}

/** Cuts up long chunks, and joins the short strings of one turn of the event loop, since each write wakes Rust. */
export class Writer {
  readonly #pipe: Pipe;
  #text = "";
  #hasRoom = true;

  constructor(pipe: Pipe) {
    this.#pipe = pipe;
  }

  /** It never throws. If it gives a promise, the next write must wait for that. */
  write(chunk: unknown): Promise<void> | undefined {
    if (typeof chunk !== "string" || chunk.length >= JOINED) return this.#writeSlices(chunk);
    // A tick comes once no more chunks are ready.
    if (!this.#text) process.nextTick(() => this.flush());
    if ((this.#text += chunk).length >= JOINED) this.flush();
    return this.#hasRoom ? undefined : this.drained();
  }

  async #writeSlices(chunk: unknown): Promise<void> {
    this.flush();
    for (const slice of slices(chunk)) if (!sync(() => this.#pipe.write(slice))) await this.drained();
  }

  flush(): void {
    if (this.#text) this.#hasRoom = this.#pipe.write(this.#text);
    this.#text = "";
  }

  /** Rejects if nobody wants more. */
  async drained(): Promise<void> {
    this.#hasRoom = true;
    if (!(await call(() => this.#pipe.drained()))) throw new Error("The call ended before its content did.");
  }
}
