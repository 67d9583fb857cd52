import { stripVTControlCharacters } from "node:util";
import { failuresOf } from "./row.js";
import type { EvalRowResult, EvalRun } from "./types.js";

const SHOWN_REASONS = 5;
const SHOWN_ROWS = 3;
const LONGEST_CELL = 70;

/** A run as text: its totals, each scorer's statistics, and the commonest reasons for failure. */
export function formatRun({ name, aggregate, rows, durationMs }: EvalRun): string {
  const { totalRows, errorRows, meanScore, medianScore, passRatio, durationMsP50, durationMsP95 } = aggregate;
  const failedTrials = rows.flatMap((row) => row.trialFailures ?? []).filter(({ source }) => source === "agent").length;
  const errors = counted(errorRows, "error") + (failedTrials > 0 ? `, ${counted(failedTrials, "failed trial")}` : "");
  const totals = [
    `${plain(name)}: ${counted(totalRows, "row")} in ${(durationMs / 1000).toFixed(1)} s, ${errors}`,
    `mean ${meanScore.toFixed(3)}, median ${medianScore.toFixed(3)}, ${(passRatio * 100).toFixed(1)}% passed`,
    `agent time p50 ${durationMsP50} ms, p95 ${durationMsP95} ms`,
  ];
  const scorers = Object.entries(aggregate.perScorer).map(([scorer, { mean, median, min, max }]) => [
    scorer,
    ...[mean, median, min, max].map((value) => value.toFixed(3)),
  ]);
  const sections = [
    totals.join("\n"),
    table(["scorer", "mean", "median", "min", "max"], scorers),
    table(["failures", "from", "rows", "reason"], commonestFailures(rows)),
  ];
  return sections.filter(Boolean).join("\n\n");
}

function commonestFailures(rows: EvalRowResult[]): string[][] {
  const groups = new Map<string, { source: string; reason: string; indexes: number[] }>();
  for (const row of rows) {
    for (const { source, reason: given } of row.trialFailures ?? failuresOf(row)) {
      // Reasons that differ only in a measurement are one reason.
      const reason = plain(given).replace(/^(sim|cos|abs_diff)=.*/, "$1=…");
      const key = `${source}\n${reason}`;
      if (!groups.has(key)) groups.set(key, { source, reason, indexes: [] });
      groups.get(key)!.indexes.push(row.index);
    }
  }
  const commonest = [...groups.values()].sort((a, b) => b.indexes.length - a.indexes.length).slice(0, SHOWN_REASONS);
  return commonest.map(({ source, reason, indexes }) => {
    const distinct = [...new Set(indexes)];
    const shown = distinct.slice(0, SHOWN_ROWS).join(", ") + (distinct.length > SHOWN_ROWS ? ", …" : "");
    return [String(indexes.length), source, shown, reason];
  });
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** One short line. Reasons quote models and commands, which must not drive the terminal. */
function plain(text: string): string {
  const line = stripVTControlCharacters(String(text))
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return line.length > LONGEST_CELL ? `${[...line].slice(0, LONGEST_CELL - 1).join("")}…` : line;
}

function table(heading: string[], body: string[][]): string {
  if (body.length === 0) return "";
  const lines = [heading, ...body].map((cells) => cells.map(plain));
  const widths = heading.map((_, column) => Math.max(...lines.map((cells) => cells[column]!.length)));
  return lines
    .map((cells) =>
      cells
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
