import { call, sync } from "../bridge/call.js";
import { asBytes, type Content, type Data, sending } from "../bridge/content.js";
import { caller, directLink, methodsOf, ownAuths, ownClients, ownProtocols } from "../bridge/layers.js";
import { type Code, type Link, native } from "../bridge/native.js";
import type { ProcessSelector } from "../commands.js";
import { refuseUnknown } from "../errors.js";
import type { EnvdToken, Layer } from "../layer-types.js";
import {
  adopt,
  FileInfo,
  type ProcessChunk,
  ProcessInfo,
  toChunks,
  toFileInfos,
  toWatchEvents,
  type WatchEvent,
} from "../models.js";
import { nativeSource, readerOf, type StreamReader } from "../stream-reader.js";

/** Gives the link for a URL and a token, and keeps the last, since calls come in runs. */
class Links {
  readonly #client: Layer;
  #last: { url: string; token: EnvdToken; link: Link } | undefined;

  constructor(client: Layer) {
    this.#client = client;
  }

  to(url: string, token: EnvdToken): Link {
    if (caller.isModule) return directLink(this.#client, { url, token }, false);
    const isOurs = ownClients.untouched(this.#client) && ownAuths.untouched(token);
    if (isOurs && this.#last?.url === url && this.#last.token === token) return this.#last.link;
    const link = directLink(this.#client, { url, token }, true);
    this.#last = isOurs && { url, token, link };
    return link;
  }
}

export interface ProcessStartOptions {
  cmd: string;
  args?: readonly string[] | null;
  env?: Record<string, string> | null;
  cwd?: string | null;
  /** Silence for this many seconds, plus five, kills it and throws `CommandTimeoutError`. Default: 60. */
  timeout?: number | null;
  user?: string | null;
}

export interface OfProcess {
  pid: ProcessSelector;
}

/** envd's `process.Process`. A failed call is `EnvdRpcError`. */
export class ProcessProtocol {
  /** @internal */
  readonly _links: Links;

  constructor(http_client: Layer) {
    this._links = new Links(http_client);
    ownProtocols.add(this, { client: http_client }, PROCESS_METHODS);
  }

  /** Sends nothing until the reader is read. */
  async start(
    envd_url: string,
    envd_token: EnvdToken,
    options: ProcessStartOptions,
  ): Promise<StreamReader<ProcessChunk>> {
    const reader = sync(() => this._links.to(envd_url, envd_token).start(options));
    return readerOf(nativeSource(reader, toChunks<string>));
  }

  async connectToProcess(
    envd_url: string,
    envd_token: EnvdToken,
    options: OfProcess,
  ): Promise<StreamReader<ProcessChunk>> {
    const reader = sync(() => this._links.to(envd_url, envd_token).connect(options));
    return readerOf(nativeSource(reader, toChunks<string>));
  }

  async listProcesses(envd_url: string, envd_token: EnvdToken): Promise<ProcessInfo[]> {
    const processes = await call(() => this._links.to(envd_url, envd_token).listProcesses());
    return processes.map((fields) => adopt(ProcessInfo, fields));
  }

  /** Sends the other options as they are. */
  async update(envd_url: string, envd_token: EnvdToken, options: OfProcess & Record<string, unknown>): Promise<void> {
    const { pid, ...changes } = { ...options };
    await call(() => this._links.to(envd_url, envd_token).update(pid, changes));
  }

  sendInput(envd_url: string, envd_token: EnvdToken, options: OfProcess & { data: Data }): Promise<void> {
    return call(() => this._links.to(envd_url, envd_token).sendInput({ ...options, data: asBytes(options?.data) }));
  }

  sendStdin(envd_url: string, envd_token: EnvdToken, options: OfProcess & { data: Data }): Promise<void> {
    return this.sendInput(envd_url, envd_token, options);
  }

  closeStdin(envd_url: string, envd_token: EnvdToken, options: OfProcess): Promise<void> {
    const { pid, ...rest } = { ...options };
    return call(() => new native.Commands(this._links.to(envd_url, envd_token)).closeStdin(pid, rest));
  }

  /** `signal` is 15 (the default) or 9. */
  sendSignal(
    envd_url: string,
    envd_token: EnvdToken,
    options: OfProcess & { signal?: number | null; request_timeout?: number | null },
  ): Promise<void> {
    return call(() => this._links.to(envd_url, envd_token).sendSignal(options));
  }

  kill(envd_url: string, envd_token: EnvdToken, options: OfProcess): Promise<void> {
    return this.sendSignal(envd_url, envd_token, { ...options, signal: 9 });
  }
}

export interface OfPath {
  path: string;
}

export interface OfFile extends OfPath {
  /** Default: `"user"`. */
  username?: string | null;
}

/** envd's `filesystem.Filesystem` and `/files`. A failed call is a `FileOperationError`. */
export class FilesystemProtocol {
  /** @internal */
  readonly _links: Links;

  constructor(http_client: Layer) {
    this._links = new Links(http_client);
    ownProtocols.add(this, { client: http_client }, FILESYSTEM_METHODS);
  }

  async stat(envd_url: string, envd_token: EnvdToken, options: OfPath): Promise<FileInfo> {
    return adopt(FileInfo, await call(() => this._links.to(envd_url, envd_token).stat(options)));
  }

  getInfo(envd_url: string, envd_token: EnvdToken, options: OfPath): Promise<FileInfo> {
    return this.stat(envd_url, envd_token, options);
  }

  /** False on any failure. */
  exists(envd_url: string, envd_token: EnvdToken, options: OfPath): Promise<boolean> {
    return call(() => this._links.to(envd_url, envd_token).exists(options));
  }

  async listDir(envd_url: string, envd_token: EnvdToken, options: OfPath): Promise<FileInfo[]> {
    return toFileInfos(await call(() => this._links.to(envd_url, envd_token).listDir(options)));
  }

  makeDir(envd_url: string, envd_token: EnvdToken, options: OfPath): Promise<void> {
    return call(() => this._links.to(envd_url, envd_token).makeDir(options));
  }

  remove(envd_url: string, envd_token: EnvdToken, options: OfPath): Promise<void> {
    return call(() => this._links.to(envd_url, envd_token).remove(options));
  }

  move(envd_url: string, envd_token: EnvdToken, options: { source: string; destination: string }): Promise<void> {
    return call(() => this._links.to(envd_url, envd_token).rename(options));
  }

  async rename(
    envd_url: string,
    envd_token: EnvdToken,
    options: { old_path: string; new_path: string },
  ): Promise<void> {
    const { old_path, new_path, ...rest } = { ...options };
    refuseUnknown(rest, "old_path, new_path");
    await this.move(envd_url, envd_token, { source: old_path, destination: new_path });
  }

  /** Sends nothing until the reader is read. */
  async watchDir(
    envd_url: string,
    envd_token: EnvdToken,
    options: OfPath & { recursive?: boolean | null },
  ): Promise<StreamReader<WatchEvent>> {
    return readerOf(
      nativeSource(await call(() => this._links.to(envd_url, envd_token).watchDir(options)), toWatchEvents),
    );
  }

  uploadFile(envd_url: string, envd_token: EnvdToken, options: OfFile & { content: Content }): Promise<void> {
    return call(() =>
      sending((body) => this._links.to(envd_url, envd_token).write({ ...options, content: body(options?.content) })),
    );
  }

  write(envd_url: string, envd_token: EnvdToken, options: OfFile & { content: Content }): Promise<void> {
    return this.uploadFile(envd_url, envd_token, options);
  }

  downloadFile(envd_url: string, envd_token: EnvdToken, options: OfFile): Promise<Buffer> {
    return call(() => this._links.to(envd_url, envd_token).read(options));
  }

  read(envd_url: string, envd_token: EnvdToken, options: OfFile): Promise<Buffer> {
    return this.downloadFile(envd_url, envd_token, options);
  }

  readText(envd_url: string, envd_token: EnvdToken, options: OfFile & { encoding?: string | null }): Promise<string> {
    return call(() => this._links.to(envd_url, envd_token).readText(options));
  }
}

export interface ExecuteOptions {
  code: string;
  /** Default: `"python"`. */
  language?: string | null;
  /** Seconds. Default: 30. */
  timeout?: number | null;
  context_id?: string | null;
  envs?: Record<string, string> | null;
}

type Json = Record<string, unknown>;

/** envd's `code.CodeInterpreter`, as its own JSON. A failed call is `HTTPStatusError`. */
export class CodeInterpreterProtocol {
  /** @internal */
  readonly _links: Links;

  constructor(http_client: Layer) {
    this._links = new Links(http_client);
    ownProtocols.add(this, { client: http_client }, CODE_METHODS);
  }

  /** @internal */
  _native(envd_url: string, envd_token: EnvdToken): Code {
    return new native.Code(this._links.to(envd_url, envd_token), true);
  }

  runCode(_sandbox_id: string, envd_url: string, envd_token: EnvdToken, options: ExecuteOptions): Promise<Json> {
    return call(() => this._native(envd_url, envd_token).execute(options));
  }

  createContext(
    _sandbox_id: string,
    envd_url: string,
    envd_token: EnvdToken,
    options?: { language?: string | null },
  ): Promise<Json> {
    return call(() => this._native(envd_url, envd_token).createContext(options));
  }

  listContexts(_sandbox_id: string, envd_url: string, envd_token: EnvdToken): Promise<Json[]> {
    return call(() => this._native(envd_url, envd_token).listContexts(null));
  }

  restartContext(
    _sandbox_id: string,
    envd_url: string,
    envd_token: EnvdToken,
    options: { context_id: string },
  ): Promise<Json> {
    const { context_id, ...rest } = { ...options };
    return call(() => this._native(envd_url, envd_token).restartContext(context_id, rest));
  }

  removeContext(
    _sandbox_id: string,
    envd_url: string,
    envd_token: EnvdToken,
    options: { context_id: string },
  ): Promise<void> {
    const { context_id, ...rest } = { ...options };
    return call(() => this._native(envd_url, envd_token).removeContext(context_id, rest));
  }
}

const PROCESS_METHODS = methodsOf(ProcessProtocol);
const FILESYSTEM_METHODS = methodsOf(FilesystemProtocol);
const CODE_METHODS = methodsOf(CodeInterpreterProtocol);
