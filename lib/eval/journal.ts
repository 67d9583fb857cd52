// The file that finished rows are kept in, so that a run can be resumed.
import { appendFileSync, closeSync, fstatSync, mkdirSync, openSync, readFileSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { warn } from "./failures.js";
import { parseLines } from "./jsonl.js";
import type { Trial } from "./trials.js";
import type { EvalRowResult, PersistOptions } from "./types.js";

const FORMAT_VERSION = 1;
/** The series of bare rows, and of the runs that resume them. It comes before any other. */
const BARE_SERIES = "bare";

/** A line with no version is a bare row, as `@theokit/sdk` writes them. */
interface Line extends EvalRowResult {
  formatVersion?: number;
  name?: string;
  /** Shared by a run and those that resume it. */
  series?: string;
  key?: string;
  trial?: number;
  /** `expected` has no JSON form, and was left out. */
  expectedOmitted?: boolean;
}
export type Finished = Pick<EvalRowResult, "output" | "scores" | "durationMs">;

export class Journal {
  readonly #options: PersistOptions;
  readonly #name: string;
  readonly #series: string;
  /** By the trials' indexes. */
  readonly #keys: string[];
  readonly #finished: (Line | undefined)[];
  #file: number | undefined;
  #warned = false;

  /** Throws for a bad key or an unreadable file, before any row is paid for. */
  constructor(name: string, options: PersistOptions, trials: Trial[]) {
    this.#name = name;
    this.#options = options;
    this.#keys = trials.map(({ entryIndex, entry }) => this.#keyOf({ ...entry, index: entryIndex }));
    const resumed = options.resume ? lastSeries(options.path, name) : undefined;
    this.#series = resumed?.series ?? crypto.randomUUID();
    this.#finished = resumed ? this.#match(trials, resumed.lines) : [];
  }

  /** Without its scores, if they were given against another `expected`. */
  finished({ index, entry }: Trial): Finished | undefined {
    const line = this.#finished[index];
    if (!line) return undefined;
    const { output, scores, durationMs } = line;
    return { output, scores: expects(line, entry.expected) ? scores : [], durationMs };
  }

  /** The line is with the kernel when this returns, so it outlives the process. A failure only warns, once. */
  append({ index, trial }: Trial, row: EvalRowResult): void {
    try {
      const [name, series, key] = [this.#name, this.#series, this.#keys[index]];
      const line = serialize({ formatVersion: FORMAT_VERSION, name, series, key, trial, ...row });
      appendFileSync((this.#file ??= this.#open()), `${line}\n`);
    } catch (error) {
      // Part of the line may be there, which opening the file again puts right.
      this.close();
      if (!this.#warned) warn(`cannot save rows to ${this.#options.path}`, error);
      this.#warned = true;
    }
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #open(): number {
    mkdirSync(dirname(this.#options.path), { recursive: true, mode: 0o700 });
    const file = (this.#file = openSync(this.#options.path, "a+", 0o600));
    const [{ size }, last] = [fstatSync(file), Buffer.from("\n")];
    if (size > 0) readSync(file, last, 0, 1, size - 1);
    // A killed run may have left half a line, which must not swallow the next.
    if (last.toString() !== "\n") appendFileSync(file, "\n");
    return file;
  }

  #keyOf(row: Parameters<PersistOptions["key"]>[0]): string {
    const key = this.#options.key(row);
    if (typeof key === "string" || typeof key === "number") return String(key);
    throw new TypeError(`persist.key must return a string or a number, and did not for row ${row.index}`);
  }

  /** Each stored row stands for one trial. Among those with the same key, its own index has first claim. */
  #match(trials: Trial[], lines: Line[]): (Line | undefined)[] {
    const finished = trials.map((): Line | undefined => undefined);
    const perEntry = (trials.at(-1)?.trial ?? 0) + 1;
    // Those that have moved, by identity and then by their entry's index. A later line replaces an earlier one.
    const moved = new Map<string, Map<number, Line>>();
    for (const line of lines.filter(isFinished)) {
      const { key, trial, entryIndex } = this.#identify(line);
      const own = trials[entryIndex * perEntry + trial];
      if (own?.trial === trial && this.#keys[own.index] === key && own.entry.input === line.input) {
        finished[own.index] = line;
      } else {
        const id = identity(key, trial, line.input);
        moved.set(id, (moved.get(id) ?? new Map()).set(entryIndex, line));
      }
    }
    const unclaimed = new Map(Array.from(moved, ([id, rows]) => [id, rows.values()]));
    for (const { index, trial, entry } of trials) {
      finished[index] ??= unclaimed.get(identity(this.#keys[index]!, trial, entry.input))?.next().value;
    }
    return finished;
  }

  #identify(line: Line) {
    const { input, expected, metadata } = line;
    const entryIndex = Number(metadata?.__evalRowIndex ?? line.index);
    const key = line.key ?? this.#keyOf({ index: entryIndex, input, expected, metadata });
    return { key, trial: line.trial ?? Number(metadata?.__evalTrial ?? 0), entryIndex };
  }
}

/** The lines of the series that the eval of this name wrote to last. */
function lastSeries(path: string, name: string): { series: string; lines: Line[] } | undefined {
  const bySeries = new Map<string, Line[]>();
  let last = BARE_SERIES;
  parseLines(contentOf(path), (object, number) => {
    const line = object as unknown as Line;
    if ((line.formatVersion ?? FORMAT_VERSION) !== FORMAT_VERSION) {
      const found = `${path}, line ${number}, has format version ${line.formatVersion}`;
      throw new Error(`${found}, and this release reads version ${FORMAT_VERSION}. Upgrade abx-native.`);
    }
    let series = BARE_SERIES;
    if (line.formatVersion != null) {
      if (line.name !== name || typeof line.series !== "string") return;
      series = last = line.series;
    }
    (bySeries.get(series) ?? bySeries.set(series, []).get(series)!).push(line);
  });
  const lines = bySeries.get(last);
  return lines && { series: last, lines };
}

/** With the input, since an answer to some other question is no answer to this one. */
function identity(key: string, trial: number, input: string): string {
  return `${trial} ${key.length} ${key}${input}`;
}

function expects(line: Line, expected: unknown): boolean {
  if (line.expectedOmitted) return jsonOf(expected) === null;
  return line.expected === expected || jsonOf(line.expected) === jsonOf(expected);
}

function isFinished({ error, output, scores, durationMs }: Line): boolean {
  const scored = Array.isArray(scores) && scores.every((entry) => typeof entry?.score === "number");
  return error == null && typeof output === "string" && typeof durationMs === "number" && scored;
}

function contentOf(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code!)) return Buffer.alloc(0);
    throw error;
  }
}

/** Null for what has no JSON form: a bigint or a cycle. */
function jsonOf(value: unknown): string | undefined | null {
  try {
    return JSON.stringify(value);
  } catch {
    return null;
  }
}

function serialize(line: Line): string {
  const whole = jsonOf(line);
  if (whole) return whole;
  // Resuming takes these two from the dataset anyway.
  const stripped = { ...line };
  if (jsonOf(line.metadata) === null) delete stripped.metadata;
  if (jsonOf(line.expected) === null) Object.assign(stripped, { expected: undefined, expectedOmitted: true });
  return JSON.stringify(stripped);
}
