// Runs each suite against both launchers, as root and as an ordinary user, in a decoy world of its own.
import { execFileSync, fork, spawnSync, type ForkOptions } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import type { AddressInfo, Server } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Sandbox } from "abx-native";
import { afterAll, describe, expect, onTestFinished, vi } from "vitest";

vi.setConfig({ testTimeout: 60_000 });

export const provider = "local";
export const LOCAL = { provider } as const;
export const SECRET = "decoy-secret";

const here = dirname(fileURLToPath(import.meta.url));
const ownUid = process.getuid?.() ?? -1;
const ORDINARY_UID = ownUid === 0 ? 61_234 : ownUid;
const hasBubblewrap = spawnSync("bwrap", ["--version"]).status === 0;

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "abx-local-")));
fs.chmodSync(scratch, 0o755);
afterAll(() => fs.rmSync(scratch, { recursive: true, force: true }));

/** The built package, where another user can read it even if the checkout is private. */
export const packageFolder = copyPackage(join(scratch, "the package"));

export function copyPackage(to: string) {
  for (const name of ["dist", "package.json"])
    fs.cpSync(join(here, "../..", name), join(to, name), { recursive: true });
  execFileSync("chmod", ["-R", "a+rX", to]);
  return to;
}

export interface Variant {
  launcher: string;
  root: boolean;
}

export function eachVariant(suite: (variant: Variant) => void) {
  for (const launcher of ["builtin", "bubblewrap"]) {
    for (const root of [true, false]) {
      const lacking =
        process.platform !== "linux" || (root && ownUid !== 0) || (launcher === "bubblewrap" && !hasBubblewrap);
      describe.skipIf(lacking)(`${launcher}, ${root ? "as root" : "as an ordinary user"}`, () =>
        suite({ launcher, root }),
      );
    }
  }
}

type CreateOptions = Record<string, unknown>;
type Reply = { call: number; value?: unknown; object?: number; id?: string; error?: { message: string } };
type CallerOptions = { env?: NodeJS.ProcessEnv; package?: string } & Pick<
  ForkOptions,
  "execPath" | "execArgv" | "stdio"
>;

/** A user with a home folder and a state folder. Everything in it ends with the test. */
export class World {
  readonly folder = fs.mkdtempSync(join(scratch, "world-"));
  readonly home = join(this.folder, "home");
  readonly state = join(this.home, ".local/state/abx-native");
  readonly uid: number;
  readonly #variant: Variant;
  readonly #callers: Caller[] = [];
  #first?: Caller;

  constructor(variant: Variant) {
    this.#variant = variant;
    this.uid = variant.root ? 0 : ORDINARY_UID;
    this.write("home/.ssh/id_decoy", SECRET, 0o600);
    onTestFinished(async () => {
      const { Sandbox } = this.caller();
      for (const { sandbox_id } of await Sandbox.list(LOCAL).catch(() => [])) await Sandbox.killById(sandbox_id, LOCAL);
      await Promise.all(this.#callers.map((caller) => caller.end()));
    });
  }

  /** Writes a file that belongs to this world's user, and returns its path. */
  write(name: string, text: string, mode = 0o644) {
    const path = join(this.folder, name);
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, text, { mode });
    this.own(path);
    return path;
  }

  /** Gives `path`, and the folders above it, to this world's user. */
  own(path: string) {
    for (let at = path; ownUid === 0 && at !== scratch; at = dirname(at)) fs.lchownSync(at, this.uid, this.uid);
  }

  /** A folder with one file, `README`. */
  project(name = "project") {
    return dirname(this.write(`${name}/README`, "hello"));
  }

