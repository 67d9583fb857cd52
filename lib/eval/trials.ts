// An entry is run once for each trial, and its trials then merge into one row.
import { failuresOf, meanOf, rowOf } from "./row.js";
import type { DatasetEntry, EvalRowResult } from "./types.js";

export interface Trial {
  /** Among all the run's trials. */
  index: number;
  /** Its entry's, in the dataset. */
  entryIndex: number;
  /** Among its entry's. */
  trial: number;
  entry: DatasetEntry;
}

export function expand(entries: DatasetEntry[], count: number): Trial[] {
  if (count === 1) return entries.map((entry, index) => ({ index, entryIndex: index, trial: 0, entry }));
  return entries.flatMap((entry, row) =>
    Array.from({ length: count }, (_, trial) => ({
      index: row * count + trial,
      entryIndex: row,
      trial,
      entry: { ...entry, metadata: { ...entry.metadata, __evalRowIndex: row, __evalTrial: trial } },
    })),
  );
}

/** `results` has a gap for each trial that an abort kept from starting. */
export function merge(entries: DatasetEntry[], count: number, results: (EvalRowResult | undefined)[]): EvalRowResult[] {
  if (count === 1) return results.filter((row) => row !== undefined);
  return entries.flatMap((entry, index) => {
    const trials = results.slice(index * count, (index + 1) * count).filter((row) => row !== undefined);
    const shown = trials.find((row) => row.error === undefined) ?? trials[0];
    if (!shown) return [];
    const scores = shown.scores.map(({ name }, scorer) => ({
      name,
      score: meanOf(trials.map((row) => row.scores[scorer] ?? { score: 0 })),
      reason: `mean of ${trials.length} trials`,
    }));
    const durationMs = trials.reduce((sum, row) => sum + row.durationMs, 0);
    const merged = { ...rowOf(index, entry, { ...shown, durationMs }, scores), trialCount: trials.length };
    const trialFailures = trials.flatMap(failuresOf);
    return trialFailures.length > 0 ? { ...merged, trialFailures } : merged;
  });
}
