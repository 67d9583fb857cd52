import { aggregate } from "./aggregate.js";
import { callHook, warn } from "./failures.js";
import { Journal } from "./journal.js";
import { checkEval, checkRun, entriesOf, namedScorers } from "./options.js";
import { Progress } from "./progress.js";
import { ask, reusableScores, rowOf, scoreAll } from "./row.js";
import { expand, merge, type Trial } from "./trials.js";
import type { EvalOptions, EvalRowResult, EvalRun, EvalRunOptions, NamedScorer } from "./types.js";

export class EvalAlreadyRunningError extends Error {
  override readonly name = "EvalAlreadyRunningError";

  constructor(readonly evalName: string) {
    super(`An eval named "${evalName}" is already running. Wait for it, or choose another name.`);
  }
}

/** Rows that never wait for anything would keep timers and signals, and so an abort, from being heard. */
const LONGEST_TURN_MS = 10;

const running = new Set<string>();

/** Runs an agent over a dataset, and scores its outputs. */
export class Eval {
  readonly #options: EvalOptions;
  readonly #scorers: NamedScorer[];

  private constructor(options: EvalOptions) {
    checkEval(options);
    this.#options = { ...options };
    this.#scorers = namedScorers(options.scorers);
  }

  /** Throws a `TypeError` that names a bad option. */
  static create(options: EvalOptions): Eval {
    return new Eval(options);
  }

  /** A failure of the agent or of a scorer is recorded in its row, and the run goes on. */
  async run(options?: EvalRunOptions): Promise<EvalRun> {
    checkRun(options);
    const { name } = this.#options;
    if (running.has(name)) throw new EvalAlreadyRunningError(name);
    running.add(name);
    try {
      return await this.#run(options ?? {});
    } finally {
      running.delete(name);
    }
  }

  async #run(options: EvalRunOptions): Promise<EvalRun> {
    const { name, dataset, hooks, metadata } = this.#options;
    const [startedAt, trials] = [Date.now(), this.#options.trials ?? 1];
    const entries = await entriesOf(dataset);
    const all = expand(entries, trials);
    const journal = options.persist ? new Journal(name, options.persist, all) : undefined;
    callHook("beforeRun", () => hooks?.beforeRun?.({ name, totalEstimate: entries.length }));
    const rows = merge(entries, trials, await this.#runTrials(all, journal, options));
    const endedAt = Date.now();
    const times = { startedAt, endedAt, durationMs: endedAt - startedAt };
    const run = {
      id: crypto.randomUUID(),
      name,
      ...times,
      aggregate: aggregate(rows),
      rows,
      ...(metadata && { metadata }),
    };
    callHook("afterRun", () => hooks?.afterRun?.(run));
    return run;
  }

  async #runTrials(trials: Trial[], journal: Journal | undefined, options: EvalRunOptions) {
    const { name, agent, hooks, concurrency } = this.#options;
    const progress = (options.progress ?? process.stderr.isTTY) ? new Progress(name, trials.length) : undefined;
    const results = trials.map((): EvalRowResult | undefined => undefined);
    const queue = trials.values();
    const work = async () => {
      let turnBegan = performance.now();
      for (const trial of queue) {
        const finished = journal?.finished(trial);
        const kept = finished && reusableScores(this.#scorers, finished.scores);
        const restored = kept?.every(Boolean);
        if (!restored && options.signal?.aborted) continue;
        const answer = finished ?? (await ask(agent, trial.entry));
        const scores =
          "error" in answer ? [] : await scoreAll(this.#scorers, answer.output, trial.entry.expected, kept);
        const row = rowOf(trial.index, trial.entry, answer, scores);
        classify(row, options);
        results[trial.index] = row;
        progress?.add(row);
        if (!restored) {
          journal?.append(trial, row);
          if (hooks?.afterRow) callHook("afterRow", () => hooks.afterRow?.(row, trial.index));
        }
        if (performance.now() - turnBegan > LONGEST_TURN_MS) {
          await new Promise(setImmediate);
          turnBegan = performance.now();
        }
      }
    };
    try {
      await Promise.all(Array.from({ length: concurrency ?? 4 }, work));
    } finally {
      journal?.close();
      progress?.end();
    }
    return results;
  }
}

function classify(row: EvalRowResult, options: EvalRunOptions): void {
  try {
    if (options.classify) row.outcome = options.classify(row);
  } catch (thrown) {
    warn(`classify failed for row ${row.index}`, thrown);
  }
}
