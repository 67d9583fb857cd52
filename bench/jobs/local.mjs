// Work on this machine: local sandboxes, and the backends.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { bulk, equals } from "./inputs.mjs";

const echo = { work: (client) => client.run("/bin/echo hi"), check: equals("hi\n") };

const execute = { timing: "calls", work: (client) => client.run("echo hi"), check: equals("hi\n") };

/** The proportional set size of a local sandbox's supervisor and all below it. */
function pss(id) {
  const proc = (path) => readFileSync(`/proc/${path}`, "utf8");
  const children = (pid) =>
    readdirSync(`/proc/${pid}/task`).flatMap((task) => proc(`${pid}/task/${task}/children`).match(/\d+/g) ?? []);
  const family = (pid) => [pid, ...children(pid).flatMap(family)];
  // The supervisor holds a lock on the sandbox's folder.
  const { ino } = statSync(`${process.env.ABX_STATE_DIR}/sandboxes/${id}`);
  const pids = family(new RegExp(`WRITE (\\d+) \\S+:${ino} `).exec(proc("locks"))[1]);
  assert(pids.length >= 2, "the daemon is missing");
  return pids.reduce((sum, pid) => sum + 1024 * /^Pss:\s+(\d+)/m.exec(proc(`${pid}/smaps_rollup`))[1], 0);
}

/** Takes the mean time of a create beside 1 sandbox, and again beside 200. */
async function crowd({ sandbox, another }) {
  const CREATES = 20;
  async function timeCreates() {
    let total = 0;
    for (let n = 0; n < CREATES; n++) {
      const start = performance.now();
      const extra = await another();
      total += performance.now() - start;
      await extra.kill();
    }
    return total / CREATES;
  }
  const alive = [sandbox];
  // The first pass only warms up.
  await timeCreates();
  const alone = await timeCreates();
  while (alive.length < 200) alive.push(await another());
  const crowded = await timeCreates();
  for (const each of alive) echo.check((await each.commands.run("/bin/echo hi")).stdout);
  await Promise.all(alive.map((each) => each.kill()));
  return { alone, time: crowded };
}

export const LOCAL = {
  command: { ...echo, timing: "calls" },
  firstCommand: { ...echo, timing: "cold" },
  firstExecute: { ...execute, timing: "cold" },
  idle: {
    timing: "own",
    async work(client) {
      echo.check(await echo.work(client));
      return { memory: pss(client.sandbox.id) };
    },
  },
  crowd: { timing: "own", work: crowd },

  execute,
  // Node forks to start a process, at a cost that grows with its memory.
  executeWhenLarge: { ...execute, prepare: () => bulk() },
};
