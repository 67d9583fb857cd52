// Turns a row's samples into ratios.
import { median } from "./median.mjs";
import { SIDES } from "./sides/index.mjs";

/** Gives the row, with the peer's `label` and figure, and how `ours` and, if it ran, `json` compare. */
export function compare(row, samplesOf) {
  const { jobs, ours, peer, baseline, figure = "time", target, json } = row;
  function series(side, read = (figures) => figures[figure]) {
    const runs = jobs.map((job) => samplesOf(row, job, side).map(read));
    const length = Math.min(...runs.map((run) => run.length));
    return Array.from({ length }, (_, round) => Math.max(...runs.map((run) => run[round])));
  }
  const theirs = baseline ? series(ours, baseline.of) : series(peer);
  function against(side, least) {
    const values = series(side);
    const ratio = median(theirs) / median(values);
    const rounds = values.map((value, round) => theirs[round] / value);
    const isShort = Boolean(least) && ratio < least;
    return { took: median(values), ratio, low: Math.min(...rounds), high: Math.max(...rounds), isShort };
  }
  return {
    ...row,
    label: (baseline ?? SIDES[peer]).label,
    peerTook: median(theirs),
    ours: against(ours, target),
    json: json === undefined ? undefined : against("json", json),
  };
}

export const rounded = (value, digits) => Number(value.toPrecision(digits)).toLocaleString("en");
export const times = (ratio) => `${rounded(ratio, ratio < 10 ? 2 : 3)}x`;

/** Pairs of a group and its results, in order. */
export const byGroup = (results) =>
  [...new Set(results.map(({ group }) => group))].map((group) => [group, results.filter((row) => row.group === group)]);
