// Generated from lib/ by `npm run build`.
/// <reference types="node" />
interface CallOptions {
    /** Aborting it stops the work, and the call rejects with its `reason`. One that is already aborted sends nothing. */
    signal?: AbortSignal | null;
}

/** Text, which is sent as UTF-8, or bytes. */
type Data = string | ArrayBufferView | ArrayBufferLike;
/** Data, a Blob, or a Node or web stream of data. A stream that is not read to its end is destroyed or cancelled. */
type Content = Data | {
    size: number;
    stream(): unknown;
} | AsyncIterable<Data> | {
    getReader(): unknown;
};

/** Anything that supplies a request's credentials, such as `ApiKeyAuth`, `AkSkAuth` or `EnvdTokenManager`. */
interface AuthProvider {
    getHeaders(): Record<string, string> | Promise<Record<string, string>>;
}
/** An `EnvdTokenManager`, anything else with `getHeaders`, or the bare token. */
type EnvdToken = AuthProvider | string | null;
/** A class from `abx-native/protocol`, or any object with those of its methods that get called. */
type Layer = object;

declare const ProcessChunkType: {
    readonly STDOUT: "stdout";
    readonly STDERR: "stderr";
    readonly EXIT: "exit";
};
type ProcessChunkType = (typeof ProcessChunkType)[keyof typeof ProcessChunkType];
declare const FileType: {
    readonly FILE: "file";
    readonly DIRECTORY: "directory";
};
type FileType = (typeof FileType)[keyof typeof FileType];
declare const WatchEventType: {
    readonly CREATED: "created";
    readonly MODIFIED: "modified";
    readonly DELETED: "deleted";
    readonly RENAMED: "renamed";
};
type WatchEventType = (typeof WatchEventType)[keyof typeof WatchEventType];
declare const SandboxStatus: {
    readonly CREATING: "creating";
    readonly RUNNING: "running";
    readonly PAUSED: "paused";
    readonly STOPPING: "stopping";
    readonly STOPPED: "stopped";
    readonly ERROR: "error";
};
type SandboxStatus = (typeof SandboxStatus)[keyof typeof SandboxStatus];
interface DumpOptions {
    /** Use the wire's key where it differs, such as `sandboxID`. */
    by_alias?: boolean;
    exclude_none?: boolean;
}
/**
 * A value with named fields. Unknown keys are dropped, numeric strings become numbers, and a bad value throws
 * `ValidationError`. Keys and tokens are not enumerable, so logs and `JSON.stringify` leave them out.
 */
declare abstract class Model {
    constructor(data?: object);
    static modelValidate<T>(this: new (data?: object) => T, data: unknown): T;
    /** Every field, keys and tokens included. */
    modelDump(options?: DumpOptions | null): Record<string, unknown>;
}
declare class SandboxInfo extends Model {
    sandbox_id: string;
    template: string;
    status: SandboxStatus;
    alias_name: string | null;
    envd_access_token: string | null;
    envd_version: string | null;
    envd_url: string | null;
    client_id: string | null;
    account_id: string | null;
    user_id: string | null;
    started_at: Date | null;
    end_at: Date | null;
    cpu_count: number | null;
    memory_mb: number | null;
    disk_size_mb: number | null;
    lifecycle: unknown;
    metadata: Record<string, string>;
    /** The lifetime, in seconds. */
    timeout: number;
    region: string;
}
declare class SandboxConfig extends Model {
    template: string;
    /** The lifetime: whole seconds, from 1 to 86400. */
    timeout: number;
    auto_pause: boolean;
    metadata: Record<string, string>;
    env_vars: Record<string, string>;
    cpu: number | null;
    /** MiB. */
    memory: number | null;
    /** MiB. */
    disk: number | null;
    gpu: string | number | null;
    secure: boolean;
    provider_options: Record<string, unknown>;
    /** The body of `POST /sandboxes`. */
    toCreatePayload(): Record<string, unknown>;
}
/** What every finished command has. `Output` is `Buffer` under `encoding: "buffer"`. */
declare abstract class Outcome<Output = string> extends Model {
    stdout: Output;
    stderr: Output;
    /** Never 0 after a signal. */
    exit_code: number;
    /** Seconds. */
    execution_time: number;
    get success(): boolean;
}
declare class ProcessResult<Output = string> extends Outcome<Output> {
    /** The signal that ended it, such as `"SIGKILL"`. */
    signal: string | null;
    /** Some output is missing: it was over the cap, or came while nobody was connected. */
    truncated: boolean;
    /** A local sandbox killed it, or one of its children, for going over `memory`. */
    out_of_memory: boolean;
}
declare class CodeResult extends Outcome {
    /** The interpreter's text result, or else stdout, trimmed. */
    text: string;
    output_files: unknown[];
}
declare class CommandResult extends Outcome {
    value: unknown;
}
/** A piece of a command's output. The first is empty and carries `pid`; the last has type `"exit"`. */
declare class ProcessChunk<Output = string> extends Model {
    type: ProcessChunkType;
    data: Output;
    exit_code: number | null;
    pid: number | null;
    /** Set on the exit chunk if the connection was cut for a while, so that some output may be missing. */
    truncated?: true;
    timestamp: Date | null;
}
declare class ProcessInfo extends Model {
    pid: number | string;
    command: string;
    status: string;
}
declare class FileInfo extends Model {
    name: string;
    path: string;
    /** A link has its target's type. */
    type: FileType;
    /** Bytes. */
    size: number;
    /** Null in a sandbox's answers, as the `abx` CLI expects. */
    modified: Date | null;
}
declare class WatchEvent extends Model {
    type: WatchEventType;
    /** Relative to the watched folder. */
    path: string;
    old_path: string | null;
    timestamp: Date | null;
}

