// Works many local sandboxes at once, as provider "e2b", through `abx-native serve` and a proxy that breaks requests.
//   --sandboxes N  --operations N  --seed TEXT
//   --seconds N    start nothing new after this long. Falling short of --operations is then a failure
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Sandbox } from "abx-native";
import { seeded } from "../__test__/support/random.mjs";
import { creating, repeated } from "./excuses.mjs";
import { descriptorsOf, foldersIn, processesIn } from "./leftovers.mjs";
import { startProxy } from "./proxy.mjs";
import { SCENARIOS } from "./scenarios.mjs";

const DEFAULTS = { sandboxes: "200", operations: "100000", seconds: "900", seed: "1" };
const options = Object.entries(DEFAULTS).map(([name, value]) => [name, { type: "string", default: value }]);
const { values: flags } = parseArgs({ options: Object.fromEntries(options) });
/** Longer than any timeout of the client's own, with its retries. */
const HANG_MS = 150_000;
/** An idle connection is kept for 30 seconds, and looked at as often. */
const SETTLE_MS = 70_000;

const counts = { "run twice": 0, "wrong results": 0, hangs: 0 };
const excused = {};
let operations = 0;

/** Ends a scenario whose failure is already counted. */
const STOP = Symbol("stop");

function count(what, detail) {
  if (counts[what]++ < 20) console.error(`${what}: ${detail}`);
}

/** `excuse` says whether the faults met so far account for an error. */
async function step(excuse, call, faults) {
  operations++;
  let timer;
  const hang = new Promise((_, reject) => (timer = setTimeout(reject, HANG_MS, STOP)));
  try {
    return await Promise.race([call(), hang]);
  } catch (error) {
    const name = error.constructor.name;
    if (error === STOP) count("hangs", call);
    else if (excuse(error, faults())) excused[name] = (excused[name] ?? 0) + 1;
    else count("wrong results", `${call}, after [${faults()}]: ${name}: ${error.message}`);
    throw STOP;
  } finally {
    clearTimeout(timer);
  }
}

/** Gives `work` the means to make operations, and says whether it finished. */
async function attempt(lane, work) {
  const before = proxy.brokenIn(lane).length;
  const faults = () => proxy.brokenIn(lane).slice(before);
  try {
    await work({ step: (excuse, call) => step(excuse, call, faults), wasBroken: () => faults().length > 0 });
    return true;
  } catch (error) {
    if (error !== STOP) count("wrong results", error.stack);
    return false;
  }
}

async function insist(lane, work) {
  for (let tries = 0; tries < 10; tries++) if (await attempt(lane, work)) return;
  throw new Error(`${work} failed ten times`);
}

async function create(lane) {
  const url = proxy.urlOf(lane);
  let [sandbox, tries] = [null, 0];
  await insist(lane, async ({ step }) => {
    const metadata = { call: `${lane}-${tries++}` };
    sandbox = await step(creating, () =>
      Sandbox.create({ ...direct, api_url: url, sandbox_url: url, metadata, timeout: 3600 }),
    );
  });
  return sandbox;
}

/** A create whose reply was cut has made a sandbox that nobody holds. It must not have made two. */
async function checkCreates(held) {
  const calls = new Set();
  for (const { sandbox_id, metadata } of await Sandbox.list({ ...direct, limit: 10 * held.length })) {
    if (calls.has(metadata.call)) count("run twice", `create ${metadata.call}`);
    calls.add(metadata.call);
    if (!held.some(({ id }) => id === sandbox_id)) await Sandbox.killById(sandbox_id, direct);
  }
}

async function work(sandbox, lane) {
  const [random, ran] = [seeded(`${flags.seed} ${lane}`), []];
  for (let turn = 0; operations < Number(flags.operations) && elapsed() < Number(flags.seconds); turn++) {
    const id = `${lane}-${turn}`;
    await attempt(lane, (means) => random.pick(SCENARIOS)({ ...means, sandbox, id, random, ran: () => ran.push(id) }));
  }
  const { commands } = await Sandbox.connect(sandbox.id, direct);
  const ledger = new Set();
  for (const id of (await commands.run("cat ledger")).stdout.split("\n")) {
    if (ledger.has(id)) count("run twice", `command ${id}`);
    ledger.add(id);
  }
  for (const id of ran) if (!ledger.has(id)) count("wrong results", `command ${id} gave a result, and never ran`);
  await insist(lane, ({ step }) => step(repeated, () => sandbox.kill()));
}

/** Waits for things that are on their way out. */
async function leftOver(measure) {
  for (const end = Date.now() + SETTLE_MS; measure() > 0 && Date.now() < end;) await sleep(100);
  return Math.max(0, measure());
}

const state = mkdtempSync(join(tmpdir(), "abx-soak-"));
process.env.ABX_STATE_DIR = state;
const executable = fileURLToPath(new URL("../dist/abx-native", import.meta.url));
const server = spawn(executable, ["serve", "--json", "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
process.once("exit", () => server.kill());
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
const { url, api_key } = JSON.parse(await once(createInterface(server.stdout), "line"));
const direct = { provider: "e2b", api_url: url, sandbox_url: url, api_key };

// The first call opens the descriptors that the addon keeps.
await Sandbox.list({ provider: "local" });
const descriptors = () => descriptorsOf(process.pid) + descriptorsOf(server.pid);
const [descriptorsBefore, began] = [descriptors(), Date.now()];
const proxy = await startProxy(url, seeded(flags.seed));
const elapsed = () => (Date.now() - began) / 1000;

const sandboxes = [];
while (sandboxes.length < Number(flags.sandboxes)) sandboxes.push(await create(sandboxes.length));
await checkCreates(sandboxes);
assert.ok(processesIn(state) >= 2 * sandboxes.length, "the count of processes misses supervisors or daemons");
assert.equal(foldersIn(state), sandboxes.length);
await Promise.all(sandboxes.map(work));
const seconds = Math.round(elapsed());

proxy.close();
counts["processes left"] = await leftOver(() => processesIn(state));
counts["folders left"] = await leftOver(() => foldersIn(state));
counts["descriptors left"] = await leftOver(() => descriptors() - descriptorsBefore);
server.kill();
await once(server, "close");
rmSync(state, { recursive: true, force: true });

console.log({
  sandboxes: sandboxes.length,
  operations,
  seconds,
  faults: proxy.faults,
  "typed errors": excused,
  counts,
});
if (operations < Number(flags.operations)) console.error(`Time ran out before ${flags.operations} operations.`);
process.exit(operations < Number(flags.operations) || Object.values(counts).some(Boolean) ? 1 : 0);
