// By way of `fs.promises`, which Node loads only once it is used.
import { promises as fs } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, isAbsolute, resolve } from "node:path";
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
import { checkOptions } from "../bridge/checks.js";
import { native } from "./native.js";

/** Runs commands on this machine, unconfined: for code that you trust. What a command leaves running is killed. */
export class LocalSandbox extends SandboxBackend {
  constructor(config: SandboxConfig = {}) {
    // A subclass may have settings of its own.
    if (new.target === LocalSandbox) checkOptions(config, CONFIG_RULES);
    super(config);
    const hasNoTmp = process.platform === "win32" && config?.workDir == null;
    this.config.workDir = hasNoTmp ? tmpdir() : resolve(settingsOf(this.config).workDir);
  }

  async execute(command: string, options?: ExecuteOptions): Promise<ExecuteResult> {
    const job = jobOf(command, this.config, options);
    const { env } = process;
    let variables = "";
    for (const name of Object.getOwnPropertyNames(env)) variables += `${name}\0${env[name]}\0`;
    return await call(() => native.executeOnHost(job, variables, settingsOf(this.config).env));
  }

  override async readFile(path: string): Promise<string> {
    const file = this.#withoutShell(path);
    const text = file && (await call(() => native.readOnHost(file, settingsOf(this.config).maxOutputBytes)));
    return text || (await super.readFile(path));
  }

  override async listDir(path: string): Promise<string[]> {
    const folder = this.#withoutShell(path);
    const names = folder && (await visibleNames(folder, settingsOf(this.config).maxOutputBytes));
    return names || (await super.listDir(path));
  }

  /** The path from the root, if this process would find there what a command does. */
  #withoutShell(path: string): string | undefined {
    // A replaced `execute` may confine or watch what is read, and on Windows `sh` has paths of its own.
    if (this.execute !== executeOnHost || typeof path !== "string" || !path || process.platform === "win32") return;
    const whole = isAbsolute(path) ? path : `${settingsOf(this.config).workDir}/${path}`;
    // There, a name such as /dev/stdin means this process's, and not the command's.
    return /^\/(dev|proc)\//.test(resolve(whole)) ? undefined : whole;
  }

  /** The path may lead anywhere. It rejects with `node:fs`'s own error. */
  async uploadFile(path: string, content: string | Buffer): Promise<void> {
    const file = resolve(settingsOf(this.config).workDir, path);
    await fs.mkdir(dirname(file), { recursive: true });
    await fs.writeFile(file, content);
  }

  /** There is nothing to release here. It lets one piece of code close whatever `createSandboxBackend` gave. */
  async close(): Promise<void> {}

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }
}

const executeOnHost = LocalSandbox.prototype.execute;

/** With no process started. A failure, or a listing over the cap, is left to `ls`. */
async function visibleNames(folder: string, cap: number): Promise<string[] | undefined> {
  const names = (await fs.readdir(folder).catch(() => undefined))?.filter((name) => !name.startsWith("."));
  return names && Buffer.byteLength(names.join("\n")) < cap ? names.sort() : undefined;
}