interface ContextOptions extends CallOptions {
    /** `python` (the default), `javascript`, `typescript`, `shell` or `r`. */
    language?: string | null;
}
interface CodeOptions extends ContextOptions {
    /** As a command's `timeout`. Default: 30. */
    timeout?: number | null;
    /** From `createContext`, where the sandbox has a code interpreter. */
    context_id?: string | null;
    envs?: Record<string, string | undefined> | null;
    /** Called once with all of stdout, if there is any, before the call resolves. */
    on_stdout?: ((stdout: string) => unknown) | null;
    on_stderr?: ((stderr: string) => unknown) | null;
    on_result?: ((result: CodeResult) => unknown) | null;
}
/** Runs snippets of code: in the sandbox's code interpreter if it has one, else as a process. */
declare class CodeContextModule {
    constructor(sandbox_id: string, envd_url: string, envd_token: EnvdToken, code_protocol: Layer, capabilities?: Iterable<string> | null, process_protocol?: Layer | null);
    /** Code that fails does not throw; on `e2b` and `local` a missing interpreter does, as `CodeExecutionError`. */
    run(code: string, options?: CodeOptions | null): Promise<CodeResult>;
    /** Makes the next `run` ask for the code interpreter again, after a 404 said there was none. */
    resetCiAvailability(): void;
    createContext(options?: ContextOptions | null): Promise<Record<string, unknown>>;
    listContexts(options?: CallOptions | null): Promise<Record<string, unknown>[]>;
    restartContext(context_id: string, options?: CallOptions | null): Promise<Record<string, unknown>>;
    removeContext(context_id: string, options?: CallOptions | null): Promise<void>;
}

interface OutputCallbacks<Output = string> {
    /** Called with each piece of stdout, in order, and awaited. A throw kills the command and rejects with that value. */
    on_stdout?: ((data: Output) => unknown) | null;
    on_stderr?: ((data: Output) => unknown) | null;
}

/** Items as they arrive. Errors surface during iteration, and leaving a loop early closes the source. */
declare class StreamReader<T, Frame = never> implements AsyncIterableIterator<T> {
    /** Reads nothing until it is iterated. A frame for which `transform` throws is skipped. */
    constructor(frames: AsyncIterable<Frame>, transform: (frame: Frame) => T);
    [Symbol.asyncIterator](): this;
    next(): Promise<IteratorResult<T, undefined>>;
    return(): Promise<IteratorResult<T, undefined>>;
    /** All the items that are left. */
    collect(): Promise<T[]>;
    /** Stops reading and closes the source. Safe to repeat. */
    cancel(): Promise<void>;
    /** Does nothing: reading starts with iteration. */
    start(): this;
}

/**
 * A running command. Iterate it for the output, which sets the command's pace, or leave it and call `wait`.
 * Leaving a loop early disconnects, and kills nothing.
 */
declare class ProcessHandle<Output = string> extends StreamReader<ProcessChunk<Output>> {
    /** 0 only if the command timed out before the sandbox named it. */
    readonly pid: number;
    /** Handles come from `commands.start` and `commands.connect`. */
    constructor(following: never);
    /**
     * The result. Without `max_output_bytes` it holds up to 256 MiB of each stream, or 1 MiB once the handle has been
     * iterated; past that it keeps the head and the tail, and sets `truncated`. After a disconnect, it connects again.
     */
    wait(options?: CallOptions | null): Promise<ProcessResult<Output>>;
    /** Sends SIGKILL. Succeeds if the command has already ended. */
    kill(options?: CallOptions | null): Promise<void>;
    /** Sends 15 (SIGTERM, the default) or 9 (SIGKILL). */
    sendSignal(signal?: number, options?: CallOptions | null): Promise<void>;
    /** Writes to stdin. Inputs arrive in the order of the calls, awaited or not. */
    sendInput(data: Data, options?: CallOptions | null): Promise<void>;
    /** Closes stdin, after the input already sent. */
    closeStdin(options?: CallOptions | null): Promise<void>;
    /** Stops following the command, and drops its `timeout` and `deadline`. It runs on. */
    disconnect(): Promise<void>;
    /** `kill`, for `await using`. It never throws. */
    [Symbol.asyncDispose](): Promise<void>;
}

