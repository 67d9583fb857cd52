import { briefly, call, type CallOptions, onAbort } from "./bridge/call.js";
import { asBytes, type Data } from "./bridge/content.js";
import type { Pending, Process } from "./bridge/native.js";
import { CommandTimeoutError } from "./errors.js";
import { adopt, type ProcessChunk, ProcessResult, toChunks } from "./models.js";
import type { Source } from "./stream-reader.js";

export interface OutputCallbacks<Output = string> {
  /** Called with each piece of stdout, in order, and awaited. A throw kills the command and rejects with that value. */
  on_stdout?: ((data: Output) => unknown) | null;
  on_stderr?: ((data: Output) => unknown) | null;
}

/** @internal The call that began to follow a command. */
export type Verb = "run" | "start" | "stream" | "connect" | "terminal";

/** @internal One command as JS follows it: its chunks, its callbacks, and the signal that aborts it. */
export class Following<Output> implements Source<ProcessChunk<Output>> {
  readonly #reader;
  readonly #stopListening: (() => void) | undefined;
  readonly #delivery: Promise<void> | undefined;
  /** Set once the command is given up, to a promise that rejects with the reason. */
  #givenUp: Promise<never> | undefined;
  readonly #waiting = new Set<(givenUp: Promise<never>) => void>();
  /** The input that more may be added to. Never one with options, whose signal would abort the rest too. */
  #lastInput: Promise<void> | undefined;

  constructor(
    readonly process: Process,
    private readonly verb: Verb,
    private readonly options?: (CallOptions & OutputCallbacks<Output> & { deadline?: unknown; stdin?: unknown }) | null,
  ) {
    this.#reader = process.reader();
    const signal = options?.signal;
    if (signal) {
      this.#stopListening = onAbort(signal, () => this.#giveUp(signal.reason));
      void process.over().then(this.#stopListening);
    }
    // Keeps Node alive until the input is written.
    if (verb === "start" && options?.stdin != null) void process.fed();
    if (options?.on_stdout || options?.on_stderr) this.#delivery = this.#deliver(options);
  }

  #giveUp(reason: unknown): void {
    if (this.#givenUp) return;
    // A process that we only connected to is not ours to kill.
    const stopped = this.verb === "connect" ? this.process.disconnect() : this.process.abort();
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
    const batch = await this.#unlessGivenUp(() => call(() => this.#reader.next(this.verb === "terminal")));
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

  send(data: Data, options?: CallOptions | null): Promise<void> {
    const { process } = this;
    if (!options && this.#lastInput && process.appendInput(data)) return this.#lastInput;
    let queued: Pending | undefined;
    const sent = call(() => (queued = process.sendInput(asBytes(data), this.verb === "terminal", options)), options);
    this.#lastInput = queued && !options ? sent : undefined;
    return sent;
  }

  async close(): Promise<void> {
    this.#stopListening?.();
    // A stream leaves no handle to kill the command with, so its deadline stays in force.
    if (this.verb === "stream" && this.options?.deadline != null) this.process.ignoreOutput();
    else await call(() => this.process.disconnect());
  }

  wait(options?: CallOptions | null): Promise<ProcessResult<Output>> {
    return this.#unlessGivenUp(async () => {
      try {
        const fields = await call(() => this.process.wait(options), options);
        await this.#delivery;
        return adopt(ProcessResult<Output>, fields);
      } catch (error) {
        // A time limit holds even if a callback is stuck.
        if (this.#delivery && error instanceof CommandTimeoutError)
          await briefly(this.#delivery).then(() => this.#giveUp(error));
        else if (!options?.signal?.aborted) await this.#delivery;
        throw error;
      }
    });
  }
}
