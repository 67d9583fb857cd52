import { call, type CallOptions } from "./bridge/call.js";
import type { Data } from "./bridge/content.js";
import { Existing } from "./bridge/layers.js";
import type { Process } from "./bridge/native.js";
import type { Following } from "./following.js";
import type { ProcessChunk, ProcessResult } from "./models.js";
import { StreamReader } from "./stream-reader.js";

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
  /** 0 only if the command timed out before the sandbox named it. */
  readonly pid: number;
  readonly #following: Following<Output>;

  /** Handles come from `commands.start` and `commands.connect`. */
  constructor(following: never);
  /** @internal */
  constructor(following: Following<Output>);
  constructor(following: Following<Output>) {
    super(new Existing(following) as never, undefined as never);
    this.#following = following;
    this.pid = following.process.pid() ?? 0;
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
    return this.#following.send(data, options);
  }

  /** Closes stdin, after the input already sent. */
  closeStdin(options?: CallOptions | null): Promise<void> {
    return call(() => this.#following.process.closeStdin(options), options);
  }

  /** Stops following the command, and drops its `timeout` and `deadline`. It runs on. */
  async disconnect(): Promise<void> {
    await this.cancel();
    // A `wait` may have connected again since an earlier call.
    await this.#following.close();
  }

  /** `kill`, for `await using`. It never throws. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.kill().catch(() => {});
  }
}
