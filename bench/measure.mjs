// The method: which processes run, in what order, and for how long.
import { availableParallelism } from "node:os";
import { JOBS } from "./jobs/index.mjs";
import { medians } from "./median.mjs";
import { sidesOf } from "./rows.mjs";
import { clear, start, touchMemory } from "./stage.mjs";

/** The order rotates, so that no side always follows the same one. */
const inTurn = (list, round) => list.map((_, index) => list[(index + round) % list.length]);

/** Groups the rows' work into sessions: jobs that share their processes, each with the sides that run it. */
function sessionsOf(rows) {
  const sessions = new Map();
  for (const row of rows) {
    for (const job of row.jobs) {
      const { timing, family } = JOBS[job];
      const key = `${(timing === "calls" && family) || job}, ${row.envd}, Node ${row.node}`;
      if (!sessions.has(key)) sessions.set(key, { key, timing, envd: row.envd, node: row.node, work: new Map() });
      const { work } = sessions.get(key);
      for (const side of sidesOf(row)) work.set(side, new Set(work.get(side)).add(job));
    }
  }
  return sessions.values();
}

/** Each side alone, in a process that does the work once. */
async function runOnce(session, round, record) {
  for (const [side, [job]] of inTurn([...session.work], round)) {
    const worker = await start({ ...session, jobs: [job] }, side);
    if (!JOBS[job].idleMemory) touchMemory();
    record(job, side, await worker.sample(job));
    await worker.stop();
  }
}

/** The sides warm up together, and then take short turns, so that a slow spell of the machine falls on all. */
async function runCalls(session, round, record, { warmUpMs, turns, turnMs }) {
  const workers = [];
  for (const [side, [...jobs]] of inTurn([...session.work], round)) {
    workers.push({ ...(await start({ ...session, jobs }, side)), jobs, taken: jobs.map(() => []) });
  }
  const crowding = Math.max(1, Math.floor((workers.length - 1) / availableParallelism()));
  async function warmUp({ sample, jobs: [first, ...others] }) {
    await sample(first, warmUpMs * crowding);
    for (const job of others) await sample(job, warmUpMs / 10);
  }
  await Promise.all(workers.map(warmUp));
  for (let turn = 0; turn < turns; turn++) {
    for (const { sample, jobs, taken } of inTurn(workers, turn)) {
      for (const [at, job] of jobs.entries()) taken[at].push(await sample(job, turnMs));
    }
  }
  for (const { side, jobs, taken, stop } of workers) {
    for (const [at, job] of jobs.entries()) record(job, side, medians(taken[at]));
    await stop();
  }
}

/** Gives a function of a row, a job and a side, for the figures of each of that side's processes. A failed session has none. */
export async function measure(rows, method) {
  const samples = {};
  const samplesOf = ({ envd, node }, job, side) => (samples[[envd, node, job, side]] ??= []);
  for (const session of sessionsOf(rows)) {
    console.error(`${Math.round(process.uptime())} s: ${session.key}: ${[...session.work.keys()].join(", ")}`);
    const [run, rounds] = session.timing === "calls" ? [runCalls, method.callRounds] : [runOnce, method.rounds];
    const taken = [];
    const record = (...sample) => taken.push(sample);
    try {
      for (let round = 0; round < rounds; round++) await run(session, round, record, method);
      for (const [job, side, figures] of taken) samplesOf(session, job, side).push(figures);
    } catch (error) {
      console.error(error.message);
    }
    await clear();
  }
  return samplesOf;
}
