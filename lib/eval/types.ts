export interface Score {
  /** From 0 to 1. */
  score: number;
  reason?: string;
}

export type Scorer = (output: string, expected?: unknown) => Score | Promise<Score>;

export interface NamedScorer<Result extends Score | Promise<Score> = Score | Promise<Score>> {
  name: string;
  score: (output: string, expected?: unknown) => Result;
}

export interface DatasetEntry {
  input: string;
  expected?: unknown;
  metadata?: Record<string, unknown>;
}

/** It is read to its end before the first row runs. */
export type Dataset = readonly DatasetEntry[] | (() => Entries | Promise<Entries>);
type Entries = Iterable<DatasetEntry> | AsyncIterable<DatasetEntry>;

export interface AgentOutcome {
  /** Anything but `"finished"` is a failure. */
  status: string;
  result?: string | null;
  error?: unknown;
}

export interface AgentRun {
  wait(): AgentOutcome | Promise<AgentOutcome>;
}

export interface EvalAgent {
  readonly agentId?: string;
  send(input: string): AgentRun | Promise<AgentRun>;
}

export interface EvalHooks {
  beforeRun?(info: { name: string; totalEstimate: number }): unknown;
  /** Called for each trial that runs, and not for those that are resumed. */
  afterRow?(row: EvalRowResult, index: number): unknown;
  afterRun?(run: EvalRun): unknown;
}

export interface EvalOptions {
  /** Two runs of one name cannot overlap. */
  name: string;
  dataset: Dataset;
  /** A bare function is named `scorer-<index>`. */
  scorers: readonly (Scorer | NamedScorer)[];
  /** An agent, or a function that gives an entry's agent or simply its output. */
  agent: EvalAgent | ((entry: DatasetEntry) => EvalAgent | string | Promise<EvalAgent | string>);
  /** Rows at once, from 1 to 64. Default: 4. */
  concurrency?: number;
  /** Runs of each entry, from 1 to 100, whose scores are averaged. Default: 1. */
  trials?: number;
  metadata?: Record<string, unknown>;
  /** They are not awaited, and a failure only warns. */
  hooks?: EvalHooks;
}

export interface PersistOptions {
  /** A JSONL file, to which each row is appended as it finishes. */
  path: string;
  /** What identifies a row from one run to the next. `index` is the entry's, whatever the trial. */
  key(row: DatasetEntry & { index: number }): string | number;
  /** Take the rows that the file holds without an `error`, instead of running them again. */
  resume?: boolean;
}

export interface EvalRunOptions {
  /** Once it aborts, no row starts. The run resolves with those that finish. */
  signal?: AbortSignal;
  persist?: PersistOptions;
  /** Gives each row's `outcome`. */
  classify?(row: EvalRowResult): string;
  /** A progress line on stderr. Default: if that is a terminal. */
  progress?: boolean;
}

export interface EvalRowResult extends DatasetEntry {
  index: number;
  output: string;
  scores: (Score & { name: string })[];
  meanScore: number;
  /** The agent's time, without scoring. */
  durationMs: number;
  /** Why the agent failed. Such a row has no scores, and a mean of 0. */
  error?: string;
  outcome?: string;
  trialCount?: number;
  /** Each error of the agent, and each score below 0.5, among the trials. Absent if there is none. */
  trialFailures?: { source: string; reason: string }[];
  /** Never filled: an agent's result does not report them. */
  tokensIn?: number;
  tokensOut?: number;
}

export interface PerScorerStats {
  mean: number;
  median: number;
  min: number;
  max: number;
}

export interface EvalAggregate {
  meanScore: number;
  medianScore: number;
  /** The share of rows whose mean is at least 0.5. */
  passRatio: number;
  totalRows: number;
  errorRows: number;
  durationMsP50: number;
  durationMsP95: number;
  /** This and `tokensOutTotal` are always 0: an agent's result does not report tokens. */
  tokensInTotal: number;
  tokensOutTotal: number;
  /** Only these leave out the rows with an `error`. */
  perScorer: Record<string, PerScorerStats>;
}

export interface EvalRun {
  id: string;
  name: string;
  /** In milliseconds since the epoch. */
  startedAt: number;
  endedAt: number;
  durationMs: number;
  aggregate: EvalAggregate;
  /** In the dataset's order. */
  rows: EvalRowResult[];
  metadata?: Record<string, unknown>;
}
