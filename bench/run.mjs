// Measures dist/ beside its peers, and prints Markdown.
//   npm run bench -- [--quick] [--rounds N] [TEXT...]
//   TEXT               only the rows whose name contains one of the texts
//   ABX_BENCH_SERVER   a built abx-canned, for measuring a copy of the package that has no sources
import { execFileSync, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { parseArgs } from "node:util";
import { Sandbox } from "abx-native";
import { SIDES } from "./clients.mjs";
import { JOBS } from "./jobs.mjs";
import { report } from "./report.mjs";
import { ROWS, sidesOf } from "./rows.mjs";

const { values: flags, positionals } = parseArgs({
  options: { quick: { type: "boolean" }, rounds: { type: "string" } },
  allowPositionals: true,
});
const method = flags.quick
  ? { rounds: 1, turns: 3, turnMs: 100, warmUpMs: 300 }
  : { rounds: 3, turns: 5, turnMs: 200, warmUpMs: 5000 };
if (flags.rounds !== undefined) {
  if (!/^[1-9]\d*$/.test(flags.rounds)) throw new Error("--rounds must be a whole number above 0");
  method.rounds = method.turns = Number(flags.rounds);
}

function chooseRows() {
  const named = ({ name }) => positionals.some((text) => name.toLowerCase().includes(text.toLowerCase()));
  const rows = positionals.length ? ROWS.filter(named) : ROWS;
  if (!rows.length) throw new Error(`No row's name contains: ${positionals.join(", ")}`);
  const installed = (program) => process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)));
  return rows.filter(({ name, peer }) => {
    const missing = SIDES[peer]?.needs?.filter((program) => !installed(program)) ?? [];
    if (missing.length)
      console.error(`Skipped "${name}" against ${SIDES[peer].label}: no ${missing.join(", ")} on PATH.`);
    return !missing.length;
  });
}

function buildServer() {
  const args = ["build", "--locked", "--release", "-p", "abx-canned", "--message-format=json-render-diagnostics"];
  const stdio = ["ignore", "pipe", "inherit"];
  const messages = execFileSync("cargo", args, { cwd: import.meta.dirname, stdio, encoding: "utf8" });
  return messages
    .trim()
    .split("\n")
    .map(JSON.parse)
    .findLast(({ executable }) => executable).executable;
}

/** A child's next event. Its exit is a failure, which it has explained on stderr. */
function next(child, emitter, event) {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error(`This ended early: ${child.spawnargs.join(" ")}`));
    child.once("exit", fail);
    emitter.once(event, (value) => {
      child.off("exit", fail);
      resolve(value);
    });
  });
}

/** Starts one side of a job, with a folder, a server and, if the job needs one, a daemon that no other side has used. */
async function start(job, side) {
  const folder = mkdtempSync(join(scratch, "sides", `${side}-`));
  const sandbox = JOBS[job].daemon ? await Sandbox.create({ provider: "local" }) : undefined;
  const socket = sandbox ? [join(ABX_STATE_DIR, "sandboxes", sandbox.id, "daemon.sock")] : [];
  const server = spawn(serverPath, socket, { stdio: ["pipe", "pipe", "inherit"] });
  const [api, daemon] = String(await next(server, server.stdout, "data"))
    .trim()
    .split(" ");
  const order = { job, side, urls: { api, envd: sandbox ? daemon : api }, ...method };
  // No key, proxy or setting of the user's reaches a side, so none can lead it away from loopback.
  const env = { PATH: process.env.PATH, HOME: folder, ABX_STATE_DIR };
  const worker = fork(join(import.meta.dirname, "worker.mjs"), [JSON.stringify(order)], { cwd: folder, env });
  await next(worker, worker, "message");
  return {
    side,
    sample() {
      worker.send("sample");
      return next(worker, worker, "message");
    },
    async stop() {
      worker.disconnect();
      await once(worker, "exit");
      server.kill();
    },
  };
}

/** Gives each side's samples. The order rotates, so that no side always follows the same one. */
async function measure(job, sides) {
  const samples = Object.fromEntries(sides.map((side) => [side, []]));
  const inTurn = (list, round) => list.map((_, index) => list[(index + round) % list.length]);
  async function session(together, turns) {
    const workers = [];
    for (const side of together) workers.push(await start(job, side));
    for (let turn = 0; turn < turns; turn++) {
      for (const worker of inTurn(workers, turn)) samples[worker.side].push(await worker.sample());
    }
    for (const worker of workers) await worker.stop();
  }
  if (JOBS[job].timing === "calls") {
    await session(sides, method.turns);
  } else {
    const order = Array.from({ length: method.rounds }, (_, round) => inTurn(sides, round)).flat();
    for (const side of order) await session([side], 1);
  }
  return samples;
}

/** Not between a job's sides, since ext4 is slow to make files where it has just deleted some. */
async function clear() {
  const provider = "local";
  const left = existsSync(ABX_STATE_DIR) ? await Sandbox.list({ provider }) : [];
  for (const { sandbox_id } of left) await Sandbox.killById(sandbox_id, { provider });
  rmSync(join(scratch, "sides"), { recursive: true, force: true });
}

const rows = chooseRows();
const serverPath = process.env.ABX_BENCH_SERVER ?? buildServer();
const scratch = mkdtempSync(join(tmpdir(), "abx-bench-"));
const ABX_STATE_DIR = (process.env.ABX_STATE_DIR = join(scratch, "state"));
try {
  const samples = {};
  for (const job of new Set(rows.flatMap(({ jobs }) => jobs))) {
    const sides = [...new Set(rows.filter(({ jobs }) => jobs.includes(job)).flatMap(sidesOf))];
    console.error(`Measuring ${job}: ${sides.join(", ")}`);
    mkdirSync(join(scratch, "sides"));
    samples[job] = await measure(job, sides);
    await clear();
  }
  console.log(report(rows, samples, method));
} catch (error) {
  console.error(error);
  process.exitCode = 1;
} finally {
  await clear();
  rmSync(scratch, { recursive: true, force: true });
  process.exit();
}
