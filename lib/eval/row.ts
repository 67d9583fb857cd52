// One row: asking the agent, and scoring what it said.
import { messageOf } from "./failures.js";
import { ROUNDING } from "./thresholds.js";
import type { DatasetEntry, EvalAgent, EvalOptions, EvalRowResult, NamedScorer, Score } from "./types.js";

type Answer = Pick<EvalRowResult, "output" | "durationMs" | "error">;
type Scores = EvalRowResult["scores"];

const PASS_MARK = 0.5;
/** Reasons which say that the scorer failed, and nothing of the output. */
const NO_VERDICT = /^(scorer_threw|judge_run_failed|judge_threw)\b/;
const POSITIONAL_NAME = /^scorer-\d+$/;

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

/** For each scorer, the stored score of the same name and occurrence, if that still stands. */
export function reusableScores(scorers: NamedScorer[], stored: Scores): (Scores[number] | undefined)[] {
  const sameList = stored.length === scorers.length && stored.every(({ name }, at) => name === scorers[at]!.name);
  const unclaimed = [...stored];
  return scorers.map(({ name }) => {
    // In another list, a bare function's place may be some other function's.
    if (!sameList && POSITIONAL_NAME.test(name)) return undefined;
    const at = unclaimed.findIndex((score) => score.name === name);
    const score = at < 0 ? undefined : unclaimed.splice(at, 1)[0];
    return NO_VERDICT.test(score?.reason ?? "") ? undefined : score;
  });
}

/** Runs the scorers that have no score in `kept`. */
export async function scoreAll(scorers: NamedScorer[], output: string, expected: unknown, kept: Partial<Scores> = []) {
  const scores: Scores = [];
  for (const [at, scorer] of scorers.entries()) {
    try {
      scores.push(kept[at] ?? { name: scorer.name, ...bounded(await scorer.score(output, expected)) });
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

export function failuresOf({ error, scores }: EvalRowResult): NonNullable<EvalRowResult["trialFailures"]> {
  if (error !== undefined) return [{ source: "agent", reason: error }];
  return scores
    .filter(({ score }) => score < PASS_MARK - ROUNDING)
    .map(({ name, reason }) => ({ source: name, reason: reason ?? `scored below ${PASS_MARK}` }));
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
