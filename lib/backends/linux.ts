import { isAbsolute, resolve } from "node:path";
import { call, sync } from "../bridge/call.js";
import { sending } from "../bridge/content.js";
import { EXECUTABLE } from "../bridge/binaries.js";
import type { Mount } from "../sandbox-options.js";
import {
  CONFIG_RULES,
  type ExecuteOptions,
  type ExecuteResult,
  jobOf,
  type SandboxConfig,
  settingsOf,
} from "./backend.js";
import { ANYTHING, BOOLEAN, check, checkOptions, OBJECT, oneOf, required, rule, STRING } from "../bridge/checks.js";
import { SandboxNotAvailableError } from "./errors.js";
import { LocalSandbox } from "./local.js";
import { type Confinement, native } from "./native.js";
import { quote } from "./shell.js";

/** What commands may write: nothing; the workspace, but for its `.git`; or anything, with no confinement at all. */
export type SandboxMode = "read-only" | "workspace-write" | "danger-full-access";

export interface LinuxSandboxOptions {
  mode: SandboxMode;
  /** Share the host's network. Default: only a loopback of the sandbox's own. */
  network?: boolean;
  /** The absolute path of a bubblewrap to launch with. By default the built-in launcher is tried, and then `bwrap`. */
  bin?: string;
  /** The commands' variables, besides those that locate the sandbox's home and tools. Default: `allowlistedEnv()`. */
  env?: Record<string, string | undefined>;
  /** More of the host's files to show, as for a `local` sandbox. */
  mounts?: Mount[];
}

/** @internal */
export const MODE = required(oneOf("read-only", "workspace-write", "danger-full-access"));

/** A relative path could name a file that a command has planted. */
const BIN = rule(
  'an absolute path, or "bwrap"',
  (bin) => typeof bin === "string" && (bin === "bwrap" || isAbsolute(bin)),
);

const ALLOWLIST = ["PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TERM", "USER", "TMPDIR", "SHELL"];

/** The few variables that a confined command gets by default. */
export function allowlistedEnv(source: Record<string, string | undefined> = process.env): Record<string, string> {
  return Object.fromEntries(ALLOWLIST.flatMap((name) => (source[name] === undefined ? [] : [[name, source[name]]])));
}

/** Null is everywhere. `/tmp` is the sandbox's own, not the host's. */
export function writableRootsFor(mode: SandboxMode, cwd: string): string[] | null {
  check("mode", mode, MODE);
  return { "read-only": [], "workspace-write": [cwd, "/tmp"], "danger-full-access": null }[mode];
}

/**
 * Runs commands and uploads confined by the kernel to a workspace: `workDir`, or else the current folder. The
 * confinement is entered at the first call. It never keeps Node alive, and ends with `close()` or with the process.
 */
export class LinuxSandbox extends LocalSandbox {
  /** Unset for full access. */
  readonly #confinement: Confinement | undefined;
  #closed = false;

  constructor(config: SandboxConfig, options: LinuxSandboxOptions) {
    if (new.target === LinuxSandbox) checkOptions(config, CONFIG_RULES);
    checkOptions(options, { mode: MODE, network: BOOLEAN, bin: BIN, env: OBJECT, mounts: ANYTHING });
    super({ ...config, workDir: config?.workDir ?? process.cwd() });
    const { mode, network, bin, env, mounts } = options;
    if (mode === "danger-full-access") return;
    const workspace = {
      workDir: settingsOf(this.config).workDir,
      writable: mode === "workspace-write",
      network: network ?? false,
      env: env ?? allowlistedEnv(),
      bin: bin === "bwrap" ? undefined : bin,
      mounts,
    };
    this.#confinement = sync(() => new native.Confinement(process.env, EXECUTABLE, workspace));
  }

  /** If the confinement cannot be entered, the command does not run, and `stderr` says why. */
  override async execute(command: string, options?: ExecuteOptions): Promise<ExecuteResult> {
    const confinement = this.#open();
    if (!confinement) return await super.execute(command, options);
    return await call(() => confinement.execute(jobOf(command, this.config, options)));
  }

  /** Written from inside the confinement, so it reaches no more than a command does. */
  override async uploadFile(path: string, content: string | Buffer): Promise<void> {
    const confinement = this.#open();
    if (!confinement) return await super.uploadFile(path, content);
    const file = resolve(settingsOf(this.config).workDir, path);
    try {
      await call(() => sending((body) => confinement.upload(file, body(content))));
    } catch (cause) {
      if (cause instanceof TypeError) throw cause;
      throw new Error(`uploadFile blocked or failed under confinement (${file}): ${(cause as Error).message}`, {
        cause,
      });
    }
  }

  /** A line for any shell, which runs `command` in a confinement of its own, with no limits. Null for full access. */
  wrapCommand(command: string): string | null {
    check("command", command, required(STRING));
    const confinement = this.#confinement;
    return confinement ? [EXECUTABLE, ...sync(() => confinement.onceArguments()), command].map(quote).join(" ") : null;
  }

  /** Kills whatever runs in the confinement, of which full access has none. Later calls reject with `SandboxNotAvailableError`. Safe to repeat. */
  override async close(): Promise<void> {
    this.#closed = true;
    const confinement = this.#confinement;
    if (confinement) await call(() => confinement.close());
  }

  #open(): Confinement | undefined {
    if (this.#closed) throw new SandboxNotAvailableError("This LinuxSandbox has been closed. Create another.");
    return this.#confinement;
  }
}
