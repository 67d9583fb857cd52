import { getEventListeners } from "node:events";
import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { CommandTimeoutError, EnvdRpcError, ExecutionError, ProcessResult } from "abx-native";
import { describe, expect } from "vitest";
import { expectGone, failure, localTest, test } from "../support/target.mjs";

describe("a result", () => {
  test("holds both streams and the exit code", async ({ commands }) => {
    const result = await commands.run("echo out; echo err >&2; exit 3");
    expect(result).toBeInstanceOf(ProcessResult);
    expect(result).toMatchObject({ stdout: "out\n", stderr: "err\n", exit_code: 3, success: false, signal: null });
    expect(result.execution_time).toBeGreaterThan(0);
  });

  test("names the signal that ended the command", async ({ commands }) => {
    expect(await commands.run("kill -TERM $$")).toMatchObject({ exit_code: -1, signal: "SIGTERM", success: false });
    expect(await commands.run("kill -SEGV $$")).toMatchObject({ signal: "SIGSEGV" });
  });

  test("of a missing program is exit 127", async ({ commands }) => {
    const { exit_code, stderr } = await commands.run("no-such-program x");
    expect([exit_code, stderr]).toEqual([127, expect.stringContaining("no-such-program")]);
  });

  test("keeps characters that are split across frames", async ({ commands }) => {
    const { stdout } = await commands.run("yes é漢😀 | head -n 200000");
    expect(stdout === "é漢😀\n".repeat(200_000)).toBe(true);
  });

  test("is exact bytes on request, and U+FFFD otherwise", async ({ commands }) => {
    const command = String.raw`printf '\377\000a'`;
    expect((await commands.run(command, { encoding: "buffer" })).stdout).toEqual(Buffer.from([255, 0, 97]));
    expect((await commands.run(command)).stdout).toBe("\ufffd\0a");
  });

  test("keeps the head and the tail under max_output_bytes, and the command finishes", async ({ commands }) => {
    const result = await commands.run("seq 100000; echo done >&2; exit 4", { max_output_bytes: 14 });
    expect(result).toMatchObject({ stdout: "1\n2\n3\n4100000\n", stderr: "done\n", exit_code: 4, truncated: true });
    expect(await commands.run("printf abcd", { max_output_bytes: 4 })).toMatchObject({
      stdout: "abcd",
      truncated: false,
    });
  });

  test("is cut between characters", async ({ commands }) => {
    for (const [max_output_bytes, stdout] of [
      [0, ""],
      [7, "😀"],
      [10, "😀😀"],
      [15, "😀😀😀"],
    ]) {
      expect((await commands.run("printf 😀😀😀😀😀", { max_output_bytes })).stdout).toBe(stdout);
    }
  });

  test("over 256 MiB is an error that names the streaming call", async ({ commands }) => {
    const error = await failure(commands.run(["head", "-c", "900000001", "/dev/zero"]));
    expect([error.constructor, error.message]).toEqual([ExecutionError, expect.stringContaining("commands.stream")]);
    await expectGone(commands, "900000001");
  });
});

describe("a command", () => {
  test("as a string means what it means to sh", async ({ commands, dir }) => {
    const output = async (line) => (await commands.run(line, { cwd: dir, env: { WHO: "a  b" } })).stdout;
    expect(await output('touch x.txt y.txt\nA=1 printenv A; echo "$WHO" *.txt')).toBe("1\na  b x.txt y.txt\n");
    expect(await output("cd /")).toBe("");
    expect(await output("echo ~")).toBe(await output("printenv HOME"));
    expect(await output("pwd")).toBe(`${dir}\n`);
  });

  test("as an array meets no shell", async ({ commands }) => {
    const args = ["$HOME", "*", "a b", "'", "", "; exit 1", "-n"];
    expect((await commands.run(["printf", "[%s]", ...args])).stdout).toBe(args.map((arg) => `[${arg}]`).join(""));
  });

  test("runs as the user that is named", async ({ commands }) => {
    expect((await commands.run("id -un", { user: "user" })).stdout).toBe("user\n");
    expect(await failure(commands.run("id", { user: "nobody-here" }))).toMatchObject({
      code: "E3006",
      status_code: 401,
    });
  });

  test("in a missing folder cannot start", async ({ commands }) => {
    for (const verb of ["run", "start"]) {
      const error = await failure(commands[verb]("pwd", { cwd: "/no/such/folder" }));
      expect([error.constructor, error.message]).toEqual([EnvdRpcError, expect.stringContaining("/no/such/folder")]);
    }
  });

  localTest("returns when its shell exits, and its background child lives on", async ({ commands }) => {
    const { stdout } = await commands.run("sleep 300 & echo $!; seq 50000");
    expect(stdout.endsWith("49999\n50000\n")).toBe(true);
    expect((await commands.run(`kill -0 ${parseInt(stdout)}`)).exit_code).toBe(0);
  });

  test("runs beside a hundred others", async ({ commands }) => {
    const results = await Promise.all(Array.from({ length: 100 }, (_, i) => commands.run(["echo", `${i}`])));
    expect(results.map(({ stdout }) => Number(stdout))).toEqual([...results.keys()]);
  });
});

