// Turns samples into Markdown.
import { readFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { SIDES } from "./clients.mjs";

const HEAD = ["Work", "Peer", "Peer took", "Ours", "Ratio", "Target", "Ours, JSON", "Ratio, JSON"];
const PEERS = ["e2b", "undici", "@anthropic-ai/sandbox-runtime", "fastest-levenshtein"];

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const rounded = (value, digits) => Number(value.toPrecision(digits)).toLocaleString("en");

function amount(value, figure) {
  if (figure === "memory") return `${rounded(value / 2 ** 20, 3)} MiB`;
  return value < 1 ? `${rounded(value * 1000, 3)} µs` : `${rounded(value, 3)} ms`;
}

function cells({ name, jobs, ours, peer, baseline, figure = "time", target, json }, samples) {
  function series(side, read = (figures) => figures[figure]) {
    const runs = jobs.map((job) => samples[job][side].map(read));
    const length = Math.min(...runs.map((run) => run.length));
    return Array.from({ length }, (_, round) => Math.max(...runs.map((run) => run[round])));
  }
  const theirs = baseline ? series(ours, baseline.of) : series(peer);
  function compare(side, least) {
    const values = series(side);
    const ratio = median(theirs) / median(values);
    const rounds = values.map((value, round) => theirs[round] / value);
    const spread = `${rounded(Math.min(...rounds), 2)}–${rounded(Math.max(...rounds), 2)}`;
    const mark = least && ratio < least ? " †" : "";
    return [amount(median(values), figure), `${rounded(ratio, ratio < 10 ? 2 : 3)}x (${spread})${mark}`];
  }
  return [
    name,
    (baseline ?? SIDES[peer]).label,
    amount(median(theirs), figure),
    ...compare(ours, target),
    target ? `${target}x` : "",
    ...(json === undefined ? ["", ""] : compare("json", json)),
  ];
}

function table(lines) {
  const widths = HEAD.map((title, column) => Math.max(title.length, ...lines.map((line) => line[column].length)));
  const rule = widths.map((width) => "-".repeat(width));
  const format = (line) => `| ${line.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [HEAD, rule, ...lines].map(format).join("\n");
}

export function report(rows, samples, { rounds, turns, turnMs, warmUpMs }) {
  const version = (folder) => JSON.parse(readFileSync(new URL(`../${folder}/package.json`, import.meta.url))).version;
  const peers = PEERS.map((name) => `\`${name}\` ${version(`node_modules/${name}`)}`).join(", ");
  return `${table(rows.map((row) => cells(row, samples)))}

A ratio is the peer's median over ours, with the least and the greatest of the rounds in brackets. † marks one under
its target. In Alibaba's JSON dialect the target is 2x, or 1x for a stream up and for each row's stall.

The sides take turns. For large work and for start-up, each runs in ${rounds} fresh processes. For per-call rows, each has one
fresh process, which warms up for ${warmUpMs / 1000} s and then has ${turns} turns of ${turnMs} ms. Results are checked before their time counts.
"Daemon" rows reach a local sandbox's daemon through a TCP forwarder; other rows that are not "Local", "Backend" or "Eval" use a canned
HTTP/1.1 server on loopback.

${cpus()[0].model}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GiB; ${type()} ${release()}; Node ${process.versions.node}.
abx-native ${version(".")}, ${peers}.`;
}
