// One side of one job, in a process of its own. It says when it is ready, then sends figures each time it is asked.
import { on } from "node:events";
import { SIDES } from "./clients.mjs";
import { JOBS } from "./jobs.mjs";

const { job: name, side, urls, warmUpMs, turnMs } = JSON.parse(process.argv[2]);
const job = JOBS[name];
let client, input;

async function open() {
  client = await SIDES[side].open(urls);
  input = await job.prepare?.(client);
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

async function checked(work, watchesStalls) {
  const [figures, result] = await measure(work, watchesStalls);
  await job.check(result, client, input);
  return figures;
}

/** The mean cost of a call. Each result is checked on the clock, so these jobs' checks are trivial. */
async function callFor(ms) {
  const end = performance.now() + ms;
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

const work = () => job.work(client, input);

const TIMINGS = {
  /** From before the import. */
  cold: { sample: () => checked(() => open().then(work), false) },
  /** One large piece of work. */
  once: { setUp: open, sample: () => checked(work, true) },
  /** Small calls, back to back. */
  calls: { setUp: () => open().then(() => callFor(warmUpMs)), sample: () => callFor(turnMs) },
  /** The job gives its own figures. */
  own: { setUp: open, sample: work },
};

const { setUp, sample } = TIMINGS[job.timing];
process.once("disconnect", async () => {
  await client?.close?.();
  process.exit();
});
await setUp?.();
const requests = on(process, "message");
process.send("ready");
for await (const _ of requests) process.send(await sample());
