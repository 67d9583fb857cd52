import { sync } from "./bridge/call.js";
import { checkKeys } from "./bridge/checks.js";
import { type Columns, type Fields, native } from "./bridge/native.js";

export const ProcessChunkType = { STDOUT: "stdout", STDERR: "stderr", EXIT: "exit" } as const;
export type ProcessChunkType = (typeof ProcessChunkType)[keyof typeof ProcessChunkType];

export const FileType = { FILE: "file", DIRECTORY: "directory" } as const;
export type FileType = (typeof FileType)[keyof typeof FileType];

export const WatchEventType = {
  CREATED: "created",
  MODIFIED: "modified",
  DELETED: "deleted",
  RENAMED: "renamed",
} as const;
export type WatchEventType = (typeof WatchEventType)[keyof typeof WatchEventType];

export const SandboxStatus = {
  CREATING: "creating",
  RUNNING: "running",
  PAUSED: "paused",
  STOPPING: "stopping",
  STOPPED: "stopped",
  ERROR: "error",
} as const;
export type SandboxStatus = (typeof SandboxStatus)[keyof typeof SandboxStatus];

export interface DumpOptions {
  /** Use the wire's key where it differs, such as `sandboxID`. */
  by_alias?: boolean;
  exclude_none?: boolean;
}

const DATES = new Set(["started_at", "end_at", "modified", "timestamp"]);
const SECRETS = new Set(["envd_access_token", "api_key", "access_key_secret"]);

/**
 * A value with named fields. Unknown keys are dropped, numeric strings become numbers, and a bad value throws
 * `ValidationError`. Keys and tokens are not enumerable, so logs and `JSON.stringify` leave them out.
 */
export abstract class Model {
  /** @internal The Rust struct that validates it. */
  declare static readonly schema: string;

  constructor(data: object = {}) {
    const given = data instanceof Model ? data.modelDump() : data;
    const fields = sync(() => native.validate(new.target.schema, given));
    fill(this, fields);
  }

  static modelValidate<T>(this: new (data?: object) => T, data: unknown): T {
    return new this(data as object);
  }

  /** Every field, keys and tokens included. */
  modelDump(options?: DumpOptions | null): Record<string, unknown> {
    checkKeys(options, ["by_alias", "exclude_none"]);
    const { by_alias, exclude_none } = options ?? {};
    const hasAliases = this instanceof SandboxInfo || this instanceof SandboxConfig;
    const aliases = new Map(by_alias && hasAliases ? native.aliases() : []);
    const entries = Object.getOwnPropertyNames(this).map((key) => [aliases.get(key) ?? key, (this as Fields)[key]]);
    return Object.fromEntries(entries.filter(([, value]) => !exclude_none || value !== null));
  }
}

function fill<T extends object>(model: T, fields: Fields): T {
  for (const key in fields) {
    let value = fields[key];
    if (SECRETS.has(key))
      Object.defineProperty(model, key, {
        get: () => value,
        set(next) {
          value = next;
        },
      });
    else (model as Fields)[key] = value !== null && DATES.has(key) ? new Date(value as string) : value;
  }
  return model;
}

/** @internal A model from fields that Rust has already checked. */
export function adopt<T extends Model>(Class: { prototype: T }, fields: Fields): T {
  return fill(Object.create(Class.prototype), fields);
}

export class SandboxInfo extends Model {
  /** @internal */
  static override readonly schema: string = "SandboxInfo";
  declare sandbox_id: string;
  declare template: string;
  declare status: SandboxStatus;
  declare alias_name: string | null;
  declare envd_access_token: string | null;
  declare envd_version: string | null;
  declare envd_url: string | null;
  declare client_id: string | null;
  declare account_id: string | null;
  declare user_id: string | null;
  declare started_at: Date | null;
  declare end_at: Date | null;
  declare cpu_count: number | null;
  declare memory_mb: number | null;
  declare disk_size_mb: number | null;
  declare lifecycle: unknown;
  declare metadata: Record<string, string>;
  /** The lifetime, in seconds. */
  declare timeout: number;
  declare region: string;
}

export class SandboxConfig extends Model {
  /** @internal */
  static override readonly schema: string = "SandboxConfig";
  declare template: string;
  /** The lifetime: whole seconds, from 1 to 86400. */
  declare timeout: number;
  declare auto_pause: boolean;
  declare metadata: Record<string, string>;
  declare env_vars: Record<string, string>;
  declare cpu: number | null;
  /** MiB. */
  declare memory: number | null;
  /** MiB. */
  declare disk: number | null;
  declare gpu: string | number | null;
  declare secure: boolean;
  declare provider_options: Record<string, unknown>;

  /** The body of `POST /sandboxes`. */
  toCreatePayload(): Record<string, unknown> {
    return sync(() => native.createPayload(this.modelDump()));
  }
}

