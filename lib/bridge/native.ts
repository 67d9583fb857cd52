// The addon, and the typings of what `src/` exports. Rust checks each argument that comes from a user.
import { loadAddon } from "./binaries.js";

/** A promise that `cancel` can stop. */
export type Pending<T = void> = Promise<T> & { ticket: number };
/** A model's fields, already valid. */
export type Fields = Record<string, unknown>;
export type HeaderPairs = [string, string][];
export type Reply = [status: number, headers: HeaderPairs, content: Buffer, method: string, url: string];
/** Many records: their strings end to end, and the numbers that describe them. See `src/convert/batches.rs`. */
export type Columns<Data = string> = [Data, ArrayLike<number>];
export type Question = [id: number, ask: (...args: unknown[]) => unknown, args: unknown[]];
/** Calls a stand-in's method by name. */
export type Invoke = (method: string, ...args: never[]) => unknown;

export interface Failure {
  thrown?: unknown;
  data?: { class: string; message: string; suggestion: string | null; subject?: string };
  stdout?: string;
  stderr?: string;
  truncated?: true;
  reply?: Reply;
  cause?: Failure;
}

export interface ConfigFiles {
  project_env: string;
  user_envs: string[];
  toml: string;
}

export interface Host extends Partial<ConfigFiles> {
  env: NodeJS.ProcessEnv;
  executable: string;
}

export interface Reader<Batch> {
  next(inBackground?: boolean): Pending<Batch | null>;
  close(): Pending;
}

export interface Pipe {
  write(chunk: unknown): boolean;
  drained(): Pending<boolean>;
  abandoned(): Pending<boolean>;
  end(): void;
  fail(error: unknown): void;
}

type Opened = [Sandbox, info: Fields, provider: string];

export interface Sandbox {
  commands(): Commands;
  files(): Files;
  code(): Code;
  network(): Network;
  kill(options: unknown): Pending;
  close(): Pending;
  setTimeout(seconds: unknown, options: unknown): Pending;
  isRunning(options: unknown): Pending<boolean>;
  pause(options: unknown): Pending;
  resume(options: unknown): Pending;
  createSnapshot(options: unknown): Pending<string>;
  getInfo(options: unknown): Pending<Fields>;
  metrics(options: unknown): Pending<object>;
}

export interface Commands {
  run(command: unknown, options: unknown): Pending<Fields>;
  open(verb: "run" | "stream" | "start", command: unknown, options: unknown): Pending<Process>;
  connect(pid: unknown, options: unknown): Pending<Process>;
  terminal(options: unknown): Pending<Process>;
  list(options: unknown): Pending<Fields[]>;
  sendSignal(pid: unknown, signal: unknown, options: unknown): Pending;
  sendInput(pid: unknown, data: unknown, options: unknown): Pending;
  closeStdin(pid: unknown, options: unknown): Pending;
}

export interface Process {
  pid(): number | null;
  reader(): Reader<Columns<string | Buffer>>;
  wait(options: unknown): Pending<Fields>;
  /** Does not keep Node alive. */
  over(): Pending;
  fed(): Pending;
  ignoreOutput(): void;
  disconnect(): Pending;
  abort(): Pending;
  sendSignal(signal: unknown, options: unknown): Pending;
  sendInput(data: unknown, toTerminal: boolean, options: unknown): Pending;
  /** Whether the data became a part of the last input. Only a string or a Uint8Array can. */
  appendInput(data: unknown): boolean;
  closeStdin(options: unknown): Pending;
  resize(cols: unknown, rows: unknown, options: unknown): Pending;
}

