// Whatever happens to a call or a worker, the process that loaded the addon carries on.
import { expect } from "vitest";
import { inNewProcess } from "../support/script.mjs";
import { localTest as test } from "../support/target.mjs";

/** Set it for ten times the reads and the streams. */
const SCALE = process.env.ABX_TEST_FULL ? 10 : 1;
const timeout = 180_000 * SCALE;

/** Ends `count` workers in mid-call, four at a time and in each way that one can end. Gives their exit codes. */
async function endWorkers({ id, count, loadHere }) {
  const { Worker } = require("node:worker_threads");
  async function inWorker() {
    const { parentPort, workerData } = require("node:worker_threads");
    const { commands, files } = await require("abx-native").Sandbox.connect(workerData.id, { provider: "local" });
    const end = {
      terminate: () => parentPort.postMessage("busy"),
      exit: () => process.exit(7),
      throw: () => queueMicrotask(() => require("node:assert").fail("on purpose")),
      finish: () => {},
    }[workerData.ending];
    if (workerData.ending === "finish") return void (await commands.start("true"));
    const calls = [
      () => commands.run("yes", { max_output_bytes: 9, on_stdout: end }),
      () => files.write("/tmp/upload", Buffer.alloc(8 << 20), { on_progress: end }),
      () => files.download("/bin/sh", "/dev/null", { on_progress: end }),
      async () => (await files.readStream("/bin/sh")).getReader().read().then(end),
      async () => end(files.watch("/tmp").then((changes) => changes.collect())),
    ];
    await Promise.all([commands.run("sleep 600"), calls[workerData.index % calls.length]()]);
  }

  const here = loadHere && (await require("abx-native").Sandbox.connect(id, { provider: "local" }));
  const steady = here && (await here.commands.start("wc -l"));
  const [codes, errors] = [{}, new Set()];
  let started = 0;
  async function lane() {
    while (started < count) {
      const index = started++;
      const ending = ["terminate", "exit", "throw", here ? "terminate" : "finish"][index % 4];
      const worker = new Worker(`(${inWorker})()`, { eval: true, workerData: { id, index, ending } });
      worker.once("message", () => worker.terminate()).on("error", (error) => errors.add(error.message));
      const code = await new Promise((resolve) => worker.once("exit", resolve));
      codes[code] = (codes[code] ?? 0) + 1;
      if (steady) await steady.sendInput("\n");
    }
  }
  // Alone, each worker is the last to unload the addon, and the next one loads it again.
  await Promise.all(Array.from({ length: here ? 4 : 1 }, lane));
  if (steady) await steady.closeStdin();
  return { codes, errors: [...errors], lines: steady && Number((await steady.wait()).stdout) };
}

test("200 workers that end in mid-call harm no other thread", { timeout }, async ({ sandbox }) => {
  expect(await inNewProcess(endWorkers, { id: sandbox.id, count: 200, loadHere: true }, { timeout })).toEqual({
    result: { codes: { 1: 150, 7: 50 }, errors: ["on purpose"], lines: 200 },
    stderr: "",
  });
});

test("the addon may be loaded only in workers, which all end", { timeout }, async ({ sandbox }) => {
  expect(await inNewProcess(endWorkers, { id: sandbox.id, count: 20, loadHere: false }, { timeout })).toEqual({
    result: { codes: { 0: 5, 1: 10, 7: 5 }, errors: ["on purpose"], lines: false },
    stderr: "",
  });
});

test("a panic rejects its own call, and no other", async ({ sandbox }) => {
  const { result } = await inNewProcess(async (id) => {
    const { commands } = await require("abx-native").Sandbox.connect(id, { provider: "local" });
    const earlier = await commands.start("cat");
    const failure = await require("./dist/abx-native.node")
      .panicInCall("on purpose")
      .catch(({ data }) => data);
    await Promise.all([earlier.sendInput("earlier"), earlier.closeStdin()]);
    return [failure.class, failure.message, (await earlier.wait()).stdout, (await commands.run("printf later")).stdout];
  }, sandbox.id);
  expect(result).toEqual(["SandboxError", "Internal error in abx-native: on purpose", "earlier", "later"]);
});

test("Node exits after calls that failed, were aborted or were left unread", async ({ sandbox }) => {
  const { result } = await inNewProcess(async (id) => {
    const { commands, files } = await require("abx-native").Sandbox.connect(id, { provider: "local" });
    const aborter = new AbortController();
    const outcomes = await Promise.allSettled([
      commands.run("echo; sleep 600", { signal: aborter.signal, on_stdout: () => aborter.abort() }),
      commands.run("sleep 600", { deadline: 0.01 }),
      files.read("/missing"),
      commands.stream("yes").next(),
    ]);
    return outcomes.map(({ status, reason }) => reason?.name ?? status);
  }, sandbox.id);
  expect(result).toEqual(["AbortError", "CommandTimeoutError", "FileNotFoundError_", "fulfilled"]);
});

/** Does `job` `count` times, and gives the peaks of memory (MiB) and descriptors after each half. */
async function repeat({ id, job, count }) {
  const { commands, files } = await require("abx-native").Sandbox.connect(id, { provider: "local" });
  await commands.run("yes | head -c 10000000 > file");
  const cancels = [
    async () => (await files.readStream("file")).cancel(),
    async () => {
      const reader = (await files.readStream("file")).getReader();
      await reader.read();
      await reader.cancel();
    },
    async () => (await files.watch("/tmp")).cancel(),
    async () => {
      const aborter = new AbortController();
      const chunks = commands.stream("yes", { signal: aborter.signal });
      await chunks.next();
      aborter.abort();
      await chunks.return();
    },
  ];
  const once = { read: () => files.readBytes("file"), cancel: (turn) => cancels[turn % cancels.length]() }[job];
  const halves = [];
  for (let descriptors = 0; halves.length < 2;) {
    for (let turn = 0; turn < count / 2; turn++) {
      await once(turn);
      descriptors = Math.max(descriptors, require("node:fs").readdirSync("/proc/self/fd").length);
    }
    halves.push({ memory: process.resourceUsage().maxRSS / 1024, descriptors });
  }
  return halves;
}

test.for([
  [200 * SCALE, "reads of 10 MB", "read"],
  [1000 * SCALE, "cancelled streams", "cancel"],
])("memory and descriptors level off over %i %s", { timeout }, async ([count, , job], { sandbox }) => {
  const { result, stderr } = await inNewProcess(repeat, { id: sandbox.id, job, count }, { timeout });
  const [half, end] = result;
  if (SCALE > 1) console.log(job, result);
  expect(stderr).toBe("");
  expect(end.memory).toBeLessThan(400);
  expect(end.memory - half.memory).toBeLessThan(100);
  expect(end.descriptors - half.descriptors).toBeLessThan(20);
});
