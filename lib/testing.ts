// Everything in `abx-native/protocol`, and the hooks and helpers that the `abx` CLI's test suite imports.
import { sync } from "./bridge/call.js";
import { configFiles, host } from "./bridge/host.js";
import { describeResponse } from "./bridge/layers.js";
import { type HeaderPairs, native } from "./bridge/native.js";
import { Request, type Response } from "./http-messages.js";
import { adopt, FileInfo, ProcessChunk, WatchEvent } from "./models.js";

export * from "./protocol/index.js";

export interface Transport {
  handleRequest(request: Request): Response | Promise<Response>;
}

/** Answers requests in place of the network. What `handler` or its body throws acts as that transport failure. */
export class MockTransport implements Transport {
  readonly #handler: Transport["handleRequest"];

  constructor(handler: (request: Request) => Response | Promise<Response>) {
    this.#handler = handler;
  }

  async handleRequest(request: Request): Promise<Response> {
    const response = await this.#handler(request);
    if (typeof response?.status_code !== "number")
      throw new TypeError("A MockTransport's handler must return a Response");
    return response;
  }
}

export interface ClientOptions {
  transport?: Transport | null;
  /** Seconds; null is no limit. */
  timeout: { connect: number | null; read: number | null; write: number | null; pool: number | null };
}

export interface InitHook {
  /** Called before each request. It may assign `options.transport`. */
  before?(options: ClientOptions): void;
}

let factory: (() => Transport) | null = null;
let initHook: InitHook | null = null;

async function intercept(method: string, url: string, headers: HeaderPairs, content: Buffer, seconds: number) {
  const limit = Number.isFinite(seconds) ? seconds : null;
  const options: ClientOptions = { timeout: { connect: limit, read: limit, write: limit, pool: limit } };
  initHook?.before?.(options);
  const transport = options.transport ?? factory?.();
  return transport && describeResponse(await transport.handleRequest(new Request(method, url, { headers, content })));
}

function updateSeam(): void {
  native.setTransportHook(factory || initHook ? intercept : null);
}

/** Sends every request of this thread to the factory's transport, so that no socket opens. Null undoes it. */
export function _setDefaultTransportFactory(next: (() => Transport) | null): void {
  factory = next;
  updateSeam();
}

export function _setAsyncClientInitHook(next: InitHook | null): void {
  initHook = next;
  updateSeam();
}

const [usualToml, usualEnvs] = native.userFiles(host());

/** The paths that settings are read from. `import` sees the values from when this module was loaded. */
export let _CONFIG_FILE: string = usualToml;
export let _ENV_FILE_CANDIDATES: string[] = usualEnvs;
export let _PROJECT_ENV_FILE: string = ".env";

export function _setConfigFile(path: string): void {
  configFiles.toml = _CONFIG_FILE = path;
}

/** The user's own `.env` files, strongest first. */
export function _setEnvFileCandidates(paths: readonly string[]): void {
  configFiles.user_envs = _ENV_FILE_CANDIDATES = [...paths];
}

export function _setProjectEnvFile(path: string): void {
  configFiles.project_env = _PROJECT_ENV_FILE = path;
}

/** How many seconds past its `timeout` a command may be silent. */
export const _HTTP_TIMEOUT_BUFFER: number = native.silenceGrace();

export function _parseFileInfo(entry: object): FileInfo {
  return adopt(
    FileInfo,
    sync(() => native.parseFileInfo(entry)),
  );
}

export function _unwrapEntry(reply: object): Record<string, unknown> {
  return sync(() => native.unwrapEntry(reply));
}

export function _nameFromPath(path: string): string {
  return sync(() => native.nameFromPath(path));
}

/** Null for a frame that reports no change: the start, or a keepalive. */
export function _parseWatchEvent(frame: object): WatchEvent | null {
  const fields = sync(() => native.parseWatchEvent(frame));
  return fields && adopt(WatchEvent, fields);
}

export function _parseProcessChunk(frame: object): ProcessChunk {
  return adopt(
    ProcessChunk,
    sync(() => native.parseProcessChunk(frame)),
  );
}