  /** Another Node process of this user. */
  caller(options: CallerOptions = {}) {
    const env = { PATH: process.env.PATH, HOME: this.home, ABX_LAUNCHER: this.#variant.launcher, ...options.env };
    const caller = new Caller(this.uid, { ...options, env });
    this.#callers.push(caller);
    return caller;
  }

  get Sandbox() {
    return (this.#first ??= this.caller()).Sandbox;
  }

  create(options: CreateOptions = {}) {
    return (this.#first ??= this.caller()).create(options);
  }

  /** The ids that have a folder in the state folder. */
  stored(shelf = "sandboxes") {
    return fs.readdirSync(join(this.state, shelf));
  }
}

/** The public API, called in a child process. Every method is asynchronous, and of properties only `id` is there. */
class Caller {
  readonly #child;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #calls = 0;
  readonly Sandbox = this.#remote(0, ["Sandbox"]) as typeof Sandbox;
  readonly canRun = this.#remote(0, ["canRun"]) as (tool: string) => Promise<boolean>;

  constructor(uid: number, options: CallerOptions) {
    const args = [options.package ?? packageFolder, String(uid)];
    this.#child = fork(join(here, "caller.mjs"), args, {
      execArgv: [],
      cwd: "/",
      serialization: "advanced",
      ...options,
    });
    this.#child.on("message", (reply: Reply) => this.#waiting.get(reply.call)?.(reply));
  }

  get pid() {
    return this.#child.pid;
  }

  create(options: CreateOptions = {}) {
    return this.Sandbox.create({ provider, timeout: 120, ...options });
  }

  async end() {
    if (this.#child.kill("SIGKILL")) await once(this.#child, "exit");
  }

  #remote(object: number, path: string[], id?: string): unknown {
    return new Proxy(() => {}, {
      get: (_, key) => {
        if (key === "then" || typeof key === "symbol") return undefined;
        return key === "id" ? id : this.#remote(object, [...path, key]);
      },
      apply: async (_target, _this, args) => {
        const call = this.#calls++;
        this.#child.send({ call, object, path, args });
        const reply = await new Promise<Reply>((resolve) => this.#waiting.set(call, resolve));
        if (reply.error) throw Object.assign(new Error(), reply.error);
        return reply.object === undefined ? reply.value : this.#remote(reply.object, [], reply.id);
      },
    });
  }
}

/** The output of a script that must succeed. */
export async function sh(sandbox: Sandbox, script: string) {
  return output(sandbox, ["sh", "-ec", script]);
}

export async function python(sandbox: Sandbox, script: string) {
  return output(sandbox, ["python3", "-c", PRELUDE + dedent(script)]);
}

/** `attempt(f, ...)` gives the name of the errno that stops `f`, or "ok". `syscall` raises as `os` does. */
const PRELUDE = `
import ctypes, errno, os, socket, sys, time
libc = ctypes.CDLL(None, use_errno=True)
def syscall(*args):
    if libc.syscall(*[ctypes.c_long(a) if isinstance(a, int) else a for a in args]) < 0:
        raise OSError(ctypes.get_errno(), "")
def attempt(action, *args):
    try:
        action(*args)
        return "ok"
    except OSError as error:
        return errno.errorcode[error.errno]
    except ValueError:
        return "refused"
`;

export function dedent(script: string) {
  const indent = /^\n( *)/.exec(script)?.[1] ?? "";
  return script.replaceAll(`\n${indent}`, "\n");
}

async function output(sandbox: Sandbox, argv: string[]) {
  const { exit_code, stdout, stderr } = await sandbox.commands.run(argv);
  expect(exit_code, `${stdout}${stderr}`).toBe(0);
  return stdout.trim();
}

/** The error output of a script that must fail. */
export async function refused(sandbox: Sandbox, script: string) {
  const { exit_code, stdout, stderr } = await sandbox.commands.run(["sh", "-ec", script]);
  expect(exit_code, `${script}: ${stdout}`).not.toBe(0);
  return stderr;
}

/** Leaves a script running in a session of its own. */
export function background(sandbox: Sandbox, ...argv: string[]) {
  return output(sandbox, ["sh", "-c", 'setsid "$@" >/dev/null 2>&1 &', "sh", ...argv]);
}

export function eventually<T>(check: () => T | Promise<T>) {
  return vi.waitFor(check, { timeout: 20_000, interval: 20 });
}

export async function listen(server: Server, path?: string) {
  onTestFinished(() => void server.close());
  await once(path ? server.listen({ path }) : server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** A file of the host's /proc, or "" once its process has gone. */
export function proc(pid: number | undefined, name: string) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

export const hostPids = () => fs.readdirSync("/proc").map(Number).filter(Boolean);
export const parentOf = (pid: number) => Number(/^PPid:\s+(\d+)/m.exec(proc(pid, "status"))?.[1]);
export const alive = (pids: number[]) => pids.filter((pid) => proc(pid, "cmdline") !== "");

/** Starts a command that has left its session, and finds the host's pids from it up to the supervisor. */
export async function processesOf(sandbox: Sandbox) {
  const mark = `600.${randomInt(1e9)}`;
  await background(sandbox, "sleep", mark);
  const all = await eventually(() => {
    const command = hostPids().filter((pid) => proc(pid, "cmdline") === `sleep\0${mark}\0`);
    expect(command).toHaveLength(1);
    return command;
  });
  while (!proc(all.at(-1), "cmdline").includes("__supervise")) {
    all.push(parentOf(all.at(-1)!));
    expect(all.at(-1)).toBeGreaterThan(1);
  }
  return { all, command: all[0]!, daemon: all[1]!, supervisor: all.at(-1)! };
}

/** 0 where the kernel has no Landlock. */
export function landlockVersion() {
  return Math.max(
    0,
    Number(execFileSync("python3", ["-c", "import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))"])),
  );
}