/** A line, which means what it means to `sh`; or a program and its arguments, which meet no shell. */
type Command = string | readonly string[];
/** A pid, as a number or in digits, or a tag. */
type ProcessSelector = number | bigint | string;
/** `"buffer"` gives exact bytes. Under `"utf-8"`, the default, other bytes become U+FFFD. */
type OutputEncoding = "utf-8" | "utf8" | "buffer";
type OutputOf<E extends OutputEncoding> = E extends "buffer" ? Buffer : string;
interface OutputOptions<E extends OutputEncoding = "utf-8"> extends CallOptions {
    encoding?: E | null;
    /** Each stream keeps its head and its tail within this. The command finishes, and the result sets `truncated`. */
    max_output_bytes?: number | null;
}
interface StreamOptions<E extends OutputEncoding = "utf-8"> extends OutputOptions<E> {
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
interface StartOptions<E extends OutputEncoding = "utf-8"> extends StreamOptions<E>, OutputCallbacks<OutputOf<E>> {
}
interface RunOptions<E extends OutputEncoding = "utf-8"> extends StartOptions<E> {
    background?: false | null;
}
interface BackgroundOptions<E extends OutputEncoding = "utf-8"> extends StartOptions<E> {
    /** Makes `run` act as `start`. */
    background: true;
}
interface ConnectOptions<E extends OutputEncoding = "utf-8"> extends OutputOptions<E>, OutputCallbacks<OutputOf<E>> {
}
/** Runs commands in a sandbox. */
declare class CommandsModule {
    constructor(envd_url: string, envd_token: EnvdToken, process_protocol: Layer, _capabilities?: Iterable<string> | null);
    /** The program and the arguments that a command is sent as. */
    static _parseCmd(command: Command, shell?: boolean): [cmd: string, args: string[]];
    /**
     * Runs a command to its end. A non-zero exit does not throw. Past 256 MiB of output it kills the command and throws:
     * use `stream` or `max_output_bytes` for more.
     */
    run<E extends OutputEncoding = "utf-8">(command: Command, options: BackgroundOptions<E>): Promise<ProcessHandle<OutputOf<E>>>;
    run<E extends OutputEncoding = "utf-8">(command: Command, options?: RunOptions<E> | null): Promise<ProcessResult<OutputOf<E>>>;
    run<E extends OutputEncoding = "utf-8">(command: Command, options: StartOptions<E> & {
        background: boolean;
    }): Promise<ProcessResult<OutputOf<E>> | ProcessHandle<OutputOf<E>>>;
    /** Resolves once the command runs, with stdin open. Aborting `signal` later still kills it. */
    start<E extends OutputEncoding = "utf-8">(command: Command, options?: StartOptions<E> | null): Promise<ProcessHandle<OutputOf<E>>>;
    /** Yields the output as it comes, at the reader's pace. Leaving the loop early kills nothing; aborting does. */
    stream<E extends OutputEncoding = "utf-8">(command: Command, options?: StreamOptions<E> | null): AsyncGenerator<ProcessChunk<OutputOf<E>>, void>;
    /** Attaches to a running command, from any process. Earlier output is not replayed, and an abort only disconnects. */
    connect<E extends OutputEncoding = "utf-8">(pid: ProcessSelector, options?: ConnectOptions<E> | null): Promise<ProcessHandle<OutputOf<E>>>;
    /** The commands that are running. */
    list(options?: CallOptions | null): Promise<ProcessInfo[]>;
    /** Sends SIGKILL. Throws `EnvdRpcError` if there is no such process. */
    kill(pid: ProcessSelector, options?: CallOptions | null): Promise<void>;
    /** Sends 15 (SIGTERM, the default) or 9 (SIGKILL). Any other is a `ValueError`. */
    sendSignal(pid: ProcessSelector, signal?: number | null, options?: CallOptions | null): Promise<void>;
    /** Writes to stdin. Inputs arrive in the order of the calls, awaited or not. */
    sendInput(pid: ProcessSelector, data: Data, options?: CallOptions | null): Promise<void>;
    /** The same as `sendInput`. */
    sendStdin(pid: ProcessSelector, data: Data, options?: CallOptions | null): Promise<void>;
    /** Closes stdin, after the input already sent. */
    closeStdin(pid: ProcessSelector, options?: CallOptions | null): Promise<void>;
}

interface SandboxErrorOptions {
    code?: string | null;
    suggestion?: string | null;
    docs_url?: string | null;
    cause?: unknown;
}
/** Takes its `name` from its class, early enough for the stack trace to show it. */
declare class NamedError extends Error {
}
/** The base of every error that has a `code`. A subclass's static fields are its instances' defaults. */
declare class SandboxError extends NamedError {
    static code: string;
    static suggestion: string;
    static docs_url: string;
    code: string;
    /** What to try next. May be empty. */
    suggestion: string;
    docs_url: string;
    /** What a command had printed when it failed. */
    stdout?: string;
    stderr?: string;
    /** Some of that output is missing. */
    truncated?: true;
    constructor(message?: string, options?: SandboxErrorOptions | null);
    toDict(): {
        code: string;
        message: string;
        suggestion: string;
        docs_url: string;
    };
    toString(): string;
}
declare class AuthenticationError extends SandboxError {
}
declare class InvalidAPIKeyError extends AuthenticationError {
}
declare class TokenExpiredError extends AuthenticationError {
}
declare class InvalidCredentialsError extends AuthenticationError {
}
declare class TokenExchangeError extends AuthenticationError {
}
declare class SandboxCreationError extends SandboxError {
}
declare class TemplateNotFoundError extends SandboxCreationError {
}
declare class QuotaExceededError extends SandboxCreationError {
}
declare class RegionUnavailableError extends SandboxCreationError {
}
declare class TemplateParseError extends SandboxCreationError {
}
declare class SandboxNotFoundError extends SandboxError {
}
declare class ExecutionError extends SandboxError {
}
declare class CommandTimeoutError extends ExecutionError {
}
declare class ProcessError extends ExecutionError {
    exit_code: number;
    stdout: string;
    stderr: string;
    constructor(message?: string, options?: SandboxErrorOptions & {
        exit_code?: number;
        stdout?: string;
        stderr?: string;
    });
}
declare class CodeExecutionError extends ExecutionError {
}
declare class CapabilityNotSupportedError extends ExecutionError {
    capability: string;
    constructor(capability: string, options?: SandboxErrorOptions & {
        message?: string | null;
    });
}
declare class CommandNotFoundError extends ExecutionError {
    command_name: string;
    server_status: string | null;
    constructor(command_name: string, options?: SandboxErrorOptions & {
        message?: string;
        server_status?: string | null;
    });
}
interface EnvdRpcErrorOptions extends SandboxErrorOptions {
    status_code?: number;
    rpc_path?: string;
    envd_error?: Record<string, unknown> | null;
    body_text?: string;
}
declare class EnvdRpcError extends ExecutionError {
    status_code: number;
    rpc_path: string;
    /** The reply, if it was a JSON object. */
    envd_error: Record<string, unknown> | null;
    /** The reply's first 500 characters. */
    body_text: string;
    constructor(message?: string, options?: EnvdRpcErrorOptions);
}
declare class FileOperationError extends SandboxError {
}
declare class FileNotFoundError_ extends FileOperationError {
}
declare class PermissionDeniedError extends FileOperationError {
}
declare class NetworkError extends SandboxError {
}
declare class ConnectionError_ extends NetworkError {
}
/** The names of `SandboxError` and its subclasses. */
declare const __all__: readonly string[];
/** A command line's exit code: 3 for authentication, 4 for not found, 5 for a command timeout, 6 for quota, else 1. */
declare function exitCodeFor(error: unknown): number;
/** An argument of the right type that cannot be used. */
declare class ValueError extends NamedError {
}
/** A model's field is missing or wrong. */
declare class ValidationError extends ValueError {
}
/** A file is not text in the encoding that was asked for. */
declare class UnicodeDecodeError extends ValueError {
}
/** An unknown encoding. */
declare class LookupError extends NamedError {
}
declare class NotImplementedError extends NamedError {
}

interface ReadOptions extends CallOptions {
    /** `utf-8` (the default), `utf-8-sig`, `ascii`, `latin-1`, or a web label such as `utf-16le` or `gbk`. */
    encoding?: string | null;
}
interface TransferOptions extends CallOptions {
    /** Called a few times a second, and at the end. `total` is null if unknown. A throw stops the transfer. */
    on_progress?: ((bytes: number, total: number | null) => unknown) | null;
}
interface FolderOptions extends TransferOptions {
    /** Patterns as in `.gitignore`, such as `node_modules`, `*.log` or `/build`. */
    exclude?: readonly string[] | null;
}
interface ListOptions extends CallOptions {
    /** How many levels to list. Default: 1. */
    depth?: number | null;
}
interface WatchOptions extends CallOptions {
    recursive?: boolean | null;
}
interface UrlOptions extends CallOptions {
    /** Seconds until a signed URL stops working. Default: the sandbox's life. */
    expires_in?: number | null;
}
/**
 * Files in a sandbox. A relative path, or one with `~/`, starts at the home folder. A missing file is
 * `FileNotFoundError_`, a forbidden one `PermissionDeniedError`, and any other refusal `FileOperationError`.
 */
declare class FilesModule {
    constructor(envd_url: string, envd_token: EnvdToken, filesystem_protocol: Layer, _sandbox_protocol?: Layer | null, sandbox_id?: string | null, _capabilities?: Iterable<string> | null);
    /** Up to 256 MiB of text. Throws `UnicodeDecodeError` if the file is not in that encoding. */
    read(path: string, options?: ReadOptions | null): Promise<string>;
    /** Up to 256 MiB. */
    readBytes(path: string, options?: CallOptions | null): Promise<Buffer>;
    /** A file of any size, as a web stream. Read it to its end, or cancel it. */
    readStream(path: string, options?: TransferOptions | null): Promise<ReadableStream<Uint8Array>>;
    /** Creates or replaces a file, and makes its parent folders. */
    write(path: string, content: Content, options?: TransferOptions | null): Promise<void>;
    /** Writes many files, in a few requests where the provider allows. After a failure, some may have been written. */
    writeMany(files: readonly {
        path: string;
        content: Content;
    }[], options?: CallOptions | null): Promise<void>;
    /** A folder's entries; default `/`. A file has none. */
    list(path?: string | null, options?: ListOptions | null): Promise<FileInfo[]>;
    /** Throws if the sandbox gives no answer about the path. */
    exists(path: string, options?: CallOptions | null): Promise<boolean>;
    getInfo(path: string, options?: CallOptions | null): Promise<FileInfo>;
    /** Makes its parents too. Succeeds if the folder exists. */
    makeDir(path: string, options?: CallOptions | null): Promise<void>;
    /** Removes a file, or a folder and all in it. */
    remove(path: string, options?: CallOptions | null): Promise<void>;
    move(source: string, destination: string, options?: CallOptions | null): Promise<void>;
    /** The same as `move`. */
    rename(source: string, destination: string, options?: CallOptions | null): Promise<void>;
    /** Changes in a folder, until the reader is cancelled. */
    watch(path: string, options?: WatchOptions | null): Promise<StreamReader<WatchEvent>>;
    /** Copies a file of any size from this machine. */
    upload(local: string, remote: string, options?: TransferOptions | null): Promise<void>;
    /** Copies a file of any size to this machine. A failure leaves `local` as it was. */
    download(remote: string, local: string, options?: TransferOptions | null): Promise<void>;
    /** Copies what is in `local` into `remote`, with modes, links and empty folders. The sandbox needs `tar`. */
    uploadDir(local: string, remote: string, options?: FolderOptions | null): Promise<void>;
    /** The reverse of `uploadDir`. Nothing that the sandbox sends is written outside `local`. */
    downloadDir(remote: string, local: string, options?: FolderOptions | null): Promise<void>;
    /** A URL to POST the file to. On E2B it is signed; on Alibaba its user needs the access token. */
    uploadUrl(path: string, options?: UrlOptions | null): Promise<string>;
    /** A URL to GET the file from, as `uploadUrl`. */
    downloadUrl(path: string, options?: UrlOptions | null): Promise<string>;
}

type LogLevel = "error" | "warn" | "info" | "debug";
/** Hands each log line at `level` or above to `handler`; null stops that. Lines hold no keys or tokens. */
declare function setLogHandler(handler: ((level: LogLevel, message: string) => unknown) | null, level?: LogLevel): void;

type HeadersInit = Record<string, string> | Iterable<readonly [string, string]>;
/** Header names are case-insensitive. Logging it shows none of the values. */
declare class Headers implements Iterable<[string, string]> {
    constructor(init?: HeadersInit | null);
    get(name: string): string | null;
    has(name: string): boolean;
    [Symbol.iterator](): Iterator<[string, string]>;
}
declare class RequestUrl extends URL {
    /** Decoded, and without the query. */
    get path(): string;
}
declare class Request {
    readonly method: string;
    readonly url: RequestUrl;
    readonly headers: Headers;
    readonly content: Buffer;
    constructor(method: string, url: string | URL, init?: {
        headers?: HeadersInit;
        content?: string | Uint8Array;
    });
}
interface ResponseInit {
    json?: unknown;
    text?: string | null;
    /** An iterable is pulled as the reader asks, and closed if the reader stops early. */
    content?: string | Uint8Array | AsyncIterable<string | Uint8Array> | null;
    headers?: HeadersInit | null;
    request?: Request | null;
}
declare class Response {
    readonly status_code: number;
    readonly headers: Headers;
    /** Empty if the body is an iterable. */
    readonly content: Buffer;
    readonly request: Request | null;
    constructor(status_code: number, { json, text, content, headers, request }?: ResponseInit);
    get text(): string;
    get is_success(): boolean;
    json(): unknown;
}

interface NetworkOptions {
    sandbox_id: string;
    domain: string;
    /** Default: true. */
    secure?: boolean | null;
    access_token?: string | null;
}
interface WaitForPortOptions extends CallOptions {
    /** Seconds, after which it throws `CommandTimeoutError`. Default: 60. */
    timeout?: number | null;
    /** The server. If it exits first, the wait throws `ProcessError` with its output. */
    process?: ProcessHandle<string | Buffer> | null;
}
interface FetchOptions extends CallOptions {
    method?: string | null;
    headers?: HeadersInit | null;
    body?: Content | URLSearchParams | FormData | null;
}
/** The global `Response` of `fetch`. */
type FetchResponse = Awaited<ReturnType<typeof fetch>>;
/** Reaches servers that run inside a sandbox. */
declare class NetworkModule {
    constructor(options: NetworkOptions);
    /** `<port>-<id>.<domain>`. A local sandbox has no host names: use `expose`. */
    getHost(port: number): string;
    getUrl(port: number): string;
    /** What a request to `getUrl` must carry. */
    getAccessHeaders(): Record<string, string>;
    /** A URL that this machine can open: `getUrl` on a cloud, and a loopback port for a local sandbox. */
    expose(port: number, options?: CallOptions | null): Promise<string>;
    /** Resolves once something listens on the TCP port. */
    waitForPort(port: number, options?: WaitForPortOptions | null): Promise<void>;
    /** An HTTP request to a server inside. Redirects are not followed, and a closed port is `ConnectionError_`. */
    fetch(port: number, path?: string, init?: FetchOptions | null): Promise<FetchResponse>;
}

type Provider = "alicloud-express" | "e2b" | "local";
/** Where a sandbox lives, and how to sign in. An option that the provider lacks throws `CapabilityNotSupportedError`. */
interface ProviderOptions extends CallOptions {
    /** Default: `ABX_PROVIDER`, else `"alicloud-express"`. */
    provider?: Provider | null;
    api_key?: string | null;
    api_url?: string | null;
    domain?: string | null;
    /** Alibaba only. */
    region?: string | null;
    access_key_id?: string | null;
    access_key_secret?: string | null;
    /** Supplies the platform's headers in place of a key. */
    auth?: AuthProvider | null;
    /** E2B only: one gateway for all sandboxes. */
    sandbox_url?: string | null;
    /** Seconds that a connection, a write or a read may stall. Default: `ABX_HTTP_TIMEOUT`, else 30. */
    http_timeout?: number | null;
    /** How often to try again what was never sent or is harmless to repeat, within 10 s of waiting. Default: 3. */
    max_retries?: number | null;
    /** Seconds before the first retry, doubled each time. Default: 0.25. */
    retry_base_delay?: number | null;
}
interface ConnectSandboxOptions extends ProviderOptions {
    /** Renews the lifetime until `close` or `kill`, or until the sandbox and its modules are no longer in use. */
    keep_alive?: boolean | null;
}
/** A folder or file of this machine, seen inside a local sandbox. */
interface Mount {
    host: string;
    /** Absolute. */
    path: string;
    /** Default: false. */
    writable?: boolean | null;
    /** Lets a writable mount's `.git` be changed, and so lets the sandbox plant hooks that this machine runs. */
    writable_git?: boolean | null;
}
/** `"host"` is this machine's network for a local sandbox, and the open internet on E2B. */
type NetworkPolicy = "none" | "host" | {
    allow: readonly string[];
};
interface CreateOptions extends ConnectSandboxOptions {
    /** A template, or a snapshot's id. Default: `"base"`. */
    template?: string | null;
    /** The lifetime: whole seconds, from 1 to 86400. Default: 300. */
    timeout?: number | null;
    /** `http_timeout` for this one request. */
    request_timeout?: number | null;
    /** Default: true. False addresses Alibaba's ports over plain HTTP, and gives an E2B sandbox no access token. */
    secure?: boolean | null;
    metadata?: Record<string, string | undefined> | null;
    /** Variables for every command. */
    envs?: Record<string, string | undefined> | null;
    /** Whole cores. */
    cpu?: number | null;
    /** MiB. */
    memory?: number | null;
    /** MiB. */
    disk?: number | null;
    gpu?: string | number | null;
    /** Accepted for the `abx` CLI, and never sent. */
    description?: string | null;
    /** Default: `"none"` for a local sandbox, and the service's own on E2B. */
    network?: NetworkPolicy | null;
    /** Local only. */
    mounts?: readonly Mount[] | null;
}
interface ListSandboxesOptions extends ProviderOptions {
    status?: SandboxStatus | null;
    /** Only those that have all of these. */
    metadata?: Record<string, string | undefined> | null;
    /** Default: all of them, fetched 100 at a time. */
    limit?: number | null;
    offset?: number | null;
}
interface ServerOptions extends CallOptions {
    /** Default: 9000. */
    server_port?: number | null;
}
/** The layers of a `Sandbox` that is built by hand. A protocol that is left out is ours, on `http_client`. */
interface SandboxParts {
    info: SandboxInfo;
    config?: object | null;
    http_client: Layer;
    auth?: AuthProvider | null;
    envd_token: EnvdToken;
    sandbox_protocol?: Layer | null;
    process_protocol?: Layer | null;
    filesystem_protocol?: Layer | null;
    code_interpreter_protocol?: Layer | null;
    domain?: string | null;
    secure?: boolean | null;
    resolved_capabilities?: Iterable<string> | {
        capabilities: Iterable<string>;
    } | null;
    declared_capabilities?: Iterable<string> | null;
    provider_id?: string | null;
}
/** What a sandbox is using now. Sizes are bytes, and null where the sandbox does not report them. */
interface Metrics {
    cpu_count: number;
    cpu_used_pct: number;
    mem_total: number | null;
    mem_used: number | null;
    disk_total: number | null;
    disk_used: number | null;
}
interface SnapshotInfo {
    snapshot_id: string;
    /** Null on E2B, as `created_at` is. */
    sandbox_id: string | null;
    created_at: Date | null;
}

interface TerminalOptions extends CallOptions {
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
/** A shell on a real PTY. Send `"\x03"` for Ctrl-C. */
declare class Terminal {
    /** Terminals come from `sandbox.getTerminal`. */
    constructor(process: never);
    get pid(): number | null;
    /** False once the shell has exited, or the terminal is closed. */
    get is_connected(): boolean;
    /** Types `text`. Inputs arrive in the order of the calls, awaited or not. */
    send(text: string, options?: CallOptions | null): Promise<void>;
    sendBytes(data: Data, options?: CallOptions | null): Promise<void>;
    /** The next output. Null if none comes within `timeout` seconds, or the terminal has ended. */
    receive(timeout?: number | null, options?: CallOptions | null): Promise<string | null>;
    /** Yields the output until the terminal ends. Leaving the loop early keeps it open. */
    outputStream(options?: CallOptions | null): AsyncGenerator<string, void>;
    resize(cols: number, rows: number, options?: CallOptions | null): Promise<void>;
    /** The shell's result, once it exits. */
    wait(options?: CallOptions | null): Promise<ProcessResult>;
    /** Kills the shell. Safe to repeat. */
    close(): Promise<void>;
    [Symbol.asyncDispose](): Promise<void>;
}

/** A tool for a model. The first three fields are what model APIs take. */
interface Tool {
    name: string;
    description: string;
    input_schema: {
        type: "object";
        properties: Record<string, object>;
        required: string[];
        additionalProperties: false;
    };
    /**
     * Takes the model's input, and gives JSON for it to read. A failure, bad input included, does not throw: it gives
     * `{ error, suggestion }`. Text past 30,000 bytes is cut, and then `truncated` is true.
     */
    run(input: unknown, options?: CallOptions | null): Promise<Record<string, unknown>>;
}

/** A place to run commands and keep files: on Alibaba's Agent Sandbox, on E2B, or confined on this machine. */
declare class Sandbox {
    /** For plugins and tests. Others use `create` or `connect`. */
    constructor(parts: SandboxParts);
    /** A create that fails or is aborted leaves no sandbox running. */
    static create(options?: CreateOptions | null): Promise<Sandbox>;
    static create(template: string | null | undefined, options?: CreateOptions | null): Promise<Sandbox>;
    /** Reaches a sandbox that exists, from any process. It changes neither its lifetime nor its state. */
    static connect(sandbox_id: string, options?: ConnectSandboxOptions | null): Promise<Sandbox>;
    static connect(options: ConnectSandboxOptions & {
        sandbox_id: string;
    }): Promise<Sandbox>;
    static list(options?: ListSandboxesOptions | null): Promise<SandboxInfo[]>;
    /** Succeeds if the sandbox is already gone. */
    static killById(sandbox_id: string, options?: ProviderOptions | null): Promise<void>;
    static listSnapshots(options?: ProviderOptions | null): Promise<SnapshotInfo[]>;
    static deleteSnapshot(snapshot_id: string, options?: ProviderOptions | null): Promise<void>;
    get id(): string;
    /** As last seen. `refreshInfo` and `isRunning` ask the provider. */
    get status(): SandboxStatus;
    /** The URL of the sandbox's envd. */
    get url(): string;
    get info(): SandboxInfo;
    get provider(): string;
    get capabilities(): Set<string>;
    get commands(): CommandsModule;
    get files(): FilesModule;
    get network(): NetworkModule;
    get code(): CodeContextModule;
    /** Ends the sandbox and deletes its files, then closes its connections. Safe to repeat. */
    kill(options?: CallOptions | null): Promise<void>;
    /** Lets go of idle connections, and ends `keep_alive`. The sandbox runs on, and a later call connects again. */
    close(): Promise<void>;
    /** Sets the lifetime to this many seconds from now, which may shorten it. */
    setTimeout(seconds: number, options?: CallOptions | null): Promise<void>;
    /** False if it is gone or paused. Throws if the provider gives no answer. */
    isRunning(options?: CallOptions | null): Promise<boolean>;
    pause(options?: CallOptions | null): Promise<void>;
    resume(options?: CallOptions | null): Promise<void>;
    /** Replaces `info` with the provider's, and returns it. */
    refreshInfo(options?: CallOptions | null): Promise<SandboxInfo>;
    /** Saves the sandbox, and resolves to an id that `create` takes as its `template`. Not on Alibaba. */
    createSnapshot(options?: CallOptions | null): Promise<string>;
    getMetrics(options?: CallOptions | null): Promise<Metrics>;
    /** The same as `code.run`. */
    runCode(code: string, options?: CodeOptions | null): Promise<CodeResult>;
    /** Tools that let a model run commands and code here, and read, write, edit, list and search files. */
    tools(): Tool[];
    /** Starts a shell on a PTY. */
    getTerminal(options?: TerminalOptions | null): Promise<Terminal>;
    /** The named commands of a `SandboxServer` that runs inside. */
    listCommands(options?: ServerOptions | null): Promise<Record<string, unknown>[]>;
    /** Runs one of `listCommands`. One that fails gives `exit_code` 1; an unknown one throws `CommandNotFoundError`. */
    runCommand(name: string, kwargs?: Record<string, unknown> | null, options?: ServerOptions | null): Promise<CommandResult>;
    /** Always throws `NotImplementedError`, as the `abx` CLI expects. Use `files.uploadUrl`. */
    getUploadUrl(_path?: string): Promise<never>;
    /** Always throws `NotImplementedError`, as the `abx` CLI expects. Use `files.downloadUrl`. */
    getDownloadUrl(_path?: string): Promise<never>;
    /** `kill`, for `await using`. It never throws. */
    [Symbol.asyncDispose](): Promise<void>;
    __aenter__(): Promise<this>;
    __aexit__(..._error: unknown[]): Promise<void>;
}

/** Throws `UnicodeDecodeError` for bytes outside the encoding, and `LookupError` for an unknown encoding. */
declare function decodeBytes(bytes: Uint8Array, encoding?: string): string;

/** The base of failures that no layer gave a meaning to. These are not `SandboxError`s. */
declare class HTTPError extends NamedError {
    request: Request | null;
    constructor(message?: string, options?: {
        request?: Request | null;
    });
    toString(): string;
}
/** A reply outside 2xx. */
declare class HTTPStatusError extends HTTPError {
    response: Response;
    constructor(message: string, options: {
        request?: Request | null;
        response: Response;
    });
}
declare class RequestError extends HTTPError {
}
declare class TransportError extends RequestError {
}
declare class TimeoutException extends TransportError {
}

export { AuthenticationError, CapabilityNotSupportedError, CodeContextModule, CodeExecutionError, CodeResult, CommandNotFoundError, CommandResult, CommandTimeoutError, CommandsModule, ConnectionError_, EnvdRpcError, ExecutionError, FileInfo, FileNotFoundError_, FileOperationError, FileType, FilesModule, HTTPError, HTTPStatusError, InvalidAPIKeyError, InvalidCredentialsError, LookupError, NetworkError, NetworkModule, NotImplementedError, PermissionDeniedError, ProcessChunk, ProcessChunkType, ProcessError, ProcessHandle, ProcessInfo, ProcessResult, QuotaExceededError, RegionUnavailableError, Sandbox, SandboxConfig, SandboxCreationError, SandboxError, SandboxInfo, SandboxNotFoundError, SandboxStatus, StreamReader, TemplateNotFoundError, TemplateParseError, Terminal, TimeoutException, TokenExchangeError, TokenExpiredError, UnicodeDecodeError, ValidationError, ValueError, WatchEvent, WatchEventType, __all__, decodeBytes, exitCodeFor, setLogHandler };
export type { AuthProvider, BackgroundOptions, CallOptions, CodeOptions, Command, ConnectOptions, ConnectSandboxOptions, Content, ContextOptions, CreateOptions, Data, DumpOptions, EnvdRpcErrorOptions, EnvdToken, FetchOptions, FetchResponse, FolderOptions, Layer, ListOptions, ListSandboxesOptions, LogLevel, Metrics, Mount, NetworkOptions, NetworkPolicy, OutputCallbacks, OutputEncoding, OutputOf, OutputOptions, ProcessSelector, Provider, ProviderOptions, ReadOptions, RunOptions, SandboxErrorOptions, SandboxParts, ServerOptions, SnapshotInfo, StartOptions, StreamOptions, TerminalOptions, Tool, TransferOptions, UrlOptions, WaitForPortOptions, WatchOptions };
