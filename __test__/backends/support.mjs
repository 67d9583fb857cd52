import { execFile, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, vi } from "vitest";

const cwd = fileURLToPath(new URL("../..", import.meta.url));

/** An empty folder, which is removed when the test ends. */
export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "abx-backend-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

export function closing(backend) {
  onTestFinished(() => backend.close());
  return backend;
}

/** A `sleep` that the host can tell from every other. */
export function sleeper() {
  const seconds = `60.${randomInt(1e9)}`;
  const isOurs = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  const count = (wanted) =>
    vi.waitFor(() => expect(readdirSync("/proc").filter(isOurs)).toHaveLength(wanted), { timeout: 15_000 });
  return { command: `sleep ${seconds}`, running: () => count(1), gone: () => count(0) };
}

const moduleArgs = (source) => ["--input-type=module", "-e", source];

/** Runs a module to its end, in another Node that imports the package by name. */
export function runNode(source, flags = []) {
  return promisify(execFile)(process.execPath, [...flags, ...moduleArgs(source)], { cwd, timeout: 25_000 });
}

export function startNode(source) {
  const child = spawn(process.execPath, moduleArgs(source), { cwd, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}
