import { call, type CallOptions, signalOf, sync } from "./bridge/call.js";
import { type Content, sending } from "./bridge/content.js";
import { linkLayer, unwrap } from "./bridge/layers.js";
import { type Files, native } from "./bridge/native.js";
import type { EnvdToken, Layer } from "./layer-types.js";
import { type FileInfo, toFileInfos, toWatchEvents, type WatchEvent } from "./models.js";
import { byteStream, nativeSource, readerOf, type StreamReader } from "./stream-reader.js";

export interface ReadOptions extends CallOptions {
  /** `utf-8` (the default), `utf-8-sig`, `ascii`, `latin-1`, or a web label such as `utf-16le` or `gbk`. */
  encoding?: string | null;
}

export interface TransferOptions extends CallOptions {
  /** Called a few times a second, and at the end. `total` is null if unknown. A throw stops the transfer. */
  on_progress?: ((bytes: number, total: number | null) => unknown) | null;
}

export interface FolderOptions extends TransferOptions {
  /** Patterns as in `.gitignore`, such as `node_modules`, `*.log` or `/build`. */
  exclude?: readonly string[] | null;
}

export interface ListOptions extends CallOptions {
  /** How many levels to list. Default: 1. */
  depth?: number | null;
}

export interface WatchOptions extends CallOptions {
  recursive?: boolean | null;
}

export interface UrlOptions extends CallOptions {
  /** Seconds until a signed URL stops working. Default: the sandbox's life. */
  expires_in?: number | null;
}

/**
 * Files in a sandbox. A relative path, or one with `~/`, starts at the home folder. A missing file is
 * `FileNotFoundError_`, a forbidden one `PermissionDeniedError`, and any other refusal `FileOperationError`.
 */
export class FilesModule {
  readonly #native: Files;

  constructor(
    envd_url: string,
    envd_token: EnvdToken,
    filesystem_protocol: Layer,
    _sandbox_protocol?: Layer | null,
    sandbox_id?: string | null,
    _capabilities?: Iterable<string> | null,
  ) {
    const envd = { url: envd_url, token: envd_token, sandboxId: sandbox_id ?? undefined };
    this.#native = unwrap(envd_url) ?? new native.Files(linkLayer(filesystem_protocol, envd), envd_url);
  }

  /** Up to 256 MiB of text. Throws `UnicodeDecodeError` if the file is not in that encoding. */
  read(path: string, options?: ReadOptions | null): Promise<string> {
    return call(() => this.#native.read(path, options), options);
  }

  /** Up to 256 MiB. */
  readBytes(path: string, options?: CallOptions | null): Promise<Buffer> {
    return call(() => this.#native.readBytes(path, options), options);
  }

  /** A file of any size, as a web stream. Read it to its end, or cancel it. */
  async readStream(path: string, options?: TransferOptions | null): Promise<ReadableStream<Uint8Array>> {
    return byteStream(await call(() => this.#native.readStream(path, options), options), options);
  }

  /** Creates or replaces a file, and makes its parent folders. */
  write(path: string, content: Content, options?: TransferOptions | null): Promise<void> {
    return call(() => sending((body) => this.#native.write(path, body(content), options)), options);
  }

  /** Writes many files, in a few requests where the provider allows. After a failure, some may have been written. */
  writeMany(files: readonly { path: string; content: Content }[], options?: CallOptions | null): Promise<void> {
    const start = (body: (content: unknown) => unknown) => {
      const entries = Array.isArray(files) ? files.map((file) => ({ ...file, content: body(file?.content) })) : files;
      return this.#native.writeMany(entries, options);
    };
    return call(() => sending(start), options);
  }

  /** A folder's entries; default `/`. A file has none. */
  async list(path?: string | null, options?: ListOptions | null): Promise<FileInfo[]> {
    return toFileInfos(await call(() => this.#native.list(path, options), options));
  }

  /** Throws if the sandbox gives no answer about the path. */
  exists(path: string, options?: CallOptions | null): Promise<boolean> {
    return call(() => this.#native.exists(path, options), options);
  }

  async getInfo(path: string, options?: CallOptions | null): Promise<FileInfo> {
    return toFileInfos(await call(() => this.#native.getInfo(path, options), options))[0]!;
  }

  /** Makes its parents too. Succeeds if the folder exists. */
  makeDir(path: string, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.makeDir(path, options), options);
  }

  /** Removes a file, or a folder and all in it. */
  remove(path: string, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.remove(path, options), options);
  }

  move(source: string, destination: string, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.rename(source, destination, options), options);
  }

  /** The same as `move`. */
  rename(source: string, destination: string, options?: CallOptions | null): Promise<void> {
    return this.move(source, destination, options);
  }

  /** Changes in a folder, until the reader is cancelled. */
  async watch(path: string, options?: WatchOptions | null): Promise<StreamReader<WatchEvent>> {
    return readerOf(nativeSource(await call(() => this.#native.watch(path, options), options), toWatchEvents, options));
  }

  /** Copies a file of any size from this machine. */
  upload(local: string, remote: string, options?: TransferOptions | null): Promise<void> {
    return call(() => this.#native.upload(local, remote, options), options);
  }

  /** Copies a file of any size to this machine. A failure leaves `local` as it was. */
  download(remote: string, local: string, options?: TransferOptions | null): Promise<void> {
    return call(() => this.#native.download(remote, local, options), options);
  }

  /** Copies what is in `local` into `remote`, with modes, links and empty folders. The sandbox needs `tar`. */
  uploadDir(local: string, remote: string, options?: FolderOptions | null): Promise<void> {
    return call(() => this.#native.uploadDir(local, remote, options), options);
  }

  /** The reverse of `uploadDir`. Nothing that the sandbox sends is written outside `local`. */
  downloadDir(remote: string, local: string, options?: FolderOptions | null): Promise<void> {
    return call(() => this.#native.downloadDir(remote, local, options), options);
  }

  /** A URL to POST the file to. On E2B it is signed; on Alibaba its user needs the access token. */
  async uploadUrl(path: string, options?: UrlOptions | null): Promise<string> {
    signalOf(options);
    return sync(() => this.#native.url(true, path, options));
  }

  /** A URL to GET the file from, as `uploadUrl`. */
  async downloadUrl(path: string, options?: UrlOptions | null): Promise<string> {
    signalOf(options);
    return sync(() => this.#native.url(false, path, options));
  }
}
