// A sandbox on layers that the caller supplies, as the `abx` CLI's plugins and tests build one.
import { sync } from "./bridge/call.js";
import { checkKeys } from "./bridge/checks.js";
import { host } from "./bridge/host.js";
import { directLink, httpLayer, lifecycleLayer, linkLayer, ownClients, plain } from "./bridge/layers.js";
import { native, type Sandbox } from "./bridge/native.js";
import { codeLink } from "./code.js";
import { SandboxInfo } from "./models.js";
import type { SandboxParts } from "./sandbox-options.js";

export const DEFAULT_CAPABILITIES = ["shell", "files", "code"];

const PARTS = `info config http_client auth envd_token sandbox_protocol process_protocol filesystem_protocol
  code_interpreter_protocol domain secure resolved_capabilities declared_capabilities provider_id`.split(/\s+/);

export interface Assembled {
  inner: Sandbox;
  info: SandboxInfo;
  provider: string;
  capabilities: Iterable<string>;
}

export function assemble(parts: SandboxParts): Assembled {
  if (!parts?.info)
    throw new TypeError("new Sandbox needs info and its layers. Use Sandbox.create or Sandbox.connect.");
  const { http_client: client, envd_token: token, resolved_capabilities: resolved } = parts;
  checkKeys({ ...parts }, PARTS);
  const info = parts.info instanceof SandboxInfo ? parts.info : new SandboxInfo(parts.info);
  const config = sync(() => native.validate("TransportConfig", plain(parts.config ?? {})));
  config.domain = parts.domain || config.domain;
  const id = info.sandbox_id;
  const envd = { url: (info.envd_url ||= native.envdUrl(config, id)), token, sandboxId: id };
  const named = resolved && "capabilities" in resolved ? resolved.capabilities : resolved;
  const capabilities = new Set(named ?? parts.declared_capabilities ?? DEFAULT_CAPABILITIES);

  const link = (protocol: unknown, make = linkLayer) =>
    protocol == null ? directLink(client, envd, false) : make(protocol, envd);
  const managed = (token as { token?: unknown } | null)?.token;
  const access_token = info.envd_access_token ?? (typeof managed === "string" ? managed : null);
  const inner = sync(() =>
    native.Sandbox.assemble({
      id,
      url: envd.url,
      lifecycle: lifecycleLayer(parts.sandbox_protocol, client),
      processes: link(parts.process_protocol),
      filesystem: link(parts.filesystem_protocol),
      code: link(parts.code_interpreter_protocol, codeLink),
      may_run_code: capabilities.has("code"),
      http: httpLayer(client),
      // A plugin's client may have nothing but `close`.
      ports: ownClients.get(client) ?? new native.Http(host(), config, new native.TokenManager().auth()),
      address: new native.Address({ sandbox_id: id, domain: config.domain, secure: parts.secure, access_token }),
    }),
  );
  return { inner, info, provider: parts.provider_id ?? "alicloud-express", capabilities };
}
