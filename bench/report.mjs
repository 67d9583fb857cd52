// Turns results into Markdown, and keeps docs/performance.md's copy of it.
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { format } from "prettier";
import { chart } from "./chart.mjs";
import { byGroup, rounded, times } from "./compare.mjs";
import { nodePackage, versionOf } from "./setup.mjs";

const PAGE = new URL("../docs/performance.md", import.meta.url);
const CHART = "performance.svg";
const FIGURES = /(?<=<!-- figures -->\n)[^]*(?=<!-- \/figures -->)/;
const PEERS = [
  "e2b",
  "undici",
  "@e2b/cli",
  "@anthropic-ai/sandbox-runtime",
  "fastest-levenshtein",
  "@modelcontextprotocol/sdk",
];

function amount(value, figure) {
  if (figure === "memory") return `${rounded(value / 2 ** 20, 3)} MiB`;
  return value < 1 ? `${rounded(value * 1000, 3)} µs` : `${rounded(value, 3)} ms`;
}

const withSpread = ({ ratio, low, high, isShort }) =>
  `${times(ratio)} (${rounded(low, 2)}–${rounded(high, 2)})${isShort ? " †" : ""}`;

const COLUMNS = {
  Work: ({ name }) => name,
  Peer: ({ label }) => label,
  "Peer took": ({ peerTook, figure }) => amount(peerTook, figure),
  Ours: ({ ours, figure }) => amount(ours.took, figure),
  Ratio: ({ ours }) => withSpread(ours),
  Target: ({ target }) => target && `${target}x`,
  "Ratio, JSON": ({ json }) => json && withSpread(json),
};

function table(results) {
  const columns = Object.entries(COLUMNS).filter(([, cell]) => results.some(cell));
  const body = results.map((result) => columns.map(([, cell]) => cell(result) ?? ""));
  const lines = [columns.map(([title]) => title), columns.map(() => "-"), ...body];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function report(results, { rounds, callRounds, turns, turnMs, warmUpMs }) {
  const sections = byGroup(results).map(([{ title, about }, rows]) => `## ${title}\n\n${about}\n\n${table(rows)}`);
  const peers = PEERS.map((name) => `\`${name}\` ${versionOf(name)}`).join(", ");
  const method = `## Method

The sides take turns, on the same Node, and each result is checked before its time counts. For large work and for
start-up, each side runs once in each of ${rounds} fresh processes, just after another process has touched and freed 1 GiB.
For per-call rows each side has ${callRounds} fresh processes. They warm up beside their peers for at least ${warmUpMs / 1000} s, and then
give the median of ${turns} turns of ${turnMs} ms. Rows that make the same kind of call share their processes.

${cpus()[0].model}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GiB; ${type()} ${release()}. Node ${versionOf(nodePackage(22))}, abx-native ${versionOf("abx-native")},
${peers}.
The Node 20 rows use Node ${versionOf(nodePackage(20))} and \`e2b\` ${versionOf("e2b-node20")}.`;
  return format([...sections, method].join("\n\n"), { parser: "markdown" });
}

export function writePage(results, markdown) {
  const page = readFileSync(PAGE, "utf8");
  if (!FIGURES.test(page)) throw new Error(`${PAGE.pathname} has lost its <!-- figures --> markers`);
  const figures = `\n![The ratios in the tables below, on a log scale](${CHART})\n\n${markdown}\n`;
  writeFileSync(new URL(CHART, PAGE), chart(results.filter(({ group }) => group.charted !== false)));
  writeFileSync(
    PAGE,
    page.replace(FIGURES, () => figures),
  );
}
