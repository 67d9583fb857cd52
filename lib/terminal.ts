import { call, type CallOptions, onAbort, signalOf } from "./bridge/call.js";
import type { Data } from "./bridge/content.js";
import type { Process } from "./bridge/native.js";
import type { Command } from "./commands.js";
import { ValueError } from "./errors.js";
import { Following } from "./following.js";
import type { ProcessResult } from "./models.js";

export interface TerminalOptions extends CallOptions {
  /** Default: 80. */
  cols?: number | null;
  /** Default: 24. */
  rows?: number | null;
  /** Default: `/bin/bash`. */
  shell?: Command | null;
  /** `TERM` defaults to `xterm-256color`, and `LANG` to `C.UTF-8`. */
  env?: Record<string, string | undefined> | null;
  cwd?: string | null;
  user?: string | null;
}

/** The longest wait that `setTimeout` takes. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** A shell on a real PTY. Send `"\x03"` for Ctrl-C. */
export class Terminal {
  readonly #following: Following<string>;
  /** Outlives a `receive` that gave up, so that its output goes to the next. */
  #reading: Promise<void> | undefined;
  #unread = "";
  #drained = false;
  #connected = true;

  /** Terminals come from `sandbox.getTerminal`. */
  constructor(process: never);
  /** @internal */
  constructor(process: Process, options?: CallOptions | null);
  constructor(process: Process, options?: CallOptions | null) {
    this.#following = new Following(process, "terminal", options);
    void process.over().then(() => (this.#connected = false));
  }

  get pid(): number | null {
    return this.#following.process.pid();
  }

  /** False once the shell has exited, or the terminal is closed. */
  get is_connected(): boolean {
    return this.#connected;
  }

  /** Types `text`. Inputs arrive in the order of the calls, awaited or not. */
  send(text: string, options?: CallOptions | null): Promise<void> {
    return this.sendBytes(text, options);
  }

  sendBytes(data: Data, options?: CallOptions | null): Promise<void> {
    return this.#following.send(data, options);
  }

  /** The next output. Null if none comes within `timeout` seconds, or the terminal has ended. */
  async receive(timeout?: number | null, options?: CallOptions | null): Promise<string | null> {
    if (timeout != null && !(timeout >= 0)) throw new ValueError("timeout must be a number of seconds, 0 or more");
    const signal = signalOf(options);
    if (!this.#unread) {
      let [timer, stopListening] = [undefined as NodeJS.Timeout | undefined, () => {}];
      await new Promise<void>((resolve, reject) => {
        // The read may outlast this call, so it is the timer that keeps Node alive.
        timer = setTimeout(resolve, Math.min((timeout ?? Infinity) * 1000, MAX_TIMER_MS));
        if (signal) stopListening = onAbort(signal, () => reject(signal.reason));
        (this.#reading ??= this.#read().finally(() => (this.#reading = undefined))).then(resolve, reject);
      }).finally(() => {
        clearTimeout(timer);
        stopListening();
      });
    }
    const text = this.#unread;
    this.#unread = "";
    return text || null;
  }

  async #read(): Promise<void> {
    while (!this.#unread && !this.#drained) {
      const chunks = await this.#following.next();
      this.#unread = chunks?.map((chunk) => chunk.data).join("") ?? "";
      this.#drained = chunks === null;
    }
    this.#connected &&= !this.#drained;
  }

  /** Yields the output until the terminal ends. Leaving the loop early keeps it open. */
  async *outputStream(options?: CallOptions | null): AsyncGenerator<string, void> {
    for (let text; (text = await this.receive(null, options)) !== null;) yield text;
  }

  resize(cols: number, rows: number, options?: CallOptions | null): Promise<void> {
    return call(() => this.#following.process.resize(cols, rows, options), options);
  }

  /** The shell's result, once it exits. */
  wait(options?: CallOptions | null): Promise<ProcessResult> {
    return this.#following.wait(options);
  }

  /** Kills the shell. Safe to repeat. */
  async close(): Promise<void> {
    this.#connected = false;
    await call(() => this.#following.process.abort());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
