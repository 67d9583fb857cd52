import { assemble, type Assembled, DEFAULT_CAPABILITIES } from "./assemble.js";
import { call, type CallOptions } from "./bridge/call.js";
import { host } from "./bridge/host.js";
import { authLayer, unwrap, wrap } from "./bridge/layers.js";
import { type Fields, type Host, native, type Pending, type Sandbox as NativeSandbox } from "./bridge/native.js";
import { CodeContextModule, type CodeOptions } from "./code.js";
import { CommandsModule } from "./commands.js";
import { NotImplementedError } from "./errors.js";
import { FilesModule } from "./files.js";
import { adopt, type CodeResult, CommandResult, SandboxInfo, type SandboxStatus } from "./models.js";
import { NetworkModule } from "./network.js";
import type {
  ConnectSandboxOptions,
  CreateOptions,
  ListSandboxesOptions,
  Metrics,
  ProviderOptions,
  SandboxParts,
  ServerOptions,
  SnapshotInfo,
} from "./sandbox-options.js";
import { Terminal, type TerminalOptions } from "./terminal.js";
import { type Tool, toolsOf } from "./tools.js";

function callProvider<T>(
  options: ProviderOptions | null | undefined,
  start: (host: Host, options: unknown) => Pending<T>,
): Promise<T> {
  return call(() => start(host(), options?.auth ? { ...options, auth: authLayer(options.auth) } : options), options);
}

function opened(Class: typeof Sandbox, [inner, fields, provider]: [NativeSandbox, Fields, string]): Sandbox {
  return wrap(Class, { inner, info: adopt(SandboxInfo, fields), provider, capabilities: DEFAULT_CAPABILITIES });
}

/** A place to run commands and keep files: on Alibaba's Agent Sandbox, on E2B, or confined on this machine. */
export class Sandbox {
  readonly #native: NativeSandbox;
  readonly #provider: string;
  readonly #capabilities: Set<string>;
  #info: SandboxInfo;
  #commands: CommandsModule | undefined;
  #files: FilesModule | undefined;
  #network: NetworkModule | undefined;
  #code: CodeContextModule | undefined;

  /** For plugins and tests. Others use `create` or `connect`. */
  constructor(parts: SandboxParts) {
    const { inner, info, provider, capabilities } = unwrap<Assembled>(parts) ?? assemble(parts);
    this.#native = inner;
    this.#info = info;
    this.#provider = provider;
    this.#capabilities = new Set(capabilities);
  }

  /** A create that fails or is aborted leaves no sandbox running. */
  static create(options?: CreateOptions | null): Promise<Sandbox>;
  static create(template: string | null | undefined, options?: CreateOptions | null): Promise<Sandbox>;
  static async create(first?: string | CreateOptions | null, rest?: CreateOptions | null): Promise<Sandbox> {
    const options = joinArguments("template", first, rest);
    return opened(this ?? Sandbox, await callProvider(options, (host, given) => native.Sandbox.create(host, given)));
  }

  /** Reaches a sandbox that exists, from any process. It changes neither its lifetime nor its state. */
  static connect(sandbox_id: string, options?: ConnectSandboxOptions | null): Promise<Sandbox>;
  static connect(options: ConnectSandboxOptions & { sandbox_id: string }): Promise<Sandbox>;
  static async connect(first: string | ConnectSandboxOptions, rest?: ConnectSandboxOptions | null): Promise<Sandbox> {
    const { sandbox_id, ...options }: ConnectSandboxOptions & { sandbox_id?: string } = joinArguments(
      "sandbox_id",
      first,
      rest,
    );
    return opened(
      this ?? Sandbox,
      await callProvider(options, (host, given) => native.Sandbox.connect(host, sandbox_id, given)),
    );
  }

  static async list(options?: ListSandboxesOptions | null): Promise<SandboxInfo[]> {
    const infos = await callProvider(options, (host, given) => native.Sandbox.list(host, given));
    return infos.map((fields) => adopt(SandboxInfo, fields));
  }

  /** Succeeds if the sandbox is already gone. */
  static killById(sandbox_id: string, options?: ProviderOptions | null): Promise<void> {
    return callProvider(options, (host, given) => native.Sandbox.killById(host, sandbox_id, given));
  }

  static async listSnapshots(options?: ProviderOptions | null): Promise<SnapshotInfo[]> {
    const snapshots = await callProvider(options, (host, given) => native.Sandbox.listSnapshots(host, given));
    return snapshots.map(
      (s) => ({ ...s, created_at: s.created_at && new Date(s.created_at as string) }) as SnapshotInfo,
    );
  }

  static deleteSnapshot(snapshot_id: string, options?: ProviderOptions | null): Promise<void> {
    return callProvider(options, (host, given) => native.Sandbox.deleteSnapshot(host, snapshot_id, given));
  }

  get id(): string {
    return this.#info.sandbox_id;
  }

  /** As last seen. `refreshInfo` and `isRunning` ask the provider. */
  get status(): SandboxStatus {
    return this.#info.status;
  }

  /** The URL of the sandbox's envd. */
  get url(): string {
    return this.#info.envd_url ?? "";
  }

