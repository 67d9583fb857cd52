import type { CallOptions } from "./bridge/call.js";
import type { AuthProvider, EnvdToken, Layer } from "./layer-types.js";
import type { SandboxInfo, SandboxStatus } from "./models.js";

export type Provider = "alicloud-express" | "e2b" | "local";

/** Where a sandbox lives, and how to sign in. An option that the provider lacks throws `CapabilityNotSupportedError`. */
export interface ProviderOptions extends CallOptions {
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

export interface ConnectSandboxOptions extends ProviderOptions {
  /** Renews the lifetime until `close` or `kill`, or until the sandbox and its modules are no longer in use. */
  keep_alive?: boolean | null;
}

/** A folder or file of this machine, seen inside a local sandbox. */
export interface Mount {
  host: string;
  /** Absolute. */
  path: string;
  /** Default: false. */
  writable?: boolean | null;
  /** Lets a writable mount's `.git` be changed, and so lets the sandbox plant hooks that this machine runs. */
  writable_git?: boolean | null;
}

/** `"host"` is this machine's network for a local sandbox, and the open internet on E2B. */
export type NetworkPolicy = "none" | "host" | { allow: readonly string[] };

export interface CreateOptions extends ConnectSandboxOptions {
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

export interface ListSandboxesOptions extends ProviderOptions {
  status?: SandboxStatus | null;
  /** Only those that have all of these. */
  metadata?: Record<string, string | undefined> | null;
  /** Default: all of them, fetched 100 at a time. */
  limit?: number | null;
  offset?: number | null;
}

export interface ServerOptions extends CallOptions {
  /** Default: 9000. */
  server_port?: number | null;
}

/** The layers of a `Sandbox` that is built by hand. A protocol that is left out is ours, on `http_client`. */
export interface SandboxParts {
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
  resolved_capabilities?: Iterable<string> | { capabilities: Iterable<string> } | null;
  declared_capabilities?: Iterable<string> | null;
  provider_id?: string | null;
}

/** What a sandbox is using now. Sizes are bytes, and null where the sandbox does not report them. */
export interface Metrics {
  cpu_count: number;
  cpu_used_pct: number;
  mem_total: number | null;
  mem_used: number | null;
  disk_total: number | null;
  disk_used: number | null;
}

export interface SnapshotInfo {
  snapshot_id: string;
  /** Null on E2B, as `created_at` is. */
  sandbox_id: string | null;
  created_at: Date | null;
}
