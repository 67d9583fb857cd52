import { getEventListeners } from "node:events";
import { CommandTimeoutError, EnvdRpcError, ProcessChunk, ProcessHandle, StreamReader } from "abx-native";
import { describe, expect } from "vitest";
import { expectGone, failure, readUntil, test } from "../support/target.mjs";

const joined = (chunks, type) => chunks.flatMap((chunk) => (chunk.type === type ? chunk.data : [])).join("");

describe("stream", () => {
  test("yields the pid, the output and the exit", async ({ commands }) => {
    const chunks = [];
    for await (const chunk of commands.stream("yes é😀 | head -n 50000; echo err >&2; exit 2")) chunks.push(chunk);
    expect(chunks[0]).toStrictEqual(new ProcessChunk({ type: "stdout", pid: chunks[0].pid }));
    expect(chunks[0].pid).toBeGreaterThan(0);
    expect([joined(chunks, "stdout") === "é😀\n".repeat(50_000), joined(chunks, "stderr")]).toEqual([true, "err\n"]);
    expect(chunks.at(-1)).toMatchObject({ type: "exit", exit_code: 2 });
  });

  test("has no cap, and gives exact bytes on request", async ({ commands }) => {
    let total = 0;
    for await (const { data } of commands.stream("head -c 300000000 /dev/zero", { encoding: "buffer" }))
      total += data.length;
    expect(total).toBe(300e6);
  });

  test("is aborted while it waits", async ({ commands }) => {
    const stop = new AbortController();
    const chunks = commands.stream("sleep 310", { signal: stop.signal });
    await chunks.next();
    const waiting = chunks.next();
    stop.abort();
    expect(await failure(waiting)).toBe(stop.signal.reason);
    await expectGone(commands, "sleep\u0000310");
  });
});

