import { call } from "../bridge/call.js";
import { checkKeys } from "../bridge/checks.js";
import { httpLayer, methodsOf, ownProtocols, plain } from "../bridge/layers.js";
import { native, type Platform, type Templates } from "../bridge/native.js";
import type { Layer } from "../layer-types.js";
import { adopt, type SandboxConfig, SandboxInfo, type SandboxStatus } from "../models.js";

export interface PageOptions {
  status?: SandboxStatus | null;
  /** Default: 100. */
  limit?: number | null;
  offset?: number | null;
}

/** The platform's `/sandboxes`. A 404 about one sandbox is `SandboxNotFoundError`. */
export class SandboxProtocol {
  /** @internal */
  readonly _client: Layer;
  /** @internal */
  readonly _unknownIfAbsent: boolean;

  /** Under `unknownIfAbsent`, an absent `region` is `""` and an absent `timeout` 0. */
  constructor(http_client: Layer, options?: { unknownIfAbsent?: boolean } | null) {
    checkKeys(options, ["unknownIfAbsent"]);
    const unknownIfAbsent = options?.unknownIfAbsent ?? false;
    this._client = http_client;
    this._unknownIfAbsent = unknownIfAbsent;
    ownProtocols.add(this, { client: http_client, unknownIfAbsent }, METHODS);
  }

  /** @internal */
  get _native(): Platform {
    return new native.Platform(httpLayer(this._client), true, this._unknownIfAbsent);
  }

  async create(config: SandboxConfig, options?: { request_timeout?: number | null }): Promise<SandboxInfo> {
    return adopt(SandboxInfo, await call(() => this._native.create(plain(config), options)));
  }

  async list(options?: PageOptions): Promise<SandboxInfo[]> {
    return (await call(() => this._native.list(false, options))).map((fields) => adopt(SandboxInfo, fields));
  }

  async listV2(options?: PageOptions): Promise<SandboxInfo[]> {
    return (await call(() => this._native.list(true, options))).map((fields) => adopt(SandboxInfo, fields));
  }

  async getInfo(sandbox_id: string): Promise<SandboxInfo> {
    return adopt(SandboxInfo, await call(() => this._native.lifecycle().getInfo(sandbox_id)));
  }

  connect(sandbox_id: string): Promise<SandboxInfo> {
    return this.getInfo(sandbox_id);
  }

  /** False on any failure. */
  isRunning(sandbox_id: string): Promise<boolean> {
    return call(() => this._native.lifecycle().isRunning(sandbox_id));
  }

  /** A 404 only logs a warning. */
  kill(sandbox_id: string): Promise<void> {
    return call(() => this._native.lifecycle().kill(sandbox_id));
  }

  setTimeout(sandbox_id: string, seconds: number): Promise<void> {
    return call(() => this._native.lifecycle().setTimeout(sandbox_id, seconds));
  }

  pause(sandbox_id: string): Promise<void> {
    return call(() => this._native.lifecycle().pause(sandbox_id));
  }

  resume(sandbox_id: string): Promise<void> {
    return call(() => this._native.lifecycle().resume(sandbox_id));
  }
}

const METHODS = methodsOf(SandboxProtocol);

/** The platform's `/templates`, as its own JSON. */
export class TemplateProtocol {
  /** @internal */
  readonly _client: Layer;

  constructor(http_client: Layer) {
    this._client = http_client;
  }

  /** @internal */
  get _native(): Templates {
    return new native.Templates(httpLayer(this._client));
  }

  list(): Promise<Record<string, unknown>[]> {
    return call(() => this._native.list());
  }

  get(template_id: string): Promise<Record<string, unknown>> {
    return call(() => this._native.get(template_id));
  }

  /** A 404 only logs a warning. */
  delete(template_id: string): Promise<void> {
    return call(() => this._native.delete(template_id));
  }
}
