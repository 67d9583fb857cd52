// Grading and collecting the work that an agent did in a repository.
import { type ExecuteResult, limitOf, outputOf } from "../backends/backend.js";
import { checkOptions, FUNCTION, NAME, required, rule } from "../bridge/checks.js";
import { LocalSandbox } from "../backends/local.js";
import { quotePath } from "../backends/shell.js";
import { zero } from "./text-scorers.js";
import type { NamedScorer, Score } from "./types.js";

/** Any backend of `abx-native/sandbox`. */
export interface Executor {
  execute(command: string): Promise<ExecuteResult>;
}

export interface VerifyGateOptions {
  /** Default: a `LocalSandbox`, which confines nothing. */
  sandbox?: Executor;
  /** If relative, to the backend's `workDir`. */
  repoDir: string;
  failToPass: readonly string[];
  passToPass: readonly string[];
  /** The line that runs these tests. Quoting their names is up to it. */
  command(tests: string[]): string;
}

export interface Artifact {
  diff: string;
  /** Whether the diff can be taken back out of the working tree, and so is a usable patch. */
  applies: boolean;
}

const BACKEND = rule(
  "a SandboxBackend, such as `new RemoteSandbox(sandbox)`",
  (value) => typeof (value as Executor).execute === "function",
);
const TESTS = required(rule("an array", Array.isArray));
const SHOWN_STDERR = 200;

/** 1 if the tests exit 0. It looks at the repository, not at the output. */
export function verifyGate(options: VerifyGateOptions): NamedScorer<Promise<Score>> {
  const tests = { failToPass: TESTS, passToPass: TESTS, command: required(FUNCTION) };
  checkOptions(options, { sandbox: BACKEND, repoDir: required(NAME), ...tests });
  const sandbox = options.sandbox ?? new LocalSandbox();
  const score = async (): Promise<Score> => {
    const line = options.command([...options.failToPass, ...options.passToPass]).trim();
    if (!line) return zero("verify_gate_empty_command");
    // After a failed `cd`, the `b` of `a || b` or `a; b` would run elsewhere, and might pass.
    const grouped = /[;&|\n]/.test(line) ? `{ ${line}\n}` : line;
    const result = await sandbox.execute(`cd ${quotePath("repoDir", anchored(options.repoDir))} && ${grouped}`);
    return result.exitCode === 0 ? { score: 1 } : zero(reasonOf(result));
  };
  return { name: "verify-gate", score };
}

/** `cd` looks for any other path in CDPATH first. */
function anchored(path: string): string {
  return /^\.{0,2}(\/|$)/.test(path) ? path : `./${path}`;
}

function reasonOf(result: ExecuteResult): string {
  if (result.failure) return `verify_gate_not_run: ${result.failure}`;
  const said = [limitOf(result), result.stderr.slice(0, SHOWN_STDERR)].filter(Boolean).join(": ");
  return `exit=${result.exitCode} ${said}`.trim();
}

/** The unstaged changes to tracked files. It rejects if git fails, or the diff is larger than `maxOutputBytes`. */
export async function captureArtifact(sandbox: Executor, repoDir: string): Promise<Artifact> {
  const git = `git -C ${quotePath("repoDir", repoDir)}`;
  // Whatever the repository's settings, this is a patch.
  const asPatch = `${git} diff --binary --no-color --no-ext-diff --no-textconv --src-prefix=a/ --dst-prefix=b/`;
  const diff = outputOf("captureArtifact", await sandbox.execute(asPatch));
  if (!diff) return { diff, applies: false };
  // Bytes that are not UTF-8 were replaced on the way, so only then may this text differ from git's own.
  const utf8 = diff.includes("\uFFFD") ? " | iconv -f UTF-8 -t UTF-8" : "";
  const { exitCode } = await sandbox.execute(`${asPatch}${utf8} | ${git} apply --check --reverse`);
  return { diff, applies: exitCode === 0 };
}
