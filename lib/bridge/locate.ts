// Finds the folder of the binaries, and says what to do about one that will not load.
import { closeSync, existsSync, openSync, readFileSync, readSync } from "node:fs";
import { dirname, join } from "node:path";

export const ADDON = "abx-native.node";
export const COMMAND = process.platform === "win32" ? "abx-native.exe" : "abx-native";

const REBUILD =
  "In a clone, run `npm run build`. Elsewhere, install abx-native again on this machine, and let its scripts run. " +
  "In a bundle, mark it as external.";
const REINSTALL =
  "Delete node_modules and install again on this machine, with optional dependencies. In a bundle, mark it as external.";
/** By what the system says is wrong, where installing again would not help. */
const REMEDIES: [RegExp, string][] = [
  [/addons is disabled/, "Start Node without --no-addons, or under --permission with --allow-addons."],
  [/EACCES|failed to map segment/, "Make the file executable, and keep it off a file system that is mounted noexec."],
  [/GLIBC_[\d.]+' not found/, "Use a newer glibc, or build abx-native on this machine. It needs 2.29 at the least."],
];

/** As napi-rs names it. `process.report` knows the C library too, but takes longer than all the rest of loading. */
function platform(): string {
  const name = `${process.platform}-${process.arch}`;
  if (process.platform !== "linux") return process.platform === "win32" ? `${name}-msvc` : name;
  try {
    // musl's one file has either name, by distribution. glibc's have a version in theirs.
    if (/\/(ld-musl-|libc\.so\n)/.test(readFileSync("/proc/self/maps", "utf8"))) return `${name}-musl`;
  } catch {
    // With no /proc, glibc is the likelier.
  }
  return `${name}-gnu`;
}

/** Each prebuilt package's name and version. Only a packed release has any. */
function prebuilt(): Record<string, string> | undefined {
  return require("../package.json").optionalDependencies;
}

function failure(what: string, problem: string, remedy: string, cause?: unknown): Error {
  const message = `Cannot load ${what} on ${platform()}: ${problem.replace(/\.$/, "")}.\n  Suggestion: ${remedy}`;
  return Object.assign(new Error(message, cause ? { cause } : {}), { code: "ERR_ABX_NATIVE_LOAD", suggestion: remedy });
}

/** This folder after a build from source, and otherwise the prebuilt package's. */
export function findBinaries(): string {
  const packages = existsSync(join(__dirname, ADDON)) ? undefined : prebuilt();
  if (!packages) return __dirname;
  const name = `abx-native-${platform()}`;
  if (!packages[name]) {
    const problem = `its binaries come only as ${Object.keys(packages).join(", ")}`;
    throw failure("abx-native", problem, "Install it from its git repository, which builds it from source.");
  }
  let manifest: string;
  try {
    manifest = require.resolve(`${name}/package.json`);
  } catch (cause) {
    throw failure("abx-native", `the package ${name}, which holds its binaries, is not installed`, REINSTALL, cause);
  }
  const { version } = JSON.parse(readFileSync(manifest, "utf8"));
  if (version !== packages[name]) {
    throw failure("abx-native", `it needs ${name} ${packages[name]}, and found ${version}`, REINSTALL);
  }
  return dirname(manifest);
}

/** Of a file that is there but was built for another machine, Linux mostly says that there is no such file. */
function problemOf(file: string, cause: NodeJS.ErrnoException): string {
  if (!existsSync(file)) return "the file is missing";
  const [its, ours] = [cpuOf(file), cpuOf(process.execPath)];
  if (its && ours && its !== ours) return "it was built for another CPU";
  return cause.code === "ENOENT" ? "it was built for another C library" : cause.message.replace(/\s+/g, " ").trim();
}

/** An ELF file's `e_machine`. */
function cpuOf(file: string): number | undefined {
  try {
    const [header, descriptor] = [Buffer.alloc(20), openSync(file, "r")];
    readSync(descriptor, header);
    closeSync(descriptor);
    return header.toString("latin1", 1, 4) === "ELF" ? header.readUInt16LE(18) : undefined;
  } catch {
    return undefined;
  }
}

export function cannotLoad(file: string, cause: Error): Error {
  const problem = problemOf(file, cause);
  const remedy = REMEDIES.find(([sign]) => sign.test(problem))?.[1] ?? (prebuilt() ? REINSTALL : REBUILD);
  return failure(file, problem, remedy, cause);
}
