import { native } from "./native.js";
import type { EvalAggregate, EvalRowResult } from "./types.js";

const summarize = (values: number[]) => native.summarize(new Float64Array(values));

export function aggregate(rows: EvalRowResult[]): EvalAggregate {
  const byScorer = new Map<string, number[]>();
  for (const { scores } of rows) {
    for (const { name, score } of scores) (byScorer.get(name) ?? byScorer.set(name, []).get(name)!).push(score);
  }
  const perScorer = Array.from(byScorer, ([name, scores]) => {
    const { mean, median, min, max } = summarize(scores);
    return [name, { mean, median, min, max }] as const;
  });
  const scores = summarize(rows.map((row) => row.meanScore));
  const durations = summarize(rows.map((row) => row.durationMs));
  return {
    meanScore: scores.mean,
    medianScore: scores.median,
    passRatio: scores.passRatio,
    totalRows: rows.length,
    errorRows: rows.filter((row) => row.error !== undefined).length,
    durationMsP50: durations.p50,
    durationMsP95: durations.p95,
    tokensInTotal: 0,
    tokensOutTotal: 0,
    perScorer: Object.fromEntries(perScorer),
  };
}