export interface Files {
  read(path: unknown, options: unknown): Pending<string>;
  readBytes(path: unknown, options: unknown): Pending<Buffer>;
  readStream(path: unknown, options: unknown): Pending<Reader<Buffer>>;
  write(path: unknown, content: unknown, options: unknown): Pending;
  writeMany(files: unknown, options: unknown): Pending;
  list(path: unknown, options: unknown): Pending<Columns>;
  exists(path: unknown, options: unknown): Pending<boolean>;
  getInfo(path: unknown, options: unknown): Pending<Columns>;
  makeDir(path: unknown, options: unknown): Pending;
  remove(path: unknown, options: unknown): Pending;
  rename(source: unknown, destination: unknown, options: unknown): Pending;
  watch(path: unknown, options: unknown): Pending<Reader<Fields[]>>;
  upload(local: unknown, remote: unknown, options: unknown): Pending;
  download(remote: unknown, local: unknown, options: unknown): Pending;
  uploadDir(local: unknown, remote: unknown, options: unknown): Pending;
  downloadDir(remote: unknown, local: unknown, options: unknown): Pending;
  url(forUpload: boolean, path: unknown, options: unknown): string;
}

export interface Code {
  run(code: unknown, options: unknown): Pending<Fields>;
  execute(options: unknown): Pending<Fields>;
  resetAvailability(): void;
  createContext(options: unknown): Pending<Fields>;
  listContexts(options: unknown): Pending<Fields[]>;
  restartContext(id: unknown, options: unknown): Pending<Fields>;
  removeContext(id: unknown, options: unknown): Pending;
}

export interface Address {
  host(port: unknown): string;
  url(port: unknown): string;
  accessHeaders(): HeaderPairs;
}

export interface Network {
  address(): Address;
  expose(port: unknown, options: unknown): Pending<string>;
  fetch(port: unknown, path: unknown, options: unknown): Pending<[number, HeaderPairs, Buffer | Reader<Buffer>]>;
  waitForPort(port: unknown, process: Process | undefined, options: unknown): Pending;
  listCommands(options: unknown): Pending<Fields[]>;
  runCommand(name: unknown, kwargs: unknown, options: unknown): Pending<Fields>;
}

export interface Auth {
  headers(): Pending<HeaderPairs>;
}

export interface AkSk {
  setExchange(exchange: unknown): void;
  headersAt(now: number, renew: boolean): Pending<HeaderPairs>;
}

export interface TokenManager {
  set(token: unknown, sandboxId: unknown): void;
  get(): [token: string | null, sandboxId: string | null];
  auth(): Auth;
  headers(): HeaderPairs;
}

export interface Http {
  platformRequest(method: unknown, path: unknown, options: unknown): Pending<Reply>;
  envdRequest(url: unknown, rpc: unknown, token: Auth, options: unknown): Pending<Fields>;
  envdStream(url: unknown, rpc: unknown, token: Auth, options: unknown): Reader<Fields[]>;
  envdHttpRequest(url: unknown, method: unknown, path: unknown, token: Auth, options: unknown): Pending<Reply>;
  close(): Pending;
}

export interface Link {
  start(options: unknown): Reader<Columns>;
  connect(options: unknown): Reader<Columns>;
  listProcesses(): Pending<Fields[]>;
  update(pid: unknown, changes: unknown): Pending;
  sendInput(options: unknown): Pending;
  sendSignal(options: unknown): Pending;
  stat(options: unknown): Pending<Columns>;
  exists(options: unknown): Pending<boolean>;
  listDir(options: unknown): Pending<Columns>;
  makeDir(options: unknown): Pending;
  remove(options: unknown): Pending;
  rename(options: unknown): Pending;
  watchDir(options: unknown): Pending<Reader<Fields[]>>;
  write(options: unknown): Pending;
  read(options: unknown): Pending<Buffer>;
  readText(options: unknown): Pending<string>;
}

export interface Lifecycle {
  getInfo(id: unknown): Pending<Fields>;
  isRunning(id: unknown): Pending<boolean>;
  kill(id: unknown): Pending;
  setTimeout(id: unknown, seconds: unknown): Pending;
  pause(id: unknown): Pending;
  resume(id: unknown): Pending;
}

export interface Platform {
  lifecycle(): Lifecycle;
  create(config: unknown, options: unknown): Pending<Fields>;
  list(v2: boolean, options: unknown): Pending<Fields[]>;
}

