// The work that is measured. A job has:
//   timing      how it is measured: one of the entries of TIMINGS in worker.mjs
//   family      jobs of one family run the same code, so they share their processes and their warm-up
//   idleMemory  the machine's free memory is left as it is, and not touched first
//   prepare     (client, urls), untimed; its result is `input`
//   work        (client, input), which is timed
//   check       (result, client, input); it throws if the result is wrong
import { CANNED } from "./canned.mjs";
import { DAEMON } from "./daemon.mjs";
import { EVAL } from "./eval.mjs";
import { EVERYDAY } from "./everyday.mjs";
import { LOCAL } from "./local.mjs";

export const JOBS = { ...CANNED, ...DAEMON, ...LOCAL, ...EVAL, ...EVERYDAY };
