import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Sandbox } from "abx-native";
import {
  allowlistedEnv,
  createSandboxBackend,
  LinuxSandbox,
  LocalSandbox,
  resolveSandboxPosture,
  SandboxNotAvailableError,
  writableRootsFor,
} from "abx-native/sandbox";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { closing, runNode, scratch, setEnv, sleeper, startNode } from "./support.mjs";

const linux = process.platform === "linux";
const bwrap = spawnSync("sh", ["-c", "command -v bwrap"], { encoding: "utf8" }).stdout.trim();
const WRITE = { mode: "workspace-write" };
const stored = () => readdirSync(join(process.env.ABX_STATE_DIR, "sandboxes"));

function put(path, text, mode) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode });
  return path;
}

for (const launcher of ["builtin", "bubblewrap"]) {
  describe.skipIf(!linux || (launcher === "bubblewrap" && !bwrap))(launcher, () => {
    function open(options = WRITE, workDir = scratch()) {
      setEnv({ ABX_LAUNCHER: launcher });
      const backend = closing(new LinuxSandbox({ workDir }, options));
      const succeeds = async (command) => (await backend.execute(command)).exitCode === 0;
      return { backend, workDir, succeeds, output: async (command) => (await backend.execute(command)).stdout };
    }

    test("workspace-write changes the workspace, and nothing else of the host's", async () => {
      const [{ backend, workDir, succeeds }, outside] = [open(), scratch()];
      put(join(workDir, ".git/config"), "kept");
      symlinkSync(put(join(outside, "file"), "kept"), join(workDir, "link"));
      expect(await succeeds("echo made > made && echo > /tmp/own && echo > ~/own")).toBe(true);
      expect(readFileSync(join(workDir, "made"), "utf8")).toBe("made\n");
      expect(statSync(join(workDir, "made")).uid).toBe(process.getuid());
      for (const path of [".git/config", ".git/hooks/pre-commit", "/usr/planted", "/planted"]) {
        expect(await succeeds(`echo changed > ${path}`), path).toBe(false);
        const prefix = `uploadFile blocked or failed under confinement (${path[0] === "/" ? path : join(workDir, path)}): `;
        await expect(backend.uploadFile(path, Buffer.alloc(2 << 20))).rejects.toThrow(prefix);
      }
      expect(await succeeds("cat link")).toBe(false);
      for (const path of ["link", join(outside, "file")]) await backend.uploadFile(path, "changed").catch(() => {});
      expect([join(outside, "file"), join(workDir, ".git/config")].map((it) => readFileSync(it, "utf8"))).toEqual([
        "kept",
        "kept",
      ]);
    });

    test("read-only writes nothing", async () => {
      const { backend, workDir, succeeds } = open({ mode: "read-only" });
      put(join(workDir, "file"), "kept");
      expect(await backend.readFile("file")).toBe("kept");
      for (const path of ["file", "new", "/tmp/new", "/home/user/new"]) {
        expect(await succeeds(`echo > ${path}`), path).toBe(false);
        await expect(backend.uploadFile(path, "x")).rejects.toThrow(/^uploadFile blocked or failed under confinement/);
      }
      expect(readdirSync(workDir)).toEqual(["file"]);
    });

    test("is entered once, and again only for a new workspace or .git", async () => {
      const { workDir, succeeds, output } = open();
      expect(await succeeds("echo kept > /tmp/mark")).toBe(true);
      expect(await output("cat /tmp/mark")).toBe("kept\n");
      put(join(workDir, ".git/config"), "");
      expect(await succeeds("echo > .git/config")).toBe(false);
      rmSync(workDir, { recursive: true });
      put(join(workDir, "fresh"), "");
      expect(await output("ls -A")).toBe("fresh\n");
    });

    test("hides the home folder's secrets, even when it is the workspace", async () => {
      const home = scratch();
      setEnv({ HOME: home });
      for (const secret of [".ssh/id", ".npmrc", ".cargo/credentials.toml"]) put(join(home, secret), "decoy");
      put(join(home, "project/notes"), "decoy");
      for (const workDir of [join(home, "project"), home]) {
        expect(await open(WRITE, workDir).output(`grep -rl decoy ${home}`)).toBe(`${home}/project/notes\n`);
      }
    });

    test("keeps toolchains and the project's own tools usable, and loopback too", async () => {
      const workDir = scratch();
      const tool = put(join(workDir, "node_modules/.bin/tool"), "#!/bin/sh\necho own", 0o755);
      setEnv({ PATH: [dirname(tool), dirname(process.execPath), process.env.PATH].join(":") });
      const serve = `const s = http.createServer((_, r) => r.end("up")).listen(0, "127.0.0.1", async () => {
        console.log(await (await fetch("http://127.0.0.1:" + s.address().port)).text()); process.exit() })`;
      expect(await open(WRITE, workDir).output(`tool; node -v; node -e '${serve}'`)).toBe(
        `own\n${process.version}\nup\n`,
      );
    });

    test("reaches the host's network only when asked", async () => {
      const server = createServer((_, reply) => reply.end());
      await once(server.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => server.close().closeAllConnections());
      const reach = `fetch("http://127.0.0.1:${server.address().port}").then(() => "yes", () => "no").then(console.log)`;
      const line = `echo "[$CODEX_SANDBOX_NETWORK_DISABLED]"; node -e '${reach}'`;
      expect(await open().output(line)).toBe("[1]\nno\n");
      expect(await open({ ...WRITE, network: true }).output(line)).toBe("[]\nyes\n");
    });

    test("passes only the chosen variables", async () => {
      setEnv({ HARMLESS: "host", TERM: "vt52", TMPDIR: "/tmp/." });
      const line = 'echo "$HARMLESS,$TERM,$GIVEN,$HOME,$TMPDIR"';
      expect(await open().output(line)).toBe(",vt52,,/home/user,\n");
      expect(await open({ ...WRITE, env: { GIVEN: "yes", HOME: "/tmp" } }).output(line)).toBe(",,yes,/tmp,\n");
    });

    test("shows what mounts adds", async () => {
      const host = dirname(put(join(scratch(), "data"), "shown"));
      const { output } = open({ ...WRITE, mounts: [{ host, path: "/data" }] });
      expect(await output("cat /data/data; echo > /data/new || echo ' only'")).toBe("shown only\n");
    });

    test("wrapCommand gives a line that is confined by itself", async () => {
      const { backend, workDir } = open({ mode: "read-only" });
      const line = backend.wrapCommand(`cat; echo "it's" $PWD; echo > file; exit 7`);
      const failure = await promisify(execFile)("/bin/sh", ["-c", `echo in | ${line}`], { env: {} }).catch((it) => it);
      expect(failure).toMatchObject({
        code: 7,
        stdout: `in\nit's ${workDir}\n`,
        stderr: expect.stringMatching(/read-only/i),
      });
      expect([readdirSync(workDir), stored()]).toEqual([[], []]);
    });

    test.for([
      ["kill -TERM $$", "143\n"],
      ["seq 10000000", "141\n"],
    ])("wrapCommand's line exits as a shell's would, for %s", async ([command, said]) => {
      const line = `{ ${open().backend.wrapCommand(command)} </dev/null; echo $? >&2; } | head -n 1`;
      expect((await promisify(execFile)("/bin/sh", ["-c", line])).stderr).toBe(said);
    });

    test("close ends everything, and can be repeated", async () => {
      const [{ backend }, { command, running, gone }] = [open(), sleeper()];
      const result = backend.execute(`setsid ${command} & wait`);
      await running();
      expect(await Sandbox.list({ provider: "local" })).toEqual([]);
      await Promise.all([backend.close(), backend.close()]);
      expect(stored()).toEqual([]);
      await gone();
      expect(await result).toMatchObject({ exitCode: 1, timedOut: false });
      await expect(backend.execute("true")).rejects.toThrow(SandboxNotAvailableError);
      await expect(backend.uploadFile("a", "")).rejects.toThrow(SandboxNotAvailableError);
    });

    test("is entered anew after something else has ended it", async () => {
      const { backend, succeeds } = open();
      expect(await succeeds("true")).toBe(true);
      await Sandbox.killById(stored()[0], { provider: "local" });
      expect(await backend.execute("true")).toMatchObject({ exitCode: 1, rawExitCode: null });
      expect(await succeeds("true")).toBe(true);
    });

    test("ends when it is collected", async () => {
      const { stdout } = await runNode(
        `${prelude()}
        import { readdirSync } from "node:fs";
        const count = () => readdirSync(process.env.ABX_STATE_DIR + "/sandboxes").length;
        await backend.execute("true");
        console.log(count());
        for (backend = null; count() > 0; gc()) await new Promise(setImmediate);`,
        ["--expose-gc"],
      );
      expect(stdout).toBe("1\n");
    });

    const prelude = () => (
      setEnv({ ABX_LAUNCHER: launcher }),
      `import { LinuxSandbox } from "abx-native/sandbox";
      let backend = new LinuxSandbox({ workDir: ${JSON.stringify(scratch())} }, { mode: "read-only" });`
    );

    test("does not keep Node alive", async () => {
      expect((await runNode(`${prelude()} console.log((await backend.execute("true")).exitCode);`)).stdout).toBe("0\n");
      await vi.waitFor(() => expect(stored()).toEqual([]), { timeout: 15_000 });
    });

    test("does not outlive a killed Node", async () => {
      const { command, running, gone } = sleeper();
      const child = startNode(`${prelude()} await backend.execute("${command}");`);
      await running();
      child.kill("SIGKILL");
      await gone();
      await vi.waitFor(() => expect(stored()).toEqual([]), { timeout: 15_000 });
    });
  });
}

