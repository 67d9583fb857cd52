// One side of some jobs, in a process of its own. It says when it is ready, then answers each order with figures.
import { on } from "node:events";
import { JOBS } from "./jobs/index.mjs";
import { SIDES } from "./sides/index.mjs";

/** A side that has waited for its turn may have to connect again. */
const SETTLE_MS = 20;

const { jobs, side, urls } = JSON.parse(process.argv[2]);
const inputs = new Map();
let client;

async function open() {
  client = await SIDES[side].open(urls);
  for (const name of jobs) inputs.set(JOBS[name], await JOBS[name].prepare?.(client, urls));
}

/** Times are milliseconds, and memory is bytes. */
async function measure(work, watchesStalls) {
  const memory = process.memoryUsage.rss();
  const cpu = process.cpuUsage();
  const start = performance.now();
  let [tick, stall] = [start, 0];
  function onTick() {
    const now = performance.now();
    [tick, stall] = [now, Math.max(stall, now - tick)];
  }
  const timer = watchesStalls ? setInterval(onTick, 1) : undefined;
  const result = await work();
  onTick();
  clearInterval(timer);
  const { user, system } = process.cpuUsage(cpu);
  return [
    { time: tick - start, cpu: (user + system) / 1000, stall, memory: process.memoryUsage.rss() - memory },
    result,
  ];
}

async function checked(job, work, watchesStalls) {
  const [figures, result] = await measure(work, watchesStalls);
  await job.check(result, client, inputs.get(job));
  return figures;
}

/** The mean cost of a call. Each result is checked on the clock, so these jobs' checks are trivial. */
async function callFor(job, ms) {
  const [input, end] = [inputs.get(job), performance.now() + ms];
  let calls = 0;
  async function caller() {
    do {
      job.check(await job.work(client, input), client, input);
      calls++;
    } while (performance.now() < end);
  }
  const callers = () => Promise.all(Array.from({ length: job.atOnce ?? 1 }, caller));
  const [{ time, cpu, stall }] = await measure(callers, job.watchesStalls);
  return { time: time / calls, cpu: cpu / calls, stall };
}

const work = (job) => job.work(client, inputs.get(job));

const TIMINGS = {
  /** From before the import. */
  cold: (job) => checked(job, () => open().then(() => work(job)), false),
  /** One large piece of work. */
  once: (job) => checked(job, () => work(job), true),
  /** Small calls, back to back. */
  calls: (job, ms) => callFor(job, SETTLE_MS).then(() => callFor(job, ms)),
  /** The job gives its own figures. */
  own: work,
};

process.once("disconnect", async () => {
  await client?.close?.();
  process.exit();
});
if (JOBS[jobs[0]].timing !== "cold") await open();
const orders = on(process, "message");
process.send("ready");
for await (const [{ job, ms }] of orders) process.send(await TIMINGS[JOBS[job].timing](JOBS[job], ms));