describe("a handle", () => {
  test("is a reader with a pid, listed while it runs", async ({ commands }) => {
    const handle = await commands.run("sleep 311", { background: true });
    expect([handle instanceof ProcessHandle, handle instanceof StreamReader]).toEqual([true, true]);
    expect(await commands.list()).toContainEqual(expect.objectContaining({ pid: handle.pid, command: "sleep 311" }));
    await handle.kill();
    expect(await handle.wait()).toMatchObject({ exit_code: -1, signal: "SIGKILL" });
    await handle.kill();
    expect(await failure(commands.kill(handle.pid))).toBeInstanceOf(EnvdRpcError);
  });

  test("with no reader blocks nothing, and keeps the output", async ({ commands }) => {
    const handle = await commands.start("head -c 30000000 /dev/zero");
    expect((await handle.wait()).truncated).toBe(false);
    expect((await handle.wait()).stdout.length).toBe(30e6);
  });

  test("with no reader is cut at the cap", async ({ commands }) => {
    const result = await (await commands.start("echo head; head -c 280000000 /dev/zero; echo tail")).wait();
    const { stdout, truncated } = result;
    expect([stdout.length, stdout.slice(0, 5), stdout.slice(-5), truncated]).toEqual([
      256 << 20,
      "head\n",
      "tail\n",
      true,
    ]);
  });

  test("replays everything to a late reader", async ({ commands }) => {
    const handle = await commands.start("seq 500000; echo err >&2");
    const { stdout } = await handle.wait();
    const chunks = await handle.collect();
    expect([chunks[0].pid, joined(chunks, "stdout") === stdout, joined(chunks, "stderr")]).toEqual([
      handle.pid,
      true,
      "err\n",
    ]);
    expect(chunks.at(-1).type).toBe("exit");
  });

  test("that is iterated sets the pace", async ({ commands, files, dir }) => {
    const handle = await commands.start("read go; head -c 100000000 /dev/zero; touch done", { cwd: dir });
    await handle.next();
    await handle.sendInput("\n");
    // Unpaced, this much output takes less time than the same amount twice over.
    await commands.run("head -c 200000000 /dev/zero", { max_output_bytes: 1 });
    expect(await files.exists(`${dir}/done`)).toBe(false);
    let total = 0;
    for await (const { data } of handle) total += data.length;
    expect([total, await files.exists(`${dir}/done`)]).toEqual([100e6, true]);
    expect(await handle.wait()).toMatchObject({ exit_code: 0, truncated: true });
  });

  test("delivers 1,000 unawaited inputs in order, with closeStdin last", async ({ commands }) => {
    const handle = await commands.start("cat", { stdin: "first\n" });
    const lines = Array.from({ length: 1000 }, (_, i) => `${i}\n`);
    const sent = lines.map((line, i) => (i % 2 ? handle.sendInput(line) : commands.sendInput(handle.pid, line)));
    await Promise.all([...sent, handle.closeStdin()]);
    expect((await handle.wait()).stdout).toBe(`first\n${lines.join("")}`);
  });

  test("keeps a burst of inputs whole, around those that are refused or aborted", async ({ commands }) => {
    const handle = await commands.start("cat");
    const [sent, refused, pieces, detached] = [[], [], [], new Uint8Array(1)];
    structuredClone(detached, { transfer: [detached.buffer] });
    for (let i = 0; i < 3000; i++) {
      pieces.push(i % 500 === 7 ? "é".repeat(400_000) : `${i}\n`);
      const options = i % 101 ? undefined : { signal: new AbortController().signal };
      sent.push(handle.sendInput(i % 3 ? pieces[i] : Buffer.from(pieces[i]), options));
      if (i % 70 === 0) refused.push(failure(handle.sendInput(42)));
      if (i % 80 === 0) refused.push(failure(handle.sendInput(detached)));
      if (i % 90 === 0) refused.push(failure(handle.sendInput("never", { signal: AbortSignal.abort() })));
    }
    sent.push(handle.closeStdin());
    refused.push(failure(handle.sendInput("late")), failure(handle.sendInput("later")));
    await Promise.all([...sent, ...refused]);
    expect((await handle.wait()).stdout === pieces.join("")).toBe(true);
  });

  test("passes SIGTERM to a trap", async ({ commands }) => {
    const handle = await commands.start("trap 'exit 7' TERM; echo ready; while :; do read line; done");
    await readUntil(handle, "ready");
    await handle.sendSignal();
    expect((await handle.wait()).exit_code).toBe(7);
  });

  test("left by break kills nothing, drops its deadline, and can still be waited for", async ({ commands }) => {
    const handle = await commands.start("read line; exit 5", { deadline: 0.5 });
    for await (const { pid } of handle) if (pid) break;
    await commands.run("sleep 0.7");
    const result = handle.wait();
    await handle.sendInput("\n");
    expect(await result).toMatchObject({ exit_code: 5, truncated: true });
  });

  test("reports its deadline to the reader and to wait", async ({ commands }) => {
    const handle = await commands.start("echo hi; exec sleep 312", { deadline: 0.3 });
    expect(await failure(handle.collect())).toBeInstanceOf(CommandTimeoutError);
    expect(await failure(handle.wait())).toMatchObject({ code: "E3001", stdout: "hi\n" });
  });

  test("is killed by a later abort, and leaves no listener otherwise", async ({ commands }) => {
    const stop = new AbortController();
    await (await commands.start("true", { signal: stop.signal })).wait();
    await expect.poll(() => getEventListeners(stop.signal, "abort")).toEqual([]);
    const handle = await commands.start("sleep 313", { signal: stop.signal });
    stop.abort();
    expect(await failure(handle.wait())).toBe(stop.signal.reason);
    await expectGone(commands, "sleep\u0000313");
  });

  test("runs on when only a wait is aborted", async ({ commands }) => {
    const seen = [];
    const handle = await commands.start("cat", { on_stdout: (data) => seen.push(data) });
    expect((await failure(handle.wait({ signal: AbortSignal.timeout(20) }))).name).toBe("TimeoutError");
    await Promise.all([handle.sendInput("still here"), handle.closeStdin()]);
    expect([(await handle.wait()).stdout, seen]).toEqual(["still here", ["still here"]]);
  });
});

