// What every backend must do alike.
import { spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Sandbox } from "abx-native";
import { LinuxSandbox, LocalSandbox, RemoteSandbox, SandboxBackend } from "abx-native/sandbox";
import { describe, expect, onTestFinished, test } from "vitest";
import { closing, scratch, setEnv, sleeper } from "./support.mjs";

const MARKER = "\n...(truncated)";
const linux = process.platform === "linux";

/** As a user would write one: coarse exit codes, and output that is cut after the command has succeeded. */
class TwoMethods extends SandboxBackend {
  async execute(command, options) {
    const timeout = options?.timeoutMs ?? this.config.timeoutMs;
    const settings = { cwd: this.config.workDir, timeout, encoding: "utf8", maxBuffer: 1 << 26 };
    const { stdout, stderr, status, error } = spawnSync("/bin/sh", ["-c", command], settings);
    const timedOut = error?.code === "ETIMEDOUT";
    const exitCode = timedOut ? 124 : Number(status !== 0);
    return { stdout: this.truncateOutput(stdout), stderr: this.truncateOutput(stderr), exitCode, timedOut };
  }

  async uploadFile(path, content) {
    const file = resolve(this.config.workDir, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  }
}

function confined(launcher) {
  return (config) => {
    setEnv({ ABX_LAUNCHER: launcher });
    return closing(new LinuxSandbox({ workDir: scratch(), ...config }, { mode: "workspace-write" }));
  };
}

async function remote(config) {
  const sandbox = await Sandbox.create({ provider: "local" });
  onTestFinished(() => sandbox.kill());
  return new RemoteSandbox(sandbox, config);
}

const BACKENDS = [
  {
    name: "a subclass with two methods",
    open: (config) => new TwoMethods({ workDir: scratch(), ...config }),
    theirs: true,
  },
  { name: "LocalSandbox", open: (config) => new LocalSandbox({ workDir: scratch(), ...config }) },
  { name: "LinuxSandbox, built in", open: confined("builtin"), lacking: !linux },
  {
    name: "LinuxSandbox, bubblewrap",
    open: confined("bubblewrap"),
    lacking: spawnSync("bwrap", ["--version"]).status !== 0,
  },
  { name: "RemoteSandbox", open: remote, lacking: !linux },
];

for (const { name, open, theirs, lacking } of BACKENDS) {
  describe.skipIf(lacking)(name, () => {
    test("runs a line in sh, with stdin closed", async () => {
      const backend = await open();
      const result = await backend.execute('A=é; echo "$A😀" | cat; cat; echo warned >&2');
      expect(result).toMatchObject({ stdout: "é😀\n", stderr: "warned\n", exitCode: 0, timedOut: false });
      expect(await backend.execute("")).toMatchObject({ stdout: "", exitCode: 0 });
    });

    test.each([
      ["exit 7", 7],
      ["exit 124", 124],
      ["no-such-program", 127],
      ["kill -9 $$", null],
    ])("reports `%s` as 1", async (command, raw) => {
      const result = await (await open()).execute(command);
      expect(result).toMatchObject({ exitCode: 1, timedOut: false });
      expect(result.rawExitCode).toBe(theirs ? undefined : raw);
    });

    test("keeps the output so far at a timeout, which a call may override", async () => {
      const backend = await open({ timeoutMs: 1 });
      const result = await backend.execute("echo out; echo err >&2; exec sleep 20", { timeoutMs: 700 });
      expect(result).toMatchObject({ stdout: "out\n", stderr: "err\n", exitCode: 124, timedOut: true });
      expect(await backend.execute("exec sleep 20")).toMatchObject({ exitCode: 124, timedOut: true });
      expect(await backend.execute("sleep 0.05", { timeoutMs: 0 })).toMatchObject({ exitCode: 0 });
    });

    test("cuts each stream on a character boundary, and marks only a cut", async () => {
      const backend = await open({ maxOutputBytes: 8 });
      expect(await backend.execute("printf 12345678; printf 12345678 >&2")).toMatchObject({
        stdout: "12345678",
        stderr: "12345678",
        exitCode: 0,
      });
      expect((await backend.execute("printf 123456789")).stdout).toBe(`12345678${MARKER}`);
      expect(await backend.execute("printf ok; printf a😀😀 >&2")).toMatchObject({
        stdout: "ok",
        stderr: `a😀${MARKER}`,
      });
    });

    test("writes, replaces and reads files of any size", async () => {
      const backend = await open();
      await backend.writeFile("a/b/note.txt", "a longer first text");
      await backend.writeFile("a/b/note.txt", "沙箱\r\n");
      expect(await backend.readFile("a/b/note.txt")).toBe("沙箱\r\n");
      await backend.writeFile("empty", "");
      expect(await backend.readFile("empty")).toBe("");
      const bytes = randomBytes(8 << 20);
      await backend.uploadFile("big.bin", bytes);
      const { stdout } = await backend.execute("sha256sum big.bin || shasum -a 256 big.bin");
      expect(stdout).toContain(createHash("sha256").update(bytes).digest("hex"));
      await expect(backend.readFile("missing")).rejects.toThrow(/^readFile failed: .*missing/);
      await expect(backend.uploadFile("empty/child", "")).rejects.toThrow(/empty/);
    });

    test("never gives part of a file or of a list as the whole", async () => {
      const backend = await open({ maxOutputBytes: 32 });
      for (const whole of ["x".repeat(32), `honest${MARKER}`]) {
        await backend.writeFile("file", whole);
        expect(await backend.readFile("file")).toBe(whole);
      }
      for (const size of [33, 32 + MARKER.length, 100_000]) {
        await backend.writeFile("file", "x".repeat(size));
        await expect(backend.readFile("file")).rejects.toThrow(/^readFile failed: .*maxOutputBytes/);
      }
      await expect(backend.grep("x", "file")).rejects.toMatchObject({ code: "sandbox_derived_helper_failed" });
    });

    test("finds, searches and lists", async () => {
      const backend = await open();
      await backend.writeFile("src/a.js", "one\ntwo\n");
      await backend.writeFile("src/deep.js/b.js", "");
      await backend.writeFile("src/.hidden", "");
      const here = (await backend.execute("pwd")).stdout.trim();
      expect((await backend.glob("*.js")).sort()).toEqual([`${here}/src/a.js`, `${here}/src/deep.js/b.js`]);
      expect(await backend.glob("b.*", "src")).toEqual(["src/deep.js/b.js"]);
      expect(await backend.glob("*.rs")).toEqual([]);
      expect(await backend.grep("t.o")).toEqual(["./src/a.js:2:two"]);
      expect(await backend.grep("three")).toEqual([]);
      expect(await backend.listDir("src")).toEqual(["a.js", "deep.js"]);
    });

    test("tells a failed helper from an empty answer", async () => {
      const backend = await open();
      const failed = { code: "sandbox_derived_helper_failed", message: expect.stringContaining("absent") };
      await expect(backend.glob("*", "absent")).rejects.toMatchObject(failed);
      await expect(backend.grep("x", "absent")).rejects.toMatchObject(failed);
      await expect(backend.listDir("absent")).rejects.toMatchObject(failed);
    });

    test.each(["-n", "--help", "-", "!", "(", ' it\'s "a" name ', "$(touch ran); `touch ran`"])(
      "keeps %j as text",
      async (text) => {
        const backend = await open();
        await backend.writeFile(`${text}/${text}`, `${text}\n`);
        expect(await backend.readFile(`${text}/${text}`)).toBe(`${text}\n`);
        expect(await backend.listDir(text)).toEqual([text]);
        expect(await backend.glob(text, text)).toEqual([`${text}/${text}`]);
        expect(await backend.grep(text, text)).toEqual([`${text}/${text}:1:${text}`]);
        expect(await backend.listDir(".")).toEqual([text]);
      },
    );

    describe.skipIf(theirs || !linux)("its processes", () => {
      test("all end at a timeout, even those that ignore SIGTERM or leave the group", async () => {
        const [plain, apart] = [sleeper(), sleeper()];
        const line = `trap '' TERM; setsid ${apart.command} & ${plain.command} & wait`;
        const result = (await open()).execute(line, { timeoutMs: 1500 });
        await Promise.all([plain.running(), apart.running()]);
        expect(await result).toMatchObject({ exitCode: 124, rawExitCode: null });
        await Promise.all([plain.gone(), apart.gone()]);
      });

      test("all end at an overflow", async () => {
        const { command, gone } = sleeper();
        const result = await (await open({ maxOutputBytes: 4 })).execute(`${command} & yes`);
        expect(result).toEqual({
          stdout: `y\ny\n${MARKER}`,
          stderr: "",
          exitCode: 1,
          timedOut: false,
          rawExitCode: null,
        });
        await gone();
      });

      test("may print through a tee that outlives the shell", async () => {
        const result = await (await open()).execute("bash -c 'exec > >(tee /dev/null); echo hello'");
        expect(result).toMatchObject({ stdout: "hello\n", exitCode: 0 });
      });

      // `timeout` makes a process group of its own.
      test.skipIf(open === remote).for(["", "timeout 60 "])("all end with the command: %s", async (prefix) => {
        const { command, running, gone } = sleeper();
        const backend = await open();
        const result = backend.execute(`${prefix}${command} & until [ -e stop ]; do sleep 0.02; done; echo done`);
        await running();
        await backend.writeFile("stop", "");
        expect(await result).toMatchObject({ stdout: "done\n", exitCode: 0 });
        await gone();
      });

      test("keep their outputs apart", async () => {
        const backend = await open();
        const numbers = Array.from({ length: 50 }, (_, n) => n);
        const results = await Promise.all(numbers.map((n) => backend.execute(`echo ${n}; exit ${n}`)));
        expect(results.map((it) => [it.stdout, it.rawExitCode])).toEqual(numbers.map((n) => [`${n}\n`, n]));
      });

      test("that cannot start are a result, with the reason", async () => {
        const missing = await (await open({ workDir: "/tmp/abx-no-such-folder" })).execute("true");
        expect(missing).toMatchObject({
          exitCode: 1,
          rawExitCode: null,
          stderr: expect.stringContaining("no-such-folder"),
        });
        expect(await (await open()).execute("echo \0")).toMatchObject({
          exitCode: 1,
          stderr: expect.stringMatching(/nul/i),
        });
      });
    });
  });
}
