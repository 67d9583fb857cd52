import { call } from "../bridge/call.js";
import { methodsOf, ownProtocols } from "../bridge/layers.js";
import { type Code, native } from "../bridge/native.js";
import type { EnvdToken, Layer } from "../layer-types.js";
import { Links } from "./links.js";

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
    ownProtocols.add(this, { client: http_client }, METHODS);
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

const METHODS = methodsOf(CodeInterpreterProtocol);
