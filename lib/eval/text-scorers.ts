// The scorers that are offline and deterministic.
import { types } from "node:util";
import { AMOUNT, BOOLEAN, check, checkOptions, NUMBER, required, rule } from "../bridge/checks.js";
import { editDistance } from "./edit-distance.js";
import { messageOf } from "./failures.js";
import type { NamedScorer, Score } from "./types.js";

export interface CaseOptions {
  caseSensitive?: boolean;
}

export interface LevenshteinOptions extends CaseOptions {
  /** Score 1 at or above this similarity, and 0 below it. */
  threshold?: number;
}

export interface NumericDiffOptions {
  /** Score 1 within this absolute difference, and 0 beyond it. */
  tolerance?: number;
}

export interface JsonShapeOptions {
  /** Add the first issue's message to the reason. */
  strict?: boolean;
}

type Issues = readonly { message?: string }[] | undefined;

/** A Zod schema, or anything else with its `safeParse`. */
export interface SafeParser {
  safeParse(value: unknown): { success: boolean; error?: { issues?: Issues } };
}

export interface StandardSchema {
  "~standard": { validate(value: unknown): Validation | Promise<Validation> };
}
type Validation = { issues?: Issues; value?: unknown };

/** In UTF-16 units. Comparing two texts of this length holds up the thread for about half a second. */
const MAX_COMPARED_LENGTH = 100_000;
const MAX_JSON_LENGTH = 1_000_000;

/** @internal */
export const zero = (reason: string): Score => ({ score: 0, reason });
const passIf = (passed: boolean, reason: string): Score => (passed ? { score: 1 } : zero(reason));

/** @internal */
export function thresholdName(name: string, threshold: number | undefined): string {
  return threshold == null ? name : `${name}(>=${threshold})`;
}

/** @internal */
export function graded(label: string, similarity: number, threshold: number | undefined): Score {
  if (threshold == null) return { score: similarity };
  return similarity >= threshold ? { score: 1 } : zero(`${label}=${similarity.toFixed(3)}`);
}

function comparing(name: string, caseSensitive: boolean, compare: (output: string, expected: string) => Score) {
  const score = (output: string, expected?: unknown): Score => {
    if (typeof expected !== "string") return zero("expected_not_string");
    if (expected === "") return zero("expected_empty");
    if (typeof output !== "string") return zero("output_not_string");
    return caseSensitive ? compare(output, expected) : compare(output.toLowerCase(), expected.toLowerCase());
  };
  return { name, score };
}

/** 1 if the output equals `expected`, both trimmed. Case matters, unless `caseSensitive` is false. */
export function exactMatch(options?: CaseOptions): NamedScorer<Score> {
  checkOptions(options, { caseSensitive: BOOLEAN });
  return comparing("exact-match", options?.caseSensitive ?? true, (output, expected) =>
    passIf(output.trim() === expected.trim(), "mismatch"),
  );
}

/** 1 if the output contains `expected`. Case is ignored, unless `caseSensitive` is true. */
export function containsExpected(options?: CaseOptions): NamedScorer<Score> {
  checkOptions(options, { caseSensitive: BOOLEAN });
  return comparing("contains-expected", options?.caseSensitive ?? false, (output, expected) =>
    passIf(output.includes(expected), "not_found"),
  );
}

/** 1 less the edit distance over the longer length. Case is ignored, unless `caseSensitive` is true. */
export function levenshtein(options?: LevenshteinOptions): NamedScorer<Score> {
  checkOptions(options, { caseSensitive: BOOLEAN, threshold: NUMBER });
  const threshold = options?.threshold;
  return comparing(thresholdName("levenshtein", threshold), options?.caseSensitive ?? false, (output, expected) => {
    const longer = Math.max(output.length, expected.length);
    if (longer > MAX_COMPARED_LENGTH) return zero("input_too_large");
    return graded("sim", 1 - editDistance(output, expected) / longer, threshold);
  });
}

/** 1 if the pattern matches the output. Every row is matched from its start. */
export function regex(pattern: RegExp): NamedScorer<Score> {
  check("pattern", pattern, required(rule("a RegExp", types.isRegExp)));
  const own = new RegExp(pattern);
  const score = (output: string): Score => {
    if (typeof output !== "string") return zero("output_not_string");
    own.lastIndex = 0;
    return passIf(own.test(output), "regex_no_match");
  };
  return { name: `regex(${own.source})`, score };
}

/** NaN for blank text, which `Number` would read as 0. */
function numberOf(value: unknown): number {
  if (typeof value === "number") return value;
  try {
    return Number(String(value).trim() || NaN);
  } catch {
    return NaN;
  }
}

/** 1 less the difference over the larger magnitude, and never below 0. */
export function numericDiff(options?: NumericDiffOptions): NamedScorer<Score> {
  checkOptions(options, { tolerance: AMOUNT });
  const tolerance = options?.tolerance;
  const score = (output: string, expected?: unknown): Score => {
    const got = numberOf(output);
    const wanted = numberOf(expected);
    if (!Number.isFinite(got)) return zero("output_not_numeric");
    if (!Number.isFinite(wanted)) return zero("expected_not_numeric");
    const difference = Math.abs(got - wanted);
    if (tolerance != null) return difference <= tolerance ? { score: 1 } : zero(`abs_diff=${difference}`);
    return { score: difference === 0 ? 1 : Math.max(0, 1 - difference / Math.max(Math.abs(got), Math.abs(wanted))) };
  };
  return { name: "numeric-diff", score };
}

function validatorOf(schema: SafeParser | StandardSchema): StandardSchema["~standard"] {
  const { "~standard": standard, safeParse } = (schema ?? {}) as Partial<SafeParser & StandardSchema>;
  if (typeof standard?.validate === "function") return standard;
  if (typeof safeParse !== "function") throw new TypeError("schema must be a Zod schema or a Standard Schema");
  return {
    validate(value) {
      const { success, error } = safeParse.call(schema, value);
      return { issues: success ? undefined : (error?.issues ?? []) };
    },
  };
}

/** 1 if the output is JSON that the schema accepts. The score is a promise only if the schema is asynchronous. */
export function jsonShape(schema: SafeParser | StandardSchema, options?: JsonShapeOptions): NamedScorer {
  checkOptions(options, { strict: BOOLEAN });
  const validator = validatorOf(schema);
  const invalid = (message = "?") => zero(options?.strict ? `schema_invalid: ${message}` : "schema_invalid");
  const judged = ({ issues }: Validation) => (issues ? invalid(issues[0]?.message) : { score: 1 });
  const threw = (thrown: unknown) => invalid(messageOf(thrown));
  const score = (output: string): Score | Promise<Score> => {
    if (typeof output !== "string") return zero("output_not_string");
    if (output.length > MAX_JSON_LENGTH) return zero("output_too_large");
    let value: unknown;
    try {
      value = JSON.parse(output);
    } catch {
      return zero("invalid_json");
    }
    try {
      const validation = validator.validate(value);
      return "then" in validation ? validation.then(judged, threw) : judged(validation);
    } catch (thrown) {
      return threw(thrown);
    }
  };
  return { name: "json-shape", score };
}
