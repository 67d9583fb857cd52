import { call, type CallOptions, sync } from "./bridge/call.js";
import { asBytes, type Content, type Data, sending } from "./bridge/content.js";
import { commandHandles } from "./bridge/handles.js";
import { linkLayer, unwrap } from "./bridge/layers.js";
import { type Commands, native, type Pending } from "./bridge/native.js";
import { Following, type OutputCallbacks } from "./following.js";
import type { EnvdToken, Layer } from "./layer-types.js";
import { adopt, type ProcessChunk, ProcessInfo, ProcessResult } from "./models.js";
import { ProcessHandle } from "./process-handle.js";

/** A line, which means what it means to `sh`; or a program and its arguments, which meet no shell. */
export type Command = string | readonly string[];

/** A pid, as a number or in digits, or a tag. */
export type ProcessSelector = number | bigint | string;

/** `"buffer"` gives exact bytes. Under `"utf-8"`, the default, other bytes become U+FFFD. */
export type OutputEncoding = "utf-8" | "utf8" | "buffer";
export type OutputOf<E extends OutputEncoding> = E extends "buffer" ? Buffer : string;

export interface OutputOptions<E extends OutputEncoding = "utf-8"> extends CallOptions {
  encoding?: E | null;
  /** Each stream keeps its head and its tail within this. The command finishes, and the result sets `truncated`. */
  max_output_bytes?: number | null;
}

export interface StreamOptions<E extends OutputEncoding = "utf-8"> extends OutputOptions<E> {
  /**
   * Kills the command after this many seconds, plus five, without output, and throws `CommandTimeoutError`.
   * Default: 60, or no limit for `start` or with a `deadline`. `Infinity` is no limit.
   */
  timeout?: number | null;
  /** Kills the command after this many seconds in all, and throws `CommandTimeoutError`. */
  deadline?: number | null;
  /** Added to the sandbox's variables. */
  env?: Record<string, string | undefined> | null;
  /** Default: the home folder. */
  cwd?: string | null;
  /** A local sandbox has only `"user"`. */
  user?: string | null;
  /** Always send the line to `sh -c`, even one that needs no shell. */
  shell?: boolean | null;
  /** A name to use in place of the pid. */
  tag?: string | null;
  /** Written to stdin, which `run` and `stream` then close and `start` keeps open. */
  stdin?: Content | null;
}

export interface StartOptions<E extends OutputEncoding = "utf-8">
  extends StreamOptions<E>, OutputCallbacks<OutputOf<E>> {}

export interface RunOptions<E extends OutputEncoding = "utf-8"> extends StartOptions<E> {
  background?: false | null;
}

export interface BackgroundOptions<E extends OutputEncoding = "utf-8"> extends StartOptions<E> {
  /** Makes `run` act as `start`. */
  background: true;
}

export interface ConnectOptions<E extends OutputEncoding = "utf-8">
  extends OutputOptions<E>, OutputCallbacks<OutputOf<E>> {}

function withStdin<T>(
  options: StreamOptions<OutputEncoding> | null | undefined,
  start: (options: unknown) => Pending<T>,
): Promise<T> {
  const stdin = options?.stdin;
  return call(
    () => (stdin == null ? start(options) : sending((body) => start({ ...options, stdin: body(stdin) }))),
    options,
  );
}

/** Runs commands in a sandbox. */
export class CommandsModule {
  readonly #native: Commands;

