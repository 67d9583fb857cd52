// What is still there, by /proc and the state folder.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

export const descriptorsOf = (pid) => readdirSync(`/proc/${pid}/fd`).length;

export const foldersIn = (state) => readdirSync(`${state}/sandboxes`).length;

/** Empty for a process that has just ended, or is someone else's. */
function orEmpty(read) {
  try {
    return read();
  } catch {
    return [];
  }
}

/** A process in a sandbox has a part of the state folder mounted, and a supervisor has one open. */
export function processesIn(state) {
  const mounts = (pid) => orEmpty(() => [readFileSync(`/proc/${pid}/mountinfo`, "utf8")]);
  const open = (pid) =>
    orEmpty(() => readdirSync(`/proc/${pid}/fd`)).flatMap((fd) => orEmpty(() => readlinkSync(`/proc/${pid}/fd/${fd}`)));
  const mark = `${state.split("/").at(-1)}/sandboxes/`;
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  return pids.filter((pid) => [...mounts(pid), ...open(pid)].some((text) => text.includes(mark))).length;
}
