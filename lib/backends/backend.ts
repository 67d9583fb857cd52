import { AMOUNT, check, checkFields, checkOptions, NAME, oneOf, required, STRING } from "../bridge/checks.js";
import { type Job, native } from "./native.js";
import { guardOf, quote, quotePath } from "./shell.js";

/**
 * Which of this process's variables a command on the host receives: all of them, a few such as `PATH` and `HOME`, or
 * all but those whose names suggest a secret.
 */
export type EnvPolicy = "all" | "core" | "inherit-scrubbed";

export interface SandboxConfig {
  /** Where commands start, and what relative paths are relative to. It confines nothing. Default: `/tmp`. */
  workDir?: string;
  /** The limit for each command. Default: 30,000. 0 is no limit. */
  timeoutMs?: number;
  /** A command that prints more than this to either stream is killed. Default: 5 MiB. Never above 256 MiB. */
  maxOutputBytes?: number;
  /** Default: `"inherit-scrubbed"`. */
  env?: EnvPolicy;
}

export interface ExecuteOptions {
  /** Replaces the backend's limit for this command. */
  timeoutMs?: number;
}

export interface ExecuteResult {
  /** Past `maxOutputBytes`, it is cut and ends in `\n...(truncated)`. So does `stderr`. */
  stdout: string;
  stderr: string;
  /** 0 for success, 124 for a timeout, and 1 for anything else. */
  exitCode: number;
  timedOut: boolean;
  /** The command's own exit code; null if it was killed or never started. Your own backend may leave it out. */
  rawExitCode?: number | null;
  /** Set only if the command could not be started or followed to its end, which says nothing of the command. */
  failure?: string;
}

/** @internal */
export const LIMIT_RULES = { workDir: NAME, timeoutMs: AMOUNT, maxOutputBytes: AMOUNT };
/** @internal */
export const CONFIG_RULES = { ...LIMIT_RULES, env: oneOf("all", "core", "inherit-scrubbed") };

/** @internal Asked at each use, since a subclass may replace its `config`. */
export function settingsOf(config: SandboxConfig | undefined): Required<SandboxConfig> {
  return {
    workDir: config?.workDir ?? "/tmp",
    timeoutMs: config?.timeoutMs ?? 30_000,
    maxOutputBytes: config?.maxOutputBytes ?? 5 << 20,
    env: config?.env ?? "inherit-scrubbed",
  };
}

const TRUNCATED = "\n...(truncated)";
/** A cut between characters falls at most this far short of the cap. */
const CUT_SLACK_BYTES = 3;

/**
 * Somewhere to run commands and put files. Supply `execute` and `uploadFile`; the other methods call those two, and
 * need a POSIX shell with `cat`, `wc`, `find`, `grep` and `ls`.
 */
export abstract class SandboxBackend {
  /** With its defaults filled in. */
  protected config: SandboxConfig;

  /** Keys that it does not know are kept, for a subclass to read. */
  constructor(config: SandboxConfig = {}) {
    checkFields(config, CONFIG_RULES);
    this.config = { ...config, ...settingsOf(config) };
  }

  /** Runs a line in `sh`, with stdin closed. A command that fails, or cannot start, still resolves. */
  abstract execute(command: string, options?: ExecuteOptions): Promise<ExecuteResult>;

  /** Creates the file's folders, and replaces any file that is there. */
  abstract uploadFile(path: string, content: string | Buffer): Promise<void>;

  async writeFile(path: string, content: string): Promise<void> {
    await this.uploadFile(path, content);
  }

  /** The whole file, as UTF-8. It rejects if the file is larger than `maxOutputBytes`. */
  async readFile(path: string): Promise<string> {
    const file = quotePath("path", path);
    const result = await this.execute(`cat ${file}`);
    if (result.exitCode !== 0) throw new Error(`readFile failed: ${problemOf(result)}`);
    const [size, cap] = [Buffer.byteLength(result.stdout), settingsOf(this.config).maxOutputBytes];
    const marked = result.stdout.endsWith(TRUNCATED);
    // A subclass may cut its output and still report success, and a file may really end in the marker.
    if (marked || size >= cap - CUT_SLACK_BYTES) {
      const real = Number.parseInt((await this.execute(`wc -c < ${file}`)).stdout);
      if (!(marked ? real === size && real <= cap : real <= size)) throw new Error(`readFile failed: ${TOO_LARGE}`);
    }
    return result.stdout;
  }

