import { check, checkOptions, NUMBER, OBJECT, required } from "../bridge/checks.js";
import type { EvalRun } from "./types.js";

/** @internal What a sum of scores may be off by: ten of 0.8 have a mean just under 0.8. */
export const ROUNDING = 1e-9;

/** Each bound is inclusive. */
export interface EvalThresholds {
  minMeanScore?: number;
  minPassRatio?: number;
  maxErrorRatio?: number;
  /** The least mean for each scorer, by name. */
  perScorer?: Record<string, number>;
}

export interface EvalThresholdFailure {
  metric: string;
  threshold: number;
  /** NaN for a scorer that the run lacks. */
  actual: number;
}

export class EvalThresholdError extends Error {
  override readonly name = "EvalThresholdError";

  constructor(
    readonly evalName: string,
    readonly failures: EvalThresholdFailure[],
  ) {
    const missed = failures.map(({ metric, threshold, actual }) => `${metric} is ${actual}, against ${threshold}`);
    super(`Eval "${evalName}" missed its thresholds: ${missed.join("; ")}`);
  }
}

/** Throws an `EvalThresholdError` that lists every threshold which the run misses. */
export function assertEval({ name, aggregate }: Pick<EvalRun, "name" | "aggregate">, thresholds: EvalThresholds): void {
  check("thresholds", thresholds, required(OBJECT));
  checkOptions(thresholds, { minMeanScore: NUMBER, minPassRatio: NUMBER, maxErrorRatio: NUMBER, perScorer: OBJECT });
  const failures: EvalThresholdFailure[] = [];
  const hold = (metric: string, actual: number, bound: "min" | "max", threshold: number | undefined) => {
    check(metric, threshold, NUMBER);
    if (threshold == null || (bound === "min" ? actual >= threshold - ROUNDING : actual <= threshold + ROUNDING))
      return;
    failures.push({ metric, threshold, actual });
  };
  hold("meanScore", aggregate.meanScore, "min", thresholds.minMeanScore);
  hold("passRatio", aggregate.passRatio, "min", thresholds.minPassRatio);
  hold("errorRatio", aggregate.errorRows / (aggregate.totalRows || 1), "max", thresholds.maxErrorRatio);
  for (const [scorer, threshold] of Object.entries(thresholds.perScorer ?? {})) {
    hold(`perScorer.${scorer}`, aggregate.perScorer[scorer]?.mean ?? NaN, "min", threshold);
  }
  if (failures.length > 0) throw new EvalThresholdError(name, failures);
}