describe.skipIf(!linux)("choosing a backend", () => {
  const absent = () => ({ ok: false, reason: "bwrap is absent" });

  test("full access confines nothing", async () => {
    const [mode, outside] = ["danger-full-access", scratch()];
    const backend = new LinuxSandbox({}, { mode });
    await backend.uploadFile(join(outside, "file"), "host");
    expect((await backend.execute(`pwd; cat ${outside}/file`)).stdout).toBe(`${process.cwd()}\nhost`);
    expect(backend.wrapCommand("true")).toBe(null);
    expect(createSandboxBackend({ mode, detect: expect.unreachable }).constructor).toBe(LocalSandbox);
    expect(resolveSandboxPosture({ mode })).toEqual({
      mode,
      enforced: false,
      detail: "no confinement (danger-full-access)",
    });
  });

  test("a misspelt ABX_LAUNCHER is an error, and no reason to run unconfined", () => {
    setEnv({ ABX_LAUNCHER: "bwrap" });
    expect(() => createSandboxBackend({ mode: "read-only", allowUnconfined: true })).toThrow("must be builtin or");
  });

  test.each([undefined, absent])("needs no bubblewrap", async (detect) => {
    const options = { mode: "read-only", detect };
    const backend = closing(createSandboxBackend({ ...options, workDir: scratch(), warn: expect.unreachable }));
    expect(await backend.execute("echo ran; echo > file")).toMatchObject({ stdout: "ran\n", exitCode: 1 });
    expect(resolveSandboxPosture(options)).toEqual({ mode: "read-only", enforced: true, detail: "kernel (built-in)" });
  });

  test.skipIf(!bwrap)("uses the bubblewrap that detect finds", async () => {
    const options = { ...WRITE, detect: () => ({ ok: true, bin: bwrap }) };
    expect(resolveSandboxPosture(options).detail).toBe("kernel (bwrap)");
    expect((await closing(createSandboxBackend({ ...options, workDir: scratch() })).execute("echo ran")).stdout).toBe(
      "ran\n",
    );
  });

  test("runs nothing when its launcher is missing", async () => {
    const workDir = scratch();
    const result = await closing(new LinuxSandbox({ workDir }, { ...WRITE, bin: "/absent/bwrap" })).execute(
      "touch ran",
    );
    expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("/absent/bwrap") });
    expect(existsSync(join(workDir, "ran"))).toBe(false);
  });

  test("with no confinement, throws unless allowed, and then warns once", () => {
    setEnv({ ABX_LAUNCHER: "bubblewrap" });
    const [options, warn] = [{ ...WRITE, detect: absent }, vi.fn()];
    expect(resolveSandboxPosture(options)).toEqual({
      ...WRITE,
      enforced: false,
      detail: "tool-gating only — bwrap is absent",
    });
    expect(() => createSandboxBackend(options)).toThrow(SandboxNotAvailableError);
    for (const _ of [1, 2])
      expect(createSandboxBackend({ ...options, allowUnconfined: true, warn }).constructor).toBe(LocalSandbox);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/workspace-write.*bwrap is absent/)]]);
  });

  test("a mistyped mode is never taken for another", () => {
    expect(() => createSandboxBackend({ mode: "readonly" })).toThrow(/^mode must be one of/);
    expect(() => new LinuxSandbox({})).toThrow(/^mode must be one of/);
    expect(() => new LinuxSandbox({}, { ...WRITE, network: "none" })).toThrow(/^network must be/);
    expect(() => new LinuxSandbox({}, { ...WRITE, bin: "./bwrap" })).toThrow(/^bin must be/);
  });

  test("describes modes and the allowlist", () => {
    const roots = ["read-only", "workspace-write", "danger-full-access"].map((mode) => writableRootsFor(mode, "/w"));
    expect(roots).toEqual([[], ["/w", "/tmp"], null]);
    expect(allowlistedEnv({ PATH: "/bin", TERM: "", EDITOR: "vi" })).toStrictEqual({ PATH: "/bin", TERM: "" });
  });
});
