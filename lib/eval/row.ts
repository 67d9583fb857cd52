// One row: asking the agent, and scoring what it said.
import { messageOf } from "./failures.js";
import type { DatasetEntry, EvalAgent, EvalOptions, EvalRowResult, NamedScorer, Score } from "./types.js";

type Answer = Pick<EvalRowResult, "output" | "durationMs" | "error">;

export function isAgent(value: unknown): value is EvalAgent {
  return typeof (value as EvalAgent | null)?.send === "function";
}

export async function ask(agent: EvalOptions["agent"], entry: DatasetEntry): Promise<Answer> {
  const began = performance.now();
  const elapsed = () => Math.round(performance.now() - began);
  try {
    return { output: await outputOf(agent, entry), durationMs: elapsed() };
  } catch (thrown) {
    return { output: "", durationMs: elapsed(), error: messageOf(thrown) };
  }
}

async function outputOf(agent: EvalOptions["agent"], entry: DatasetEntry): Promise<string> {
  const given = isAgent(agent) ? agent : await agent(entry);
  if (typeof given === "string") return given;
  if (!isAgent(given)) throw new TypeError("agent must return a string, or an agent with a send method");
  const { status, result, error } = await (await given.send(entry.input)).wait();
  if (status !== "finished") {
    throw new Error((typeof error === "string" ? error : (error as Error | undefined)?.message) || `run ${status}`);
  }
  if (result != null && typeof result !== "string") throw new TypeError("the agent's result must be a string");
  return result ?? "";
}

export async function scoreAll(scorers: NamedScorer[], output: string, expected: unknown) {
  const scores: EvalRowResult["scores"] = [];
  for (const scorer of scorers) {
    try {
      scores.push({ name: scorer.name, ...bounded(await scorer.score(output, expected)) });
    } catch (thrown) {
      scores.push({ name: scorer.name, score: 0, reason: `scorer_threw: ${messageOf(thrown)}` });
    }
  }
  return scores;
}

function bounded({ score, reason }: Score): Score {
  if (!Number.isFinite(score)) return { score: 0, reason: reason ?? "score_not_finite" };
  if (score < 0) return { score: 0, reason: reason ?? "score_below_zero" };
  if (score > 1) return { score: 1, reason: reason ?? "score_above_one" };
  return reason == null ? { score } : { score, reason };
}

export function meanOf(scores: Score[]): number {
  return scores.reduce((sum, { score }) => sum + score, 0) / (scores.length || 1);
}

export function rowOf(
  index: number,
  { input, expected, metadata }: DatasetEntry,
  { output, scores, durationMs, error }: Answer & Pick<EvalRowResult, "scores">,
): EvalRowResult {
  const row: EvalRowResult = { index, input, output, scores, meanScore: meanOf(scores), durationMs };
  if (expected !== undefined) row.expected = expected;
  if (metadata !== undefined) row.metadata = metadata;
  if (error !== undefined) row.error = error;
  return row;
}
