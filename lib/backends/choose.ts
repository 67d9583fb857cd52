// Finds out how this machine can confine, and picks a backend to match.
import { sync } from "../bridge/call.js";
import { EXECUTABLE } from "../bridge/binaries.js";
import { LIMIT_RULES } from "./backend.js";
import { ANYTHING, BOOLEAN, checkOptions, FUNCTION } from "../bridge/checks.js";
import { SandboxNotAvailableError } from "./errors.js";
import { LinuxSandbox, type LinuxSandboxOptions, MODE, type SandboxMode } from "./linux.js";
import { LocalSandbox } from "./local.js";
import { native } from "./native.js";

export type BwrapDetection = { ok: true; bin: string } | { ok: false; reason: string };

export interface PostureOptions {
  mode: SandboxMode;
  /** Replaces the search for bubblewrap. One that it finds is used; otherwise the built-in launcher is tried. */
  detect?: () => BwrapDetection;
}

export interface SandboxPosture {
  mode: SandboxMode;
  /** Whether the kernel holds commands to the mode. */
  enforced: boolean;
  detail: string;
}

export interface CreateSandboxBackendOptions extends PostureOptions, Pick<LinuxSandboxOptions, "network" | "mounts"> {
  workDir?: string;
  timeoutMs?: number;
  maxOutputBytes?: number;
  /** Where nothing can confine, warn once and give a `LocalSandbox`, instead of throwing. */
  allowUnconfined?: boolean;
  /** Default: `console.warn`. */
  warn?: (message: string) => void;
}

type Launcher = { name: "built-in" | "bwrap"; bin?: string };

const LAUNCHER_NAMES = { builtin: "built-in", bubblewrap: "bwrap" } as const;
/** Only success is remembered, since a failure may be put right. */
const working = new Set<string>();
let warned = false;

/** A launcher that works, or why none does. */
function findLauncher(detect: PostureOptions["detect"]): Launcher | string {
  const detected = detect?.();
  if (detected?.ok) return { name: "bwrap", bin: detected.bin };
  const reasons = detected ? [detected.reason] : [];
  const forced = process.env.ABX_LAUNCHER;
  for (const launcher of forced ? [forced] : Object.keys(LAUNCHER_NAMES)) {
    if (detected && launcher === "bubblewrap") continue;
    const probe = () => native.Confinement.probe({ ...process.env, ABX_LAUNCHER: launcher }, EXECUTABLE);
    const problem = working.has(launcher) ? null : sync(probe);
    if (problem === null) {
      working.add(launcher);
      return { name: LAUNCHER_NAMES[launcher as keyof typeof LAUNCHER_NAMES] };
    }
    reasons.push(problem);
  }
  return [...new Set(reasons)].join("; ");
}

/** What `createSandboxBackend` would enforce, for showing to a user. */
export function resolveSandboxPosture(options: PostureOptions): SandboxPosture {
  checkOptions(options, { mode: MODE, detect: FUNCTION });
  const { mode, detect } = options;
  if (mode === "danger-full-access") return { mode, enforced: false, detail: "no confinement (danger-full-access)" };
  const launcher = findLauncher(detect);
  return typeof launcher === "string"
    ? { mode, enforced: false, detail: `tool-gating only — ${launcher}` }
    : { mode, enforced: true, detail: `kernel (${launcher.name})` };
}

/**
 * A `LinuxSandbox`, or for full access a `LocalSandbox`. The first call tries the confinement for real, and throws
 * `SandboxNotAvailableError` if there is none to be had.
 */
export function createSandboxBackend(options: CreateSandboxBackendOptions): LocalSandbox {
  const own = { mode: MODE, network: BOOLEAN, mounts: ANYTHING, allowUnconfined: BOOLEAN };
  checkOptions(options, { ...own, ...LIMIT_RULES, detect: FUNCTION, warn: FUNCTION });
  const { mode, network, mounts, detect, warn, allowUnconfined, workDir, timeoutMs, maxOutputBytes } = options;
  const config = { workDir, timeoutMs, maxOutputBytes };
  if (mode === "danger-full-access") return new LocalSandbox(config);
  const launcher = findLauncher(detect);
  if (typeof launcher !== "string") return new LinuxSandbox(config, { mode, network, mounts, bin: launcher.bin });
  const problem = `Mode "${mode}" cannot be enforced here (${launcher}).`;
  if (!allowUnconfined) throw new SandboxNotAvailableError(`${problem} To run without it, pass allowUnconfined: true.`);
  if (!warned) {
    warned = true;
    (warn ?? console.warn)(`abx-native: ${problem} Commands run unconfined.`);
  }
  return new LocalSandbox(config);
}