describe("connect", () => {
  test("attaches by pid or by tag", async ({ commands }) => {
    const { pid } = await commands.start("cat", { tag: "the cat" });
    const handles = await Promise.all([pid, `${pid}`, "the cat"].map((selector) => commands.connect(selector)));
    await Promise.all([commands.sendInput("the cat", "meow"), commands.closeStdin("the cat")]);
    for (const handle of handles) expect([handle.pid, (await handle.wait()).stdout]).toEqual([pid, "meow"]);
  });

  test("to nothing is an error", async ({ commands }) => {
    expect(await failure(commands.connect(4_000_000))).toMatchObject({ code: "E3006", status_code: 404 });
  });
});

describe("a reader that has stopped", () => {
  test("does not keep wait from the end, and loses nothing", async ({ commands }) => {
    const handle = await commands.start("echo ready; read go; head -c 20000000 /dev/zero");
    await readUntil(handle, "ready");
    await handle.sendInput("\n");
    expect((await handle.wait()).exit_code).toBe(0);
    expect(joined(await handle.collect(), "stdout").length).toBe(20e6);
  });

  test("does not keep a killed command from ending", async ({ commands }) => {
    const handle = await commands.start("yes");
    await readUntil(handle, "y");
    await handle.kill();
    expect((await handle.wait()).signal).toBe("SIGKILL");
  });

  test("leaves a stream's deadline in force", async ({ commands }) => {
    for await (const { pid } of commands.stream("yes 314-marker", { deadline: 0.3 })) if (pid) break;
    await expectGone(commands, "314-marker");
  });

  test("can disconnect again after a wait", async ({ commands }) => {
    const handle = await commands.start("cat");
    await handle.disconnect();
    const waiting = failure(handle.wait());
    await commands.list();
    await handle.disconnect();
    expect((await waiting).message).toContain("Disconnected");
  });
});

describe("input", () => {
  test("by tag and by handle shares one queue", async ({ commands }) => {
    const handle = await commands.start("wc -l", { tag: "counter" });
    await Promise.all([...Array.from({ length: 200 }, () => commands.sendInput("counter", "\n")), handle.closeStdin()]);
    expect((await handle.wait()).stdout).toBe("200\n");
  });

  test("behind one that was aborted is not sent", async ({ commands }) => {
    const handle = await commands.start("sleep 99");
    const sent = [
      handle.sendInput(Buffer.alloc(4e6), { signal: AbortSignal.timeout(100) }),
      handle.sendInput("tail"),
      handle.closeStdin(),
    ];
    const [, ...behind] = await Promise.all(sent.map(failure));
    for (const { message } of behind) expect(message).toContain("one before it was aborted");
  });

  test("behind one that was aborted while it waited is not sent either", async ({ commands }) => {
    const handle = await commands.start("until [ -e go ]; do sleep 0.01; done; rm go; tail -c 5");
    const first = handle.sendInput("a".repeat(4e6));
    const controller = new AbortController();
    const dropped = failure(handle.sendInput("b", { signal: controller.signal }));
    const behind = failure(handle.sendInput("c"));
    controller.abort();
    await dropped;
    await commands.run("touch go");
    await first;
    expect((await behind).message).toContain("one before it was aborted");
    await handle.closeStdin();
    expect((await handle.wait()).stdout).toBe("aaaaa");
  });

  test("in many small pieces and a few large ones arrives whole and in order", async ({ commands }) => {
    const pieces = Array.from({ length: 3000 }, (_, n) => `${n}é`.repeat(n % 700 ? 1 : 90_000));
    const handle = await commands.start("cat");
    await Promise.all([...pieces.map((piece) => handle.sendInput(piece)), handle.closeStdin()]);
    expect((await handle.wait()).stdout === pieces.join("")).toBe(true);
  });

  test("that is blocked, in a hundred commands, holds up no other call", async ({ commands, files }) => {
    const handles = await Promise.all(Array.from({ length: 110 }, () => commands.start("sleep 99")));
    const blocked = handles.map((handle) => failure(handle.sendInput(Buffer.alloc(200_000))));
    expect(await files.exists("/")).toBe(true);
    await Promise.all([...handles.map((handle) => handle.kill()), ...blocked]);
  });
});
