import { embeddingSimilarity, llmJudge } from "./model-scorers.js";
import { verifyGate } from "./repository.js";
import { containsExpected, exactMatch, jsonShape, levenshtein, numericDiff, regex } from "./text-scorers.js";

export * from "./eval.js";
export { JsonlParseError, loadJsonl, type LoadJsonlOptions } from "./jsonl.js";
export type { EmbeddingSimilarityOptions, LlmJudgeOptions } from "./model-scorers.js";
export * from "./report.js";
export { type Artifact, captureArtifact, type Executor, type VerifyGateOptions } from "./repository.js";
export type {
  CaseOptions,
  JsonShapeOptions,
  LevenshteinOptions,
  NumericDiffOptions,
  SafeParser,
  StandardSchema,
} from "./text-scorers.js";
export { assertEval, EvalThresholdError, type EvalThresholdFailure, type EvalThresholds } from "./thresholds.js";
export type * from "./types.js";

/** Each makes a scorer that can be used again and again. A bad row scores 0, with a reason. */
export const Scorers = {
  exactMatch,
  containsExpected,
  regex,
  levenshtein,
  numericDiff,
  jsonShape,
  embeddingSimilarity,
  llmJudge,
  verifyGate,
};
