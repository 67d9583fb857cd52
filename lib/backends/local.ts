import { mkdir, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { call } from "../bridge/call.js";
import {
  CONFIG_RULES,
  type ExecuteOptions,
  type ExecuteResult,
  jobOf,
  SandboxBackend,
  type SandboxConfig,
  settingsOf,
} from "./backend.js";
import { checkOptions } from "./checks.js";
import { native } from "./native.js";

/** Runs commands on this machine, unconfined: for code that you trust. What a command leaves running is killed. */
export class LocalSandbox extends SandboxBackend {
  constructor(config: SandboxConfig = {}) {
    // A subclass may have settings of its own.
    if (new.target === LocalSandbox) checkOptions(config, CONFIG_RULES);
    super(config);
    this.config.workDir = resolve(settingsOf(this.config).workDir);
  }

  async execute(command: string, options?: ExecuteOptions): Promise<ExecuteResult> {
    const job = jobOf(command, this.config, options);
    const { env } = process;
    let variables = "";
    for (const name of Object.getOwnPropertyNames(env)) variables += `${name}\0${env[name]}\0`;
    return await call(() => native.executeOnHost(job, variables, settingsOf(this.config).env));
  }

  /** The path may lead anywhere. It rejects with `node:fs`'s own error. */
  async uploadFile(path: string, content: string | Buffer): Promise<void> {
    const file = resolve(settingsOf(this.config).workDir, path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, content);
  }

  /** There is nothing to release here. It lets one piece of code close whatever `createSandboxBackend` gave. */
  async close(): Promise<void> {}

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}
