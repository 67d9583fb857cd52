import { briefly, call, type CallOptions, onAbort } from "./bridge/call.js";
import { asBytes, type Data } from "./bridge/content.js";
import { Existing } from "./bridge/layers.js";
import type { Process } from "./bridge/native.js";
import { adopt, type ProcessChunk, ProcessResult, toChunks } from "./models.js";
import { type Source, StreamReader } from "./stream-reader.js";

export interface OutputCallbacks<Output = string> {
  /** Called with each piece of stdout, in order, and awaited. A throw kills the command and rejects with that value. */
  on_stdout?: ((data: Output) => unknown) | null;
  on_stderr?: ((data: Output) => unknown) | null;
}

/** @internal One command as JS follows it: its chunks, its callbacks, and the signal that aborts it. */
export class Following<Output> implements Source<ProcessChunk<Output>> {
  readonly #reader;
  readonly #delivery: Promise<void> | undefined;
  /** Set once the command is given up, to a promise that rejects with the reason. */
  #givenUp: Promise<never> | undefined;
  readonly #waiting = new Set<(givenUp: Promise<never>) => void>();

  constructor(
    readonly process: Process,
    options: (CallOptions & OutputCallbacks<Output>) | null | undefined,
    /** A process that we only connected to is not ours to kill. */
    private readonly owned: boolean,
  ) {
    this.#reader = process.reader();
    const signal = options?.signal;
    if (signal) void process.over().then(onAbort(signal, () => this.#giveUp(signal.reason)));
    if (options?.on_stdout || options?.on_stderr) this.#delivery = this.#deliver(options);
  }

  #giveUp(reason: unknown): void {
    if (this.#givenUp) return;
    const stopped = this.owned ? this.process.abort() : this.process.disconnect();
    const givenUp = (this.#givenUp = briefly(stopped).then(() => Promise.reject(reason)));
    givenUp.catch(() => {});
    for (const interrupt of this.#waiting) interrupt(givenUp);
  }

  /** Not `Promise.race`, which would keep every batch of a long stream alive. */
  #unlessGivenUp<T>(work: () => Promise<T>): Promise<T> {
    return (
      this.#givenUp ??
      new Promise((resolve, reject) => {
        this.#waiting.add(resolve);
        work()
          .finally(() => this.#waiting.delete(resolve))
          .then(resolve, reject);
      })
    );
  }

  async #read(): Promise<ProcessChunk<Output>[] | null> {
    const batch = await this.#unlessGivenUp(() => call(() => this.#reader.next()));
    return batch && toChunks(batch);
  }

  async #deliver({ on_stdout, on_stderr }: OutputCallbacks<Output>): Promise<void> {
    // A failure of the stream is for `wait` to report.
    for (let chunks; (chunks = await this.#read().catch(() => null));) {
      try {
        for (const { type, data } of chunks) {
          if (this.#givenUp) return;
          const result = (data as string).length > 0 && (type === "stdout" ? on_stdout : on_stderr)?.(data);
          if (typeof (result as PromiseLike<unknown> | undefined)?.then === "function") await result;
        }
      } catch (thrown) {
        this.#giveUp(thrown);
      }
    }
  }

  async next(): Promise<ProcessChunk<Output>[] | null> {
    if (this.#delivery) throw new TypeError("This command's output goes to on_stdout and on_stderr; use wait()");
    return await this.#read();
  }

  close(): Promise<void> {
    return call(() => this.process.disconnect());
  }

  wait(options?: CallOptions | null): Promise<ProcessResult<Output>> {
    return this.#unlessGivenUp(async () => {
      const fields = await call(() => this.process.wait(options), options).finally(
        () => options?.signal?.aborted || this.#delivery,
      );
      return adopt(ProcessResult<Output>, fields);
    });
  }
}

const processes = new WeakMap<object, Process>();

/** @internal */
export function processOf(handle: unknown): Process | undefined {
  const process = processes.get(handle as object);
  if (handle != null && !process)
    throw new TypeError("process must be a handle from commands.start or commands.connect");
  return process;
}

/**
 * A running command. Iterate it for the output, which sets the command's pace, or leave it and call `wait`.
 * Leaving a loop early disconnects, and kills nothing.
 */
export class ProcessHandle<Output = string> extends StreamReader<ProcessChunk<Output>> {
  /** Null only if the command timed out before the sandbox named it. */
  readonly pid: number | null;
  readonly #following: Following<Output>;

  /** Handles come from `commands.start` and `commands.connect`. */
  constructor(following: never);
  /** @internal */
  constructor(following: Following<Output>);
  constructor(following: Following<Output>) {
    super(new Existing(following) as never, undefined as never);
    this.#following = following;
    this.pid = following.process.pid();
    processes.set(this, following.process);
  }

  /**
   * The result. Without `max_output_bytes` it holds up to 256 MiB of each stream, or 1 MiB once the handle has been
   * iterated; past that it keeps the head and the tail, and sets `truncated`. After a disconnect, it connects again.
   */
  async wait(options?: CallOptions | null): Promise<ProcessResult<Output>> {
    return await this.#following.wait(options);
  }

  /** Sends SIGKILL. Succeeds if the command has already ended. */
  kill(options?: CallOptions | null): Promise<void> {
    return this.sendSignal(9, options);
  }

  /** Sends 15 (SIGTERM, the default) or 9 (SIGKILL). */
  sendSignal(signal: number = 15, options?: CallOptions | null): Promise<void> {
    return call(() => this.#following.process.sendSignal(signal, options), options);
  }

  /** Writes to stdin. Inputs arrive in the order of the calls, awaited or not. */
  sendInput(data: Data, options?: CallOptions | null): Promise<void> {
    return call(() => this.#following.process.sendInput(asBytes(data), false, options), options);
  }

  /** Closes stdin, after the input already sent. */
  closeStdin(options?: CallOptions | null): Promise<void> {
    return call(() => this.#following.process.closeStdin(options), options);
  }

  /** Stops following the command, and drops its `timeout` and `deadline`. It runs on. */
  async disconnect(): Promise<void> {
    await this.cancel();
  }
}
