import { posix } from "node:path";
import { call } from "../bridge/call.js";
import { commandHandles } from "../bridge/handles.js";
import type { Commands } from "../bridge/native.js";
import {
  type ExecuteOptions,
  type ExecuteResult,
  jobOf,
  LIMIT_RULES,
  SandboxBackend,
  type SandboxConfig,
  settingsOf,
} from "./backend.js";
import { checkOptions } from "../bridge/checks.js";
import { native } from "./native.js";

/** A `Sandbox` from `abx-native`, of any provider. */
export interface WrappedSandbox {
  readonly commands: object;
  readonly files: { write(path: string, content: string | Buffer): Promise<unknown> };
}

/**
 * A `Sandbox` as a backend, whose `workDir` defaults to `/home/user`. It stays yours to kill, and commands get its
 * variables, never this process's.
 */
export class RemoteSandbox<Wrapped extends WrappedSandbox = WrappedSandbox> extends SandboxBackend {
  readonly #commands: Commands;

  constructor(
    readonly sandbox: Wrapped,
    config: Omit<SandboxConfig, "env"> = {},
  ) {
    if (new.target === RemoteSandbox) checkOptions(config, LIMIT_RULES);
    super({ ...config, workDir: config?.workDir ?? "/home/user" });
    const commands = commandHandles.get(sandbox?.commands);
    if (!commands) throw new TypeError("sandbox must be a Sandbox, such as `await Sandbox.create()` gives");
    if (!posix.isAbsolute(settingsOf(this.config).workDir))
      throw new TypeError("workDir must be an absolute path in the sandbox");
    this.#commands = commands;
  }

  /** If the sandbox cannot be reached, `exitCode` is 1, `rawExitCode` is null, and `failure` says why. */
  async execute(command: string, options?: ExecuteOptions): Promise<ExecuteResult> {
    return await call(() => native.executeInSandbox(jobOf(command, this.config, options), this.#commands));
  }

  /** It rejects as `files.write` does. */
  async uploadFile(path: string, content: string | Buffer): Promise<void> {
    await this.sandbox.files.write(posix.resolve(settingsOf(this.config).workDir, path), content);
  }
}
