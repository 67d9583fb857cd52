import { call } from "../bridge/call.js";
import { checkKeys } from "../bridge/checks.js";
import { type Content, sending } from "../bridge/content.js";
import { methodsOf, ownProtocols } from "../bridge/layers.js";
import type { EnvdToken, Layer } from "../layer-types.js";
import { type FileInfo, toFileInfos, toWatchEvents, type WatchEvent } from "../models.js";
import { nativeSource, readerOf, type StreamReader } from "../stream-reader.js";
import { Links } from "./links.js";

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
    ownProtocols.add(this, { client: http_client }, METHODS);
  }

  async stat(envd_url: string, envd_token: EnvdToken, options: OfPath): Promise<FileInfo> {
    return toFileInfos(await call(() => this._links.to(envd_url, envd_token).stat(options)))[0]!;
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
    checkKeys(options, ["old_path", "new_path"]);
    const { old_path, new_path } = { ...options };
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

const METHODS = methodsOf(FilesystemProtocol);
