// What a lane does with its sandbox. Each `step` is one operation, and each command adds its `id` to the file `ledger`.
import assert from "node:assert/strict";
import { buffer } from "node:stream/consumers";
import { once, repeated, streamed } from "./excuses.mjs";

const counting = (last) => Array.from({ length: last }, (_, index) => `${index + 1}\n`).join("");

/** Output may be missing only where a stream was broken, and the result says so. */
function checkResult({ exit_code, stdout, truncated }, expected, wasBroken) {
  assert.equal(exit_code, expected.exit_code);
  if (truncated) assert.ok(wasBroken, "truncated for no reason");
  else assert.ok(stdout === expected.stdout, "the output differs, and is not marked truncated");
}

async function run({ sandbox: { commands }, step, id, random, ran, wasBroken }) {
  const [last, exit_code] = [random.pick([1, 10, 20_000]), random.below(4)];
  const result = await step(once, () => commands.run(`echo ${id} >> ledger; seq ${last}; exit ${exit_code}`));
  ran();
  checkResult(result, { exit_code, stdout: counting(last) }, wasBroken());
}

async function stream({ sandbox: { commands }, step, id, ran, wasBroken }) {
  const chunks = await step(once, async () => {
    const all = [];
    for await (const chunk of commands.stream(`echo ${id} >> ledger; echo 1; sleep 0.05; echo 2`)) all.push(chunk);
    return all;
  });
  ran();
  const stdout = chunks.map(({ type, data }) => (type === "stdout" ? data : "")).join("");
  checkResult({ ...chunks.at(-1), stdout }, { exit_code: 0, stdout: counting(2) }, wasBroken());
}

/** The ledger's line is the input, so an input that is sent twice shows there too. */
async function converse({ sandbox: { commands }, step, id, ran, wasBroken }) {
  const handle = await step(once, () => commands.start("tee -a ledger"));
  try {
    await step(once, () => handle.sendInput(`${id}\n`));
    await step(repeated, () => handle.closeStdin());
    const result = await step(once, () => handle.wait());
    ran();
    checkResult(result, { exit_code: 0, stdout: `${id}\n` }, wasBroken());
  } finally {
    await handle.disconnect();
  }
}

async function kill({ sandbox: { commands }, step, id, ran }) {
  const handle = await step(once, () => commands.start("sleep 900"));
  try {
    await step(repeated, () => handle.kill());
    assert.notEqual((await step(once, () => handle.wait())).exit_code, 0);
  } finally {
    await handle.disconnect();
  }
  await step(once, () => commands.run("cat >> ledger", { stdin: `${id}\n` }));
  ran();
}

async function transfer({ sandbox: { files }, step, id, random }) {
  const content = Buffer.alloc(random.pick([0, 100, 4000, 300_000]), `${id} é`);
  const [path, moved] = [`${id}/a b`, `${id}/c`];
  await step(repeated, () => files.write(path, content));
  assert.ok(content.equals(await step(repeated, () => files.readBytes(path))), "readBytes differs");
  await step(once, () => files.move(path, moved));
  assert.ok(
    content.equals(await step(streamed, async () => buffer(await files.readStream(moved)))),
    "readStream differs",
  );
  const listed = (await step(repeated, () => files.list(id))).map(({ name, size }) => [name, size]);
  assert.deepEqual(listed, [["c", content.length]]);
  assert.equal(await step(repeated, () => files.exists(moved)), true);
  await step(once, () => files.remove(id));
  assert.equal(await step(repeated, () => files.exists(moved)), false);
}

async function lifecycle({ sandbox, step }) {
  await step(repeated, () => sandbox.setTimeout(3600));
  assert.equal(await step(repeated, () => sandbox.isRunning()), true);
}

export const SCENARIOS = [run, run, run, stream, converse, kill, transfer, transfer, lifecycle];