/** What every finished command has. `Output` is `Buffer` under `encoding: "buffer"`. */
export abstract class Outcome<Output = string> extends Model {
  declare stdout: Output;
  declare stderr: Output;
  /** Never 0 after a signal. */
  declare exit_code: number;
  /** Seconds. */
  declare execution_time: number;

  get success(): boolean {
    return this.exit_code === 0;
  }
}

export class ProcessResult<Output = string> extends Outcome<Output> {
  /** @internal */
  static override readonly schema: string = "ProcessResult";
  /** The signal that ended it, such as `"SIGKILL"`. */
  declare signal: string | null;
  /** Some output is missing: it was over the cap, or came while nobody was connected. */
  declare truncated: boolean;
  /** A local sandbox killed it, or one of its children, for going over `memory`. */
  declare out_of_memory: boolean;

  static {
    Object.defineProperties(this.prototype, {
      signal: { value: null, writable: true },
      truncated: { value: false, writable: true },
      out_of_memory: { value: false, writable: true },
    });
  }
}

export class CodeResult extends Outcome {
  /** @internal */
  static override readonly schema: string = "CodeResult";
  /** The interpreter's text result, or else stdout, trimmed. */
  declare text: string;
  declare output_files: unknown[];
}

export class CommandResult extends Outcome {
  /** @internal */
  static override readonly schema: string = "CommandResult";
  declare value: unknown;
}

/** A piece of a command's output. The first is empty and carries `pid`; the last has type `"exit"`. */
export class ProcessChunk<Output = string> extends Model {
  /** @internal */
  static override readonly schema: string = "ProcessChunk";
  declare type: ProcessChunkType;
  declare data: Output;
  declare exit_code: number | null;
  declare pid: number | null;
  /** Set on the exit chunk if the connection was cut for a while, so that some output may be missing. */
  declare truncated?: true;
  declare timestamp: Date | null;
}

export class ProcessInfo extends Model {
  /** @internal */
  static override readonly schema: string = "ProcessInfo";
  declare pid: number | string;
  declare command: string;
  declare status: string;
}

export class FileInfo extends Model {
  /** @internal */
  static override readonly schema: string = "FileInfo";
  declare name: string;
  declare path: string;
  /** A link has its target's type. */
  declare type: FileType;
  /** Bytes. */
  declare size: number;
  /** Null in a sandbox's answers, as the `abx` CLI expects. */
  declare modified: Date | null;
}

export class WatchEvent extends Model {
  /** @internal */
  static override readonly schema: string = "WatchEvent";
  declare type: WatchEventType;
  /** Relative to the watched folder. */
  declare path: string;
  declare old_path: string | null;
  declare timestamp: Date | null;
}

/** @internal */
export function toFileInfos([text, numbers]: Columns): FileInfo[] {
  const entries: FileInfo[] = [];
  for (let i = 0, at = 0; i < numbers.length; i += 5) {
    const entry: FileInfo = Object.create(FileInfo.prototype);
    entry.name = text.slice(at, (at += numbers[i]!));
    entry.path = text.slice(at, (at += numbers[i + 1]!));
    entry.type = numbers[i + 2] ? "directory" : "file";
    entry.size = numbers[i + 3]!;
    entry.modified = Number.isNaN(numbers[i + 4]) ? null : new Date(numbers[i + 4]!);
    entries.push(entry);
  }
  return entries;
}

const [EXIT, STARTED, EXIT_AFTER_GAP] = [2, 3, 4];
const CHUNK_TYPES = ["stdout", "stderr", "exit", "stdout", "exit"] as const;

/** @internal */
export function toChunks<Output>([data, numbers]: Columns<string | Buffer>): ProcessChunk<Output>[] {
  const chunks: ProcessChunk<Output>[] = [];
  for (let i = 0, at = 0; i < numbers.length; i += 2) {
    const kind = numbers[i]!;
    const value = numbers[i + 1]!;
    const end = kind < EXIT ? at + value : at;
    const chunk: ProcessChunk<Output> = Object.create(ProcessChunk.prototype);
    chunk.type = CHUNK_TYPES[kind]!;
    chunk.data = (typeof data === "string" ? data.slice(at, end) : data.subarray(at, end)) as Output;
    chunk.exit_code = kind === EXIT || kind === EXIT_AFTER_GAP ? value : null;
    chunk.pid = kind === STARTED ? value : null;
    chunk.timestamp = null;
    if (kind === EXIT_AFTER_GAP) chunk.truncated = true;
    chunks.push(chunk);
    at = end;
  }
  return chunks;
}

/** @internal */
export function toWatchEvents(events: Fields[]): WatchEvent[] {
  return events.map((event) => adopt(WatchEvent, event));
}
