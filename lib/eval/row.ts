// One row: asking the agent, and scoring what it said.
import { messageOf } from "./failures.js";
import { ROUNDING } from "./thresholds.js";
import type { DatasetEntry, EvalAgent, EvalOptions, EvalRowResult, NamedScorer, Score } from "./types.js";

type Answer = Pick<EvalRowResult, "output" | "durationMs" | "error">;
type Scores = EvalRowResult["scores"];

const PASS_MARK = 0.5;
/** Reasons which say that the scorer failed, and nothing of the output. */
const NO_VERDICT = /^(scorer_threw|judge_run_failed|judge_threw|verify_gate_not_run)\b/;
const POSITIONAL_NAME = /^scorer-\d+$/;

export function isAgent(value: unknown): value is EvalAgent {
  return typeof (value as EvalAgent | null)?.send === "function";
}

export async function ask(agent: EvalOptions["agent"], entry: DatasetEntry): Promise<Answer> {
  const began = performance.now();
  try {
    const given = isAgent(agent) ? agent : await agent(entry);
    return { output: typeof given === "string" ? given : await outputOf(given, entry), durationMs: since(began) };
  } catch (thrown) {
    return { output: "", durationMs: since(began), error: messageOf(thrown) };
  }
}

const since = (began: number) => Math.round(performance.now() - began);

async function outputOf(given: unknown, entry: DatasetEntry): Promise<string> {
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
  if (sameList) return stored.map(ifVerdict);
  const unclaimed = [...stored];
  return scorers.map(({ name }) => {
    // In another list, a bare function's place may be some other function's.
    if (POSITIONAL_NAME.test(name)) return undefined;
    const at = unclaimed.findIndex((score) => score.name === name);
    return at < 0 ? undefined : ifVerdict(unclaimed.splice(at, 1)[0]!);
  });
}

function ifVerdict(score: Scores[number]): Scores[number] | undefined {
  return score.reason && NO_VERDICT.test(score.reason) ? undefined : score;
}

/** Runs the scorers that have no score in `kept`. */
export async function scoreAll(scorers: NamedScorer[], output: string, expected: unknown, kept?: Partial<Scores>) {
  const scores: Partial<Scores> = kept ?? scorers.map(() => undefined);
  for (let at = 0; at < scorers.length; at++) {
    if (scores[at]) continue;
    const scorer = scorers[at]!;
    try {
      const given = scorer.score(output, expected);
      // Most scorers are synchronous, and cost less than an `await` does.
      scores[at] = bounded(scorer.name, isThenable(given) ? await given : given);
    } catch (thrown) {
      scores[at] = { name: scorer.name, score: 0, reason: `scorer_threw: ${messageOf(thrown)}` };
    }
  }
  return scores as Scores;
}

function isThenable<T>(value: T | PromiseLike<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === "function";
}

function bounded(name: string, { score, reason }: Score): Scores[number] {
  if (!Number.isFinite(score)) return { name, score: 0, reason: reason ?? "score_not_finite" };
  if (score < 0) return { name, score: 0, reason: reason ?? "score_below_zero" };
  if (score > 1) return { name, score: 1, reason: reason ?? "score_above_one" };
  return reason == null ? { name, score } : { name, score, reason };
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
  { output, durationMs, error }: Answer,
  scores: Scores,
): EvalRowResult {
  const row: EvalRowResult = { index, input, output, scores, meanScore: meanOf(scores), durationMs };
  if (expected !== undefined) row.expected = expected;
  if (metadata !== undefined) row.metadata = metadata;
  if (error !== undefined) row.error = error;
  return row;
}
