// The addon as a guest in someone's Node process.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Sandbox } from "abx-native";
import { expect, test } from "vitest";
import { scratch } from "../support/target.mjs";

/** Runs `body` in a new Node process, with `sandbox` at hand, and gives what it printed. */
async function script(body, timeout = 25_000) {
  const source = `const { Sandbox } = require("abx-native");
    Sandbox.create({ provider: "local" }).then(async (sandbox) => { const { commands, files } = sandbox; ${body} })`;
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["-e", source], { timeout });
  expect(stderr).toBe("");
  return stdout.trim();
}

test("Node waits for a pending call, and for nothing that is idle", async () => {
  const printed = await script(`
    await Sandbox.create({ provider: "local", keep_alive: true });
    await commands.start("sleep 99", { deadline: 90, signal: new AbortController().signal });
    await commands.start("sleep 99", { deadline: 0.01 });
    await (await sandbox.getTerminal({ shell: "cat" })).receive(0.01);
    await commands.run("true", { stdin: process.stdin });
    await Promise.all([sandbox.getTerminal(), files.watch("/tmp"), files.readStream("/bin/sh")]);
    commands.run("sleep 0.3; echo waited").then(({ stdout }) => console.log(stdout));`);
  expect(printed).toBe("waited");
});

test("an error's stack shows the caller", async () => {
  const stack = await script(`
    async function myCaller() { await files.read("/missing"); }
    await myCaller().catch((error) => console.log(error.stack));`);
  expect(stack).toMatch(/^FileNotFoundError_: [^]*at async myCaller/);
});

test("workers that are ended in mid-call harm nobody, and use their own environment", async () => {
  const printed = await script(`
    const { Worker } = require("node:worker_threads");
    const { once } = require("node:events");
    const inWorker = \`const { parentPort, workerData } = require("node:worker_threads");
      require("abx-native").Sandbox.connect(workerData).then(({ commands, files }) => {
        void files.write("/tmp/big", Buffer.alloc(64 << 20));
        void commands.run("yes", { max_output_bytes: 9, on_stdout: () => parentPort.postMessage("busy") });
      })\`;
    const steady = await commands.start("cat");
    for (let i = 0; i < 10; i++) {
      const worker = new Worker(inWorker, { eval: true, workerData: sandbox.id, env: { ...process.env, ABX_PROVIDER: "local" } });
      await once(worker, "message");
      await worker.terminate();
    }
    await Promise.all([steady.sendInput("unharmed"), steady.closeStdin()]);
    const { stdout } = await steady.wait();
    while ((await commands.list()).length > 0);
    console.log(stdout);`);
  expect(printed).toBe("unharmed");
});

test("512 MiB each way adds under 64 MiB", { timeout: 120_000 }, async () => {
  const file = JSON.stringify(`${scratch()}/big`);
  const printed = await script(
    `const fs = require("node:fs");
    fs.writeFileSync(${file}, "");
    fs.truncateSync(${file}, 2 ** 29 + 1);
    const before = process.resourceUsage().maxRSS;
    await files.upload(${file}, "big");
    fs.rmSync(${file});
    await files.download("big", ${file});
    console.log(JSON.stringify([fs.statSync(${file}).size, (process.resourceUsage().maxRSS - before) / 1024]));
    await sandbox.kill();`,
    110_000,
  );
  const [size, addedMiB] = JSON.parse(printed);
  expect(size).toBe(2 ** 29 + 1);
  expect(addedMiB).toBeLessThan(64);
});

test("Node stays until start's stdin is written", async () => {
  const printed = await script(`
    await commands.start("sleep 0.3; head -c 3000000 > got", { stdin: Buffer.alloc(3e6) });
    console.log(sandbox.id);`);
  const { files } = await Sandbox.connect(printed, { provider: "local" });
  await expect.poll(async () => (await files.getInfo("got")).size).toBe(3e6);
});

test.for([
  ["reads", `for (let i = 0; i < 60; i++) await files.read("text");`],
  ["runs", `for (let i = 0; i < 600; i++) await commands.run("head -c 2000000 text");`],
  ["a stream", `for await (const chunk of commands.stream("for i in $(seq 60); do cat text; done"));`],
  ["dropped handles", `for (let i = 0; i < 60; i++) await (await commands.start("cat text")).wait();`],
])("memory levels off over 1.2 GB of text in %s", { timeout: 120_000 }, async ([, work]) => {
  const setUp = `await commands.run("yes | head -c 20000000 > text");`;
  expect(
    Number(await script(`${setUp} ${work} console.log(process.resourceUsage().maxRSS / 1024);`, 110_000)),
  ).toBeLessThan(500);
});