  /** Regular files at any depth under `cwd` whose base name matches, as for `find -name`. Each starts with `cwd`. */
  async glob(pattern: string, cwd?: string): Promise<string[]> {
    check("pattern", pattern, required(STRING));
    const folder = cwd ?? settingsOf(this.config).workDir;
    const result = await this.execute(`find -H ${quotePath("cwd", folder)} -type f -name ${quote(pattern)}`);
    return linesOf("glob", result, guardOf(folder));
  }

  /** The lines of `grep -rn`, for a basic regular expression. No match gives `[]`. */
  async grep(pattern: string, path?: string): Promise<string[]> {
    check("pattern", pattern, required(STRING));
    const within = path ?? ".";
    const result = await this.execute(`grep -rn -e ${quote(pattern)} ${quotePath("path", within)}`);
    // Where exit codes are coarse, only silence tells no match from a failure.
    const silentFailure = result.exitCode === 1 && !result.stdout && !result.stderr;
    const noMatch = result.rawExitCode === undefined ? silentFailure : result.rawExitCode === 1;
    return noMatch ? [] : linesOf("grep", result, guardOf(within));
  }

  /** The names in a folder, but for those that start with a dot. */
  async listDir(path: string): Promise<string[]> {
    return linesOf("listDir", await this.execute(`ls -1 ${quotePath("path", path)}`));
  }

  /** Keeps at most `maxOutputBytes`, in whole characters, and marks the cut. */
  protected truncateOutput(output: string): string {
    const cap = settingsOf(this.config).maxOutputBytes;
    return Buffer.byteLength(output) > cap ? native.truncateOutput(output, cap) : output;
  }
}

const TOO_LARGE = "the output is larger than maxOutputBytes";

/** @internal Why a command gave no usable output. */
export function problemOf(result: ExecuteResult): string {
  return limitOf(result) ?? (result.stderr || `exit ${result.rawExitCode ?? result.exitCode}`);
}

/** @internal The limit that stopped a command, if one did. */
export function limitOf({ stdout, stderr, timedOut }: ExecuteResult): string | undefined {
  if (timedOut) return "the command timed out; raise the backend's timeoutMs";
  return stdout.endsWith(TRUNCATED) || stderr.endsWith(TRUNCATED) ? TOO_LARGE : undefined;
}

/** @internal All that a command printed, or an error. */
export function outputOf(helper: string, result: ExecuteResult): string {
  if (result.exitCode === 0 && !result.stdout.endsWith(TRUNCATED)) return result.stdout;
  const error = new Error(`${helper} failed: ${problemOf(result).trim()}`);
  throw Object.assign(error, { code: "sandbox_derived_helper_failed" });
}

function linesOf(helper: string, result: ExecuteResult, guard = ""): string[] {
  const lines = outputOf(helper, result).split("\n").filter(Boolean);
  return guard ? lines.map((line) => (line.startsWith(guard) ? line.slice(guard.length) : line)) : lines;
}

/** @internal */
export function jobOf(command: string, config: SandboxConfig, options?: ExecuteOptions): Job {
  check("command", command, required(STRING));
  if (options != null) checkOptions(options, { timeoutMs: AMOUNT });
  const { workDir, timeoutMs, maxOutputBytes } = settingsOf(config);
  return [command, workDir, options?.timeoutMs ?? timeoutMs, maxOutputBytes];
}

/** A backend, or a function that makes one for some context. */
export type SandboxProvider<Context = unknown> =
  SandboxBackend | ((context: Context) => SandboxBackend | Promise<SandboxBackend>);

export async function resolveSandbox<Context>(
  provider: SandboxProvider<Context>,
  context: Context,
): Promise<SandboxBackend> {
  return typeof provider === "function" ? await provider(context) : provider;
}
