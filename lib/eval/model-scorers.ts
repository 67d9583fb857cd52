// The scorers that ask a model, at the cost of a call for each row.
import { checkOptions, FUNCTION, NUMBER, STRING } from "../bridge/checks.js";
import { call, sync } from "../bridge/call.js";
import { host } from "../bridge/host.js";
import { messageOf } from "./failures.js";
import { native } from "./native.js";
import { graded, thresholdName, zero } from "./text-scorers.js";
import type { NamedScorer, Score } from "./types.js";

export interface EmbeddingSimilarityOptions {
  /** Default: `OPENROUTER_API_KEY`, if the server is OpenRouter or on this machine. */
  apiKey?: string;
  /** Default: `openai/text-embedding-3-small`. */
  model?: string;
  /** An OpenAI-compatible server. Default: `OPENROUTER_API_BASE_URL`, or else OpenRouter. */
  baseUrl?: string;
  /** Score 1 at or above this cosine, and 0 below it. */
  threshold?: number;
  /** Replaces the server. It is given the output and `expected`, and gives a vector for each. */
  embed?(texts: string[]): Promise<readonly ArrayLike<number>[]> | readonly ArrayLike<number>[];
}

export interface LlmJudgeOptions {
  model: { id: string };
  /** Default: the provider's variable, such as `OPENAI_API_KEY`. */
  apiKey?: string;
  criteria: string;
  /** `"discrete"` rounds each score to 0 or 1. Default: `"continuous"`. */
  rubric?: "continuous" | "discrete";
  /** The first route names the provider: `openai`, `anthropic` or `openrouter`. By default the key or model does. */
  providers?: { routes?: readonly { provider: string; capability?: string }[] };
  /** A server to use in place of the provider's own. */
  baseUrl?: string;
}

/** The cosine, or NaN if a vector is missing or is not numbers. */
type Compare = (output: string, expected: string) => Promise<number>;

/** Reused, since making a typed array costs more than the cosine does. */
const vectors = [new Float64Array(), new Float64Array()];

function asDoubles(vector: ArrayLike<number>, slot: 0 | 1): Float64Array {
  const { length } = vector;
  const doubles = vectors[slot]!.length === length ? vectors[slot]! : (vectors[slot] = new Float64Array(length));
  // For a plain array, this is quicker than `set`.
  for (let at = 0; at < length; at++) doubles[at] = vector[at]!;
  return doubles;
}

function byFunction(embed: NonNullable<EmbeddingSimilarityOptions["embed"]>): Compare {
  return async (output, expected) => {
    const [a, b] = (await embed([output, expected])) ?? [];
    return a && b ? native.cosine(asDoubles(a, 0), asDoubles(b, 1)) : NaN;
  };
}

function byServer({ apiKey, model, baseUrl }: EmbeddingSimilarityOptions): Compare {
  const embedder = sync(() => new native.Embedder(host(), { apiKey, model, baseUrl }));
  const unlessBlank = (text: string) => (text.trim() ? text : null);
  return async (output, expected) => {
    const cosine = await call(() => embedder.compare(unlessBlank(output), unlessBlank(expected)));
    if (typeof cosine !== "number") throw Object.assign(new Error(cosine.message), { code: cosine.code });
    return cosine;
  };
}

/** The cosine of the two texts' embeddings, and never below 0. It rejects if the server or `embed` fails. */
export function embeddingSimilarity(options?: EmbeddingSimilarityOptions): NamedScorer<Promise<Score>> {
  checkOptions(options, { apiKey: STRING, model: STRING, baseUrl: STRING, threshold: NUMBER, embed: FUNCTION });
  const compare = options?.embed ? byFunction(options.embed.bind(options)) : byServer(options ?? {});
  const score = async (output: string, expected?: unknown): Promise<Score> => {
    if (typeof expected !== "string") return zero("expected_not_string");
    if (typeof output !== "string") return zero("output_not_string");
    const cosine = await compare(output, expected);
    return Number.isNaN(cosine) ? zero("embed_failed") : graded("cos", Math.max(0, cosine), options?.threshold);
  };
  return { name: thresholdName("embedding-similarity", options?.threshold), score };
}

/** A model's score for the output against `criteria`, with its reason. Any failure is a 0 whose reason says so. */
export function llmJudge(options: LlmJudgeOptions): NamedScorer<Promise<Score>> {
  const judge = sync(() => new native.Judge(host(), options));
  const score = async (output: string, expected?: unknown): Promise<Score> => {
    if (typeof output !== "string") return zero("output_not_string");
    try {
      return await call(() => judge.score(output, JSON.stringify(expected)));
    } catch (thrown) {
      return zero(`judge_threw: ${messageOf(thrown)}`);
    }
  };
  return { name: "llm-judge", score };
}
