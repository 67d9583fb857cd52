import { call, sync } from "../bridge/call.js";
import { asBytes, type Data } from "../bridge/content.js";
import { methodsOf, ownProtocols } from "../bridge/layers.js";
import { native } from "../bridge/native.js";
import type { ProcessSelector } from "../commands.js";
import type { EnvdToken, Layer } from "../layer-types.js";
import { adopt, type ProcessChunk, ProcessInfo, toChunks } from "../models.js";
import { nativeSource, readerOf, type StreamReader } from "../stream-reader.js";
import { Links } from "./links.js";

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
    ownProtocols.add(this, { client: http_client }, METHODS);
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

const METHODS = methodsOf(ProcessProtocol);
