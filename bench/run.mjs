// Measures dist/ beside its peers, and prints Markdown.
//   npm run bench -- [--quick] [--rounds N] [--write] [TEXT...]
//   TEXT               only the rows whose "heading: name" contains one of the texts
//   --write            put the tables and the chart in docs/performance.md as well
//   ABX_BENCH_SERVER   a built abx-canned, for measuring a copy of the package that has no sources
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { parseArgs } from "node:util";
import { compare } from "./compare.mjs";
import { report, writePage } from "./report.mjs";
import { ROWS } from "./rows.mjs";
import { installPeers } from "./setup.mjs";
import { SIDES } from "./sides/index.mjs";

const { values: flags, positionals } = parseArgs({
  options: { quick: { type: "boolean" }, rounds: { type: "string" }, write: { type: "boolean" } },
  allowPositionals: true,
});
const method = flags.quick
  ? { rounds: 1, callRounds: 1, turns: 3, turnMs: 60, warmUpMs: 300 }
  : { rounds: 5, callRounds: 3, turns: 3, turnMs: 120, warmUpMs: 5000 };
if (flags.rounds !== undefined) {
  if (!/^[1-9]\d*$/.test(flags.rounds)) throw new Error("--rounds must be a whole number above 0");
  method.rounds = method.callRounds = Number(flags.rounds);
}

function chooseRows() {
  const named = ({ group, name }) =>
    positionals.some((text) => `${group.title}: ${name}`.toLowerCase().includes(text.toLowerCase()));
  const rows = positionals.length ? ROWS.filter(named) : ROWS;
  if (!rows.length) throw new Error(`No row's name contains: ${positionals.join(", ")}`);
  const installed = (program) => process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)));
  return rows.filter(({ group, name, peer }) => {
    const missing = [...(group.needs ?? []), ...(SIDES[peer]?.needs ?? [])].filter((program) => !installed(program));
    if (missing.length) console.error(`Skipped "${group.title}: ${name}": no ${missing.join(", ")} on PATH.`);
    return !missing.length;
  });
}

const rows = chooseRows();
installPeers();
// It imports what has just been installed.
const { measure } = await import("./measure.mjs");
const samplesOf = await measure(rows, method);
const failed = rows.filter((row) => row.jobs.some((job) => !samplesOf(row, job, row.ours).length));
const results = rows.filter((row) => !failed.includes(row)).map((row) => compare(row, samplesOf));
const markdown = await report(results, method);
console.log(markdown);
if (flags.write) await writePage(results, markdown);
for (const { group, name } of failed) console.error(`Failed, and left out: "${group.title}: ${name}"`);
if (failed.length) process.exitCode = 1;