describe("stdin", () => {
  test("is closed, so cat ends", async ({ commands }) => {
    expect(await commands.run("cat")).toMatchObject({ stdout: "", exit_code: 0 });
  });

  test("takes text, bytes and streams", async ({ commands }) => {
    const sources = ["héllo", Buffer.from("héllo"), Readable.from(["hé", "llo"]), new Blob(["héllo"]).stream()];
    for (const stdin of sources) expect((await commands.run("cat", { stdin })).stdout).toBe("héllo");
  });

  test("of 5 MB goes through cat", async ({ commands }) => {
    const stdin = Buffer.alloc(5e6, "0123456");
    expect((await commands.run("cat", { stdin, encoding: "buffer" })).stdout.equals(stdin)).toBe(true);
  });

  test("may be left unread", async ({ commands }) => {
    const stdin = "line\n".repeat(1e6);
    expect(await commands.run("head -n 1", { stdin })).toMatchObject({ stdout: "line\n", exit_code: 0 });
    expect((await commands.run("exec <&-; sleep 0.2; echo done", { stdin })).stdout).toBe("done\n");
  });

  test("that is left unread is destroyed", async ({ commands }) => {
    const stdin = new Readable({ read() {} });
    await commands.run("true", { stdin });
    await expect.poll(() => stdin.destroyed).toBe(true);
  });

  test("that fails kills the command, and rejects with that error", async ({ commands }) => {
    const problem = new Error("the source broke");
    async function* stdin() {
      yield "some";
      throw problem;
    }
    expect(await failure(commands.run(["grep", "unfed-marker"], { stdin: stdin() }))).toBe(problem);
    await expectGone(commands, "unfed-marker");
  });
});

describe("callbacks", () => {
  test("run in order, one at a time, before the result", async ({ commands }) => {
    let [stdout, stderr, busy] = ["", "", false];
    const on_stdout = async (data) => {
      expect(busy).toBe(false);
      busy = true;
      await nextTurn();
      [stdout, busy] = [stdout + data, false];
    };
    const result = await commands.run("seq 400000; echo end >&2", { on_stdout, on_stderr: (data) => (stderr += data) });
    expect([stdout === result.stdout, stdout.endsWith("\n400000\n"), stderr]).toEqual([true, true, "end\n"]);
  });

  test("that throw kill the command, and reject with that value", async ({ commands }) => {
    const on_stdout = () => Promise.reject("not even an Error");
    expect(await failure(commands.run("echo hi; exec sleep 301", { on_stdout }))).toBe("not even an Error");
    expect(await failure(commands.run("echo hi", { on_stdout }))).toBe("not even an Error");
    await expectGone(commands, "sleep\u0000301");
  });
});

describe("limits", () => {
  test("a deadline kills the command, and the error has its output", async ({ commands }) => {
    const error = await failure(commands.run("echo out; echo err >&2; exec sleep 302", { deadline: 0.5 }));
    expect(error).toBeInstanceOf(CommandTimeoutError);
    expect(error).toMatchObject({
      stdout: "out\n",
      stderr: "err\n",
      message: expect.stringContaining("deadline of 0.5s"),
    });
    await expectGone(commands, "sleep\u0000302");
  });

  test("a deadline holds even if a callback is stuck", async ({ commands }) => {
    const on_stdout = () => new Promise(() => {});
    expect(await failure(commands.run("yes", { deadline: 0.2, on_stdout }))).toBeInstanceOf(CommandTimeoutError);
  });

  test("silence kills the command, and a slow reader is not silence", async ({ commands }) => {
    const slow = await commands.start("head -c 20000000 /dev/zero", { timeout: 0.1 });
    await slow.next();
    const error = await failure(commands.run("echo out; exec sleep 303", { timeout: 0.5 }));
    expect(error.message).toMatch(
      /^Command did not finish within 0.5s \(no output for 5.5s; pid \d+ was asked to stop\).$/,
    );
    expect(error.stdout).toBe("out\n");
    await expectGone(commands, "sleep\u0000303");
    expect((await slow.collect()).reduce((total, { data }) => total + data.length, 0)).toBe(20e6);
  });

  test("an abort kills the command, and rejects with the reason", async ({ commands }) => {
    const stop = new AbortController();
    const on_stdout = () => stop.abort("enough");
    expect(await failure(commands.run("echo hi; exec sleep 304", { signal: stop.signal, on_stdout }))).toBe("enough");
    expect(getEventListeners(stop.signal, "abort")).toEqual([]);
    await expectGone(commands, "sleep\u0000304");
  });

  test("an abort at any moment leaves nothing running", async ({ commands }) => {
    for (let ms = 0; ms < 12; ms++) {
      const error = await failure(commands.run("sleep 305", { signal: AbortSignal.timeout(ms) }));
      expect(error.name).toBe("TimeoutError");
    }
    await expectGone(commands, "sleep\u0000305");
  });

  localTest("a deadline, an abort and kill end the children too", async ({ commands }) => {
    const family = "sleep 306 & (sleep 306; true) | cat & echo ready; wait";
    await failure(commands.run(family, { deadline: 0.3 }));
    await failure(commands.run(family, { signal: AbortSignal.timeout(300) }));
    const handle = await commands.start(family);
    await handle.next().then(() => handle.next());
    await handle.kill();
    await expectGone(commands, "sleep\u0000306");
  });
});