export interface Templates {
  list(): Pending<Fields[]>;
  get(id: unknown): Pending<Fields>;
  delete(id: unknown): Pending;
}

interface Parts {
  id: string;
  url: string;
  lifecycle: Lifecycle;
  processes: Link;
  filesystem: Link;
  code: Link;
  may_run_code: boolean;
  http: Http;
  ports: Http;
  address: Address;
}

interface Addon {
  init(dispatch: (questions: Question[]) => void): void;
  answer(id: number, value: unknown): void;
  refuse(id: number, error: unknown, meaning: unknown): void;
  cancel(ticket: number): void;
  setLogHandler(handler: unknown, level: unknown): void;
  printLogs(variable: string): void;
  setTransportHook(hook: unknown): void;
  Pipe: new (length: number | undefined) => Pipe;

  Sandbox: {
    create(host: Host, options: unknown): Pending<Opened>;
    connect(host: Host, id: unknown, options: unknown): Pending<Opened>;
    list(host: Host, options: unknown): Pending<Fields[]>;
    killById(host: Host, id: unknown, options: unknown): Pending;
    listSnapshots(host: Host, options: unknown): Pending<Fields[]>;
    deleteSnapshot(host: Host, id: unknown, options: unknown): Pending;
    assemble(parts: Parts): Sandbox;
  };
  Commands: { new (link: Link): Commands; parse(command: unknown, shell?: boolean): [string, string[]] };
  Files: new (link: Link, envdUrl: string) => Files;
  Code: new (link: Link, allowed: boolean, processes?: Link) => Code;
  Address: new (options: unknown) => Address;
  describeTools(): object[];
  runTool(sandbox: Sandbox, name: string, input: unknown, options: unknown): Pending<Fields>;
  errorCatalog(): [name: string, code: string, suggestion: string][];
  validate(model: string, data: unknown): Fields;
  aliases(): [field: string, alias: string][];
  createPayload(config: Fields): Fields;

  Auth: { apiKey(key: unknown): Auth; standIn(getHeaders: unknown, isAkSk: boolean): Auth };
  AkSk: new (id: unknown, secret: unknown) => AkSk;
  TokenManager: new () => TokenManager;
  Http: { new (host: Host, config: unknown, auth: Auth): Http; standIn(invoke: Invoke): Http };
  Link: {
    new (http: Http, url: unknown, token: Auth, calledDirectly: boolean, sandboxId?: string): Link;
    standIn(invoke: Invoke, closesStdin: boolean): Link;
  };
  Lifecycle: { standIn(invoke: Invoke): Lifecycle };
  Platform: new (http: Http, calledDirectly: boolean, unknownIfAbsent: boolean) => Platform;
  Templates: new (http: Http) => Templates;
  loadConfig(host: Host, overrides: unknown): [config: Fields, httpTimeoutConfigured: boolean, refusal: string | null];
  userFiles(host: Host): [toml: string, envs: string[]];
  envdUrl(config: Fields, sandboxId: unknown): string;
  chooseCredentials(settings: unknown, keyInEnvironment?: string): [key: string] | [id: string, secret: string];

  FrameParser: new () => { feed(bytes: unknown): Fields[]; pendingBytes(): number };
  encodeRequest(payload: unknown): Buffer;
  decodeResponse(bytes: unknown): Fields;
  decodeFrame(bytes: unknown): Fields | null;
  decodeBytes(bytes: unknown, encoding: unknown): string;
  rpcError(rpcPath: unknown, status: number, body: unknown): Failure;
  checkKeys(name: string, options: unknown, known: string[]): void;
  silenceGrace(): number;
  parseFileInfo(entry: unknown): Fields;
  unwrapEntry(reply: unknown): Fields;
  nameFromPath(path: unknown): string;
  parseWatchEvent(frame: unknown): Fields | null;
  parseProcessChunk(frame: unknown): Fields;
}

export const native = loadAddon() as Addon;
