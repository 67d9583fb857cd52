export {
  type EnvPolicy,
  type ExecuteOptions,
  type ExecuteResult,
  resolveSandbox,
  SandboxBackend,
  type SandboxConfig,
  type SandboxProvider,
} from "./backend.js";
export * from "./choose.js";
export * from "./errors.js";
export { allowlistedEnv, LinuxSandbox, type LinuxSandboxOptions, type SandboxMode, writableRootsFor } from "./linux.js";
export * from "./local.js";
export * from "./remote.js";