  get info(): SandboxInfo {
    return this.#info;
  }

  get provider(): string {
    return this.#provider;
  }

  get capabilities(): Set<string> {
    return this.#capabilities;
  }

  get commands(): CommandsModule {
    return (this.#commands ??= wrap(CommandsModule, this.#native.commands()));
  }

  get files(): FilesModule {
    return (this.#files ??= wrap(FilesModule, this.#native.files()));
  }

  get network(): NetworkModule {
    return (this.#network ??= wrap(NetworkModule, this.#native.network()));
  }

  get code(): CodeContextModule {
    return (this.#code ??= wrap(CodeContextModule, this.#native.code()));
  }

  /** Ends the sandbox and deletes its files, then closes its connections. Safe to repeat. */
  async kill(options?: CallOptions | null): Promise<void> {
    await call(() => this.#native.kill(options), options);
    this.#info.status = "stopped";
  }

  /** Lets go of idle connections, and ends `keep_alive`. The sandbox runs on, and a later call connects again. */
  close(): Promise<void> {
    return call(() => this.#native.close());
  }

  /** Sets the lifetime to this many seconds from now, which may shorten it. */
  setTimeout(seconds: number, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.setTimeout(seconds, options), options);
  }

  /** False if it is gone or paused. Throws if the provider gives no answer. */
  isRunning(options?: CallOptions | null): Promise<boolean> {
    return call(() => this.#native.isRunning(options), options);
  }

  async pause(options?: CallOptions | null): Promise<void> {
    await call(() => this.#native.pause(options), options);
    this.#info.status = "paused";
  }

  async resume(options?: CallOptions | null): Promise<void> {
    await call(() => this.#native.resume(options), options);
    this.#info.status = "running";
  }

  /** Replaces `info` with the provider's, and returns it. */
  async refreshInfo(options?: CallOptions | null): Promise<SandboxInfo> {
    return (this.#info = adopt(SandboxInfo, await call(() => this.#native.getInfo(options), options)));
  }

  /** Saves the sandbox, and resolves to an id that `create` takes as its `template`. Not on Alibaba. */
  createSnapshot(options?: CallOptions | null): Promise<string> {
    return call(() => this.#native.createSnapshot(options), options);
  }

  getMetrics(options?: CallOptions | null): Promise<Metrics> {
    return call(() => this.#native.metrics(options), options) as Promise<Metrics>;
  }

  /** The same as `code.run`. */
  runCode(code: string, options?: CodeOptions | null): Promise<CodeResult> {
    return this.code.run(code, options);
  }

  /** Tools that let a model run commands and code here, and read, write, edit, list and search files. */
  tools(): Tool[] {
    return toolsOf(this.#native);
  }

  /** Starts a shell on a PTY. */
  async getTerminal(options?: TerminalOptions | null): Promise<Terminal> {
    return new Terminal(await call(() => this.#native.commands().terminal(options), options), options);
  }

  /** The named commands of a `SandboxServer` that runs inside. */
  listCommands(options?: ServerOptions | null): Promise<Record<string, unknown>[]> {
    return call(() => this.#native.network().listCommands(options), options);
  }

  /** Runs one of `listCommands`. One that fails gives `exit_code` 1; an unknown one throws `CommandNotFoundError`. */
  async runCommand(
    name: string,
    kwargs?: Record<string, unknown> | null,
    options?: ServerOptions | null,
  ): Promise<CommandResult> {
    return adopt(CommandResult, await call(() => this.#native.network().runCommand(name, kwargs, options), options));
  }

  /** Always throws `NotImplementedError`, as the `abx` CLI expects. Use `files.uploadUrl`. */
  async getUploadUrl(_path?: string): Promise<never> {
    throw new NotImplementedError("get_upload_url is not yet implemented. Use files.uploadUrl.");
  }

  /** Always throws `NotImplementedError`, as the `abx` CLI expects. Use `files.downloadUrl`. */
  async getDownloadUrl(_path?: string): Promise<never> {
    throw new NotImplementedError("get_download_url is not yet implemented. Use files.downloadUrl.");
  }

  /** `kill`, for `await using`. It never throws. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.kill().catch(() => {});
  }

  async __aenter__(): Promise<this> {
    return this;
  }

  __aexit__(..._error: unknown[]): Promise<void> {
    return this[Symbol.asyncDispose]();
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](
    _depth: number,
    options: object,
    inspect: (value: unknown, options: object) => string,
  ): string {
    return `Sandbox ${inspect({ id: this.id, provider: this.provider, status: this.status }, options)}`;
  }
}

/** `(options)`, or `(value, options)` where `value` stands for the option `key`. */
function joinArguments<Options extends object>(key: string, first: unknown, rest: Options | null | undefined): Options {
  const isOptions = (value: unknown) => value == null || (typeof value === "object" && !Array.isArray(value));
  if (!isOptions(rest)) throw new TypeError("options must be a plain object");
  if (isOptions(first) && (first == null || rest == null)) return (first ?? rest ?? {}) as Options;
  if ((rest as Fields | null | undefined)?.[key] != null) throw new TypeError(`${key} is given twice`);
  return { ...rest, [key]: first } as Options;
}
