import { call, type CallOptions, onAbort } from "./bridge/call.js";
import { unwrap, wrap } from "./bridge/layers.js";
import type { Reader } from "./bridge/native.js";

/** @internal Where a reader's items come from, some at a time. */
export interface Source<T> {
  next(): Promise<T[] | null>;
  close(): Promise<unknown>;
}

/** Items as they arrive. Errors surface during iteration, and leaving a loop early closes the source. */
export class StreamReader<T, Frame = never> implements AsyncIterableIterator<T> {
  readonly #source: Source<T>;
  #batch: T[] = [];
  #index = 0;
  #refill: Promise<void> | undefined;
  #done = false;

  /** Reads nothing until it is iterated. A frame for which `transform` throws is skipped. */
  constructor(frames: AsyncIterable<Frame>, transform: (frame: Frame) => T) {
    this.#source = unwrap<Source<T>>(frames) ?? transformed(frames, transform);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<T, undefined>> {
    while (this.#index === this.#batch.length) {
      if (this.#done) return { done: true, value: undefined };
      await (this.#refill ??= this.#fetch());
    }
    return { done: false, value: this.#batch[this.#index++] as T };
  }

  async #fetch(): Promise<void> {
    let batch: T[] | null = null;
    try {
      batch = await this.#source.next();
    } finally {
      this.#refill = undefined;
      this.#done ||= batch === null;
      [this.#batch, this.#index] = [this.#done ? [] : (batch ?? []), 0];
    }
  }

  async return(): Promise<IteratorResult<T, undefined>> {
    await this.cancel();
    return { done: true, value: undefined };
  }

  /** All the items that are left. */
  async collect(): Promise<T[]> {
    const items: T[] = [];
    for await (const item of this) items.push(item);
    return items;
  }

  /** Stops reading and closes the source. Safe to repeat. */
  async cancel(): Promise<void> {
    const wasOpen = !this.#done;
    [this.#done, this.#batch, this.#index] = [true, [], 0];
    if (wasOpen) await this.#source.close();
  }

  /** Does nothing: reading starts with iteration. */
  start(): this {
    return this;
  }
}

function transformed<Frame, T>(frames: AsyncIterable<Frame>, transform: (frame: Frame) => T): Source<T> {
  let iterator: AsyncIterator<Frame> | undefined;
  /** Set while a read is waiting. */
  let interrupt: ((step: IteratorResult<Frame>) => void) | undefined;
  return {
    async next() {
      const step = await new Promise<IteratorResult<Frame>>((resolve, reject) => {
        interrupt = resolve;
        Promise.resolve((iterator ??= frames[Symbol.asyncIterator]()).next()).then(resolve, reject);
      });
      interrupt = undefined;
      try {
        return step.done ? null : [transform(step.value)];
      } catch {
        return [];
      }
    },
    async close() {
      const closed = iterator?.return?.();
      if (!interrupt) return await closed;
      // A generator closes only once it has yielded, which may be never.
      closed?.catch(() => {});
      interrupt({ done: true, value: undefined });
    },
  };
}

/** @internal An abort closes the stream, whether or not anyone is reading it. */
export function nativeSource<Batch, T>(
  reader: Reader<Batch>,
  convert: (batch: Batch) => T[],
  options?: CallOptions | null,
): Source<T> {
  const signal = options?.signal;
  const stopListening = signal && onAbort(signal, () => void reader.close());
  return {
    async next() {
      let batch: Batch | null = null;
      try {
        batch = await call(() => reader.next());
        if (signal?.aborted) throw signal.reason;
        return batch === null ? null : convert(batch);
      } finally {
        if (batch === null) stopListening?.();
      }
    },
    close() {
      stopListening?.();
      return call(() => reader.close());
    },
  };
}

/** @internal */
export function readerOf<T>(source: Source<T>): StreamReader<T> {
  return wrap(StreamReader<T>, source);
}

/** @internal */
export function byteStream(reader: Reader<Buffer>, options?: CallOptions | null): ReadableStream<Uint8Array> {
  const source = nativeSource(reader, (chunk) => [chunk], options);
  let cancelled = false;
  return new ReadableStream(
    {
      async pull(controller) {
        const [chunk] = (await source.next()) ?? [];
        if (cancelled) return;
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
      async cancel() {
        cancelled = true;
        await source.close();
      },
    },
    // An unread stream asks for nothing, so it does not keep Node alive.
    { highWaterMark: 0 },
  );
}
