// The typings of what `src/score/` exports.
import { native as addon, type Host, type Pending } from "../bridge/native.js";
import type { Score } from "./types.js";

export const native = addon as unknown as {
  editDistance(a: string, b: string): number;
  cosine(a: Float64Array, b: Float64Array): number;
  summarize(values: Float64Array): Record<"mean" | "median" | "min" | "max" | "p50" | "p95" | "passRatio", number>;
  Embedder: new (
    host: Host,
    options: object,
  ) => { compare(a: string | null, b: string | null): Pending<number | { code: string; message: string }> };
  Judge: new (host: Host, options: unknown) => { score(output: string, expected?: string): Pending<Score> };
};
