// The file that finished rows are kept in, so that a run can be resumed.
import { appendFileSync, closeSync, fstatSync, mkdirSync, openSync, readFileSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { warn } from "./failures.js";
import { parseLines } from "./jsonl.js";
import type { Trial } from "./trials.js";
import type { EvalRowResult, PersistOptions } from "./types.js";

const FORMAT_VERSION = 1;

/** A line with no version is a bare row, as `@theokit/sdk` writes them. */
type Line = EvalRowResult & { formatVersion?: number; key?: string; trial?: number };
export type Finished = Pick<EvalRowResult, "output" | "scores" | "durationMs">;

export class Journal {
  readonly #options: PersistOptions;
  /** By the trials' indexes. */
  readonly #keys: string[];
  readonly #finished: Map<number, Finished>;
  #file: number | undefined;
  #warned = false;

  /** Throws for a bad key or an unreadable file, before any row is paid for. */
  constructor(options: PersistOptions, trials: Trial[]) {
    this.#options = options;
    this.#keys = trials.map(({ index, entry }) => this.#keyOf({ ...entry, index }));
    this.#finished = options.resume ? this.#match(trials) : new Map();
  }

  finished({ index }: Trial): Finished | undefined {
    return this.#finished.get(index);
  }

  /** The line is with the kernel when this returns, so it outlives the process. A failure only warns, once. */
  append({ index, trial }: Trial, row: EvalRowResult): void {
    try {
      const line = serialize({ formatVersion: FORMAT_VERSION, key: this.#keys[index], trial, ...row });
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
  #match(trials: Trial[]): Map<number, Finished> {
    const stored = this.#read();
    const finished = new Map<number, Finished>();
    const sameKey = ({ index, trial, entry }: Trial) => stored.get(identity(this.#keys[index]!, trial, entry.input));
    const claim = (trial: Trial, storedIndex: number | undefined) => {
      const rows = sameKey(trial);
      const row = rows?.get(storedIndex!);
      if (row && rows?.delete(storedIndex!)) finished.set(trial.index, row);
    };
    for (const trial of trials) claim(trial, trial.index);
    for (const trial of trials) if (!finished.has(trial.index)) claim(trial, sameKey(trial)?.keys().next().value);
    return finished;
  }

  /** The latest of each row that finished, by identity and then by index. */
  #read(): Map<string, Map<number, Finished>> {
    const stored = new Map<string, Map<number, Finished>>();
    for (const parsed of parseLines(contentOf(this.#options.path))) {
      if (!("object" in parsed)) continue;
      const line = parsed.object as unknown as Line;
      if ((line.formatVersion ?? FORMAT_VERSION) !== FORMAT_VERSION) {
        const found = `${this.#options.path}, line ${parsed.number}, has format version ${line.formatVersion}`;
        throw new Error(`${found}, and this release reads version ${FORMAT_VERSION}. Upgrade abx-native.`);
      }
      if (!isFinished(line)) continue;
      const { index, input, expected, metadata, output, scores, durationMs } = line;
      const key = line.key ?? this.#keyOf({ index, input, expected, metadata });
      const id = identity(key, line.trial ?? Number(metadata?.__evalTrial ?? 0), input);
      stored.set(id, (stored.get(id) ?? new Map()).set(index, { output, scores, durationMs }));
    }
    return stored;
  }
}

/** With the input, since an answer to some other question is no answer to this one. */
function identity(key: string, trial: number, input: string): string {
  return `${trial} ${key.length} ${key}${input}`;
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

function serialize(line: Line): string {
  try {
    return JSON.stringify(line);
  } catch {
    // A bigint or a cycle. Resuming takes these two from the dataset anyway.
    return JSON.stringify({ ...line, expected: undefined, metadata: undefined });
  }
}