  constructor(
    envd_url: string,
    envd_token: EnvdToken,
    process_protocol: Layer,
    _capabilities?: Iterable<string> | null,
  ) {
    this.#native =
      unwrap(envd_url) ?? new native.Commands(linkLayer(process_protocol, { url: envd_url, token: envd_token }));
    commandHandles.set(this, this.#native);
  }

  /** The program and the arguments that a command is sent as. */
  static _parseCmd(command: Command, shell?: boolean): [cmd: string, args: string[]] {
    return sync(() => native.Commands.parse(command, shell));
  }

  /**
   * Runs a command to its end. A non-zero exit does not throw. Past 256 MiB of output it kills the command and throws:
   * use `stream` or `max_output_bytes` for more.
   */
  run<E extends OutputEncoding = "utf-8">(
    command: Command,
    options: BackgroundOptions<E>,
  ): Promise<ProcessHandle<OutputOf<E>>>;
  run<E extends OutputEncoding = "utf-8">(
    command: Command,
    options?: RunOptions<E> | null,
  ): Promise<ProcessResult<OutputOf<E>>>;
  run<E extends OutputEncoding = "utf-8">(
    command: Command,
    options: StartOptions<E> & { background: boolean },
  ): Promise<ProcessResult<OutputOf<E>> | ProcessHandle<OutputOf<E>>>;
  async run<E extends OutputEncoding>(
    command: Command,
    options?: (StartOptions<E> & { background?: boolean | null }) | null,
  ): Promise<unknown> {
    if (options?.background === true)
      return await this.start(command, { ...options, background: undefined } as StartOptions<E>);
    if (options?.on_stdout || options?.on_stderr) return await (await this.#open("run", command, options)).wait();
    return adopt(ProcessResult, await withStdin(options, (given) => this.#native.run(command, given)));
  }

  /** Resolves once the command runs, with stdin open. Aborting `signal` later still kills it. */
  async start<E extends OutputEncoding = "utf-8">(
    command: Command,
    options?: StartOptions<E> | null,
  ): Promise<ProcessHandle<OutputOf<E>>> {
    return await this.#open("start", command, options);
  }

  /** Yields the output as it comes, at the reader's pace. Leaving the loop early kills nothing; aborting does. */
  async *stream<E extends OutputEncoding = "utf-8">(
    command: Command,
    options?: StreamOptions<E> | null,
  ): AsyncGenerator<ProcessChunk<OutputOf<E>>, void> {
    yield* await this.#open<E>("stream", command, options);
  }

  async #open<E extends OutputEncoding>(
    verb: "run" | "start" | "stream",
    command: Command,
    options?: StartOptions<E> | null,
  ) {
    const process = await withStdin(options, (given) => this.#native.open(verb, command, given));
    return new ProcessHandle(new Following<OutputOf<E>>(process, verb, options));
  }

  /** Attaches to a running command, from any process. Earlier output is not replayed, and an abort only disconnects. */
  async connect<E extends OutputEncoding = "utf-8">(
    pid: ProcessSelector,
    options?: ConnectOptions<E> | null,
  ): Promise<ProcessHandle<OutputOf<E>>> {
    const process = await call(() => this.#native.connect(pid, options), options);
    return new ProcessHandle(new Following<OutputOf<E>>(process, "connect", options));
  }

  /** The commands that are running. */
  async list(options?: CallOptions | null): Promise<ProcessInfo[]> {
    return (await call(() => this.#native.list(options), options)).map((fields) => adopt(ProcessInfo, fields));
  }

  /** Sends SIGKILL. Throws `EnvdRpcError` if there is no such process. */
  kill(pid: ProcessSelector, options?: CallOptions | null): Promise<void> {
    return this.sendSignal(pid, 9, options);
  }

  /** Sends 15 (SIGTERM, the default) or 9 (SIGKILL). Any other is a `ValueError`. */
  sendSignal(pid: ProcessSelector, signal?: number | null, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.sendSignal(pid, signal ?? 15, options), options);
  }

  /** Writes to stdin. Inputs arrive in the order of the calls, awaited or not. */
  sendInput(pid: ProcessSelector, data: Data, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.sendInput(pid, asBytes(data), options), options);
  }

  /** The same as `sendInput`. */
  sendStdin(pid: ProcessSelector, data: Data, options?: CallOptions | null): Promise<void> {
    return this.sendInput(pid, data, options);
  }

  /** Closes stdin, after the input already sent. */
  closeStdin(pid: ProcessSelector, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.closeStdin(pid, options), options);
  }
}
