import { sync } from "../bridge/call.js";
import { host } from "../bridge/host.js";
import { native } from "../bridge/native.js";
import { refusals } from "./refusals.js";
import { adopt, Model } from "../models.js";

/** How to reach Alibaba's service. The constructor reads no environment: `loadConfig` does. Times are seconds. */
export class TransportConfig extends Model {
  /** @internal */
  static override readonly schema: string = "TransportConfig";
  declare api_url: string;
  declare domain: string;
  declare region: string;
  declare api_key: string | null;
  declare access_key_id: string | null;
  declare access_key_secret: string | null;
  /** How long a connection, a write or a read may stall. */
  declare http_timeout: number;
  declare http2: boolean;
  /** For `Sandbox`, as `retry_base_delay` is. A hand-made `HttpClient` retries nothing. */
  declare max_retries: number;
  declare retry_base_delay: number;
  /** How many calls run at once. Streams and downloads are not counted. */
  declare max_connections: number;
  declare max_keepalive_connections: number;
  declare keepalive_expiry: number;
  /** How often a quiet connection is probed. */
  declare ws_ping_interval: number;

  buildEnvdUrl(sandbox_id: string): string {
    return sync(() => native.envdUrl(this.modelDump(), sandbox_id));
  }
}

export type ConfigOverrides = {
  [Key in keyof TransportConfig as TransportConfig[Key] extends CallableFunction ? never : Key]?:
    TransportConfig[Key] | null;
};

let cached: TransportConfig | undefined;

/**
 * For each key, the first of: `overrides`, `process.env`, `./.env`, `~/.abx/.env`, `~/.abx/config.toml`, the default.
 * Without overrides the result is kept until `resetConfig`. A broken file is a `ValueError` that names its line.
 */
export function loadConfig(overrides?: ConfigOverrides | null): TransportConfig {
  const load = () => {
    const [fields, , refusal] = sync(() => native.loadConfig(host(), overrides));
    const config = adopt(TransportConfig, fields);
    if (refusal) refusals.set(config, refusal);
    return config;
  };
  return Object.values(overrides ?? {}).some((value) => value != null) ? load() : (cached ??= load());
}

export function resetConfig(): void {
  cached = undefined;
}

/** Whether any source sets `http_timeout`. */
export function httpTimeoutConfigured(): boolean {
  return sync(() => native.loadConfig(host(), null))[1];
}
