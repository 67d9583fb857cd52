import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { BOOLEAN, checkOptions, FUNCTION } from "../bridge/checks.js";

export class JsonlParseError extends Error {
  override readonly name = "JsonlParseError";

  constructor(
    message: string,
    /** From 1. */
    readonly line: number,
  ) {
    super(message);
  }
}

export interface LoadJsonlOptions<T> {
  map?(raw: Record<string, unknown>, lineNumber: number): T;
  /** Ignore a broken last line that has no newline after it, as a killed writer leaves. */
  tolerateTrailingPartialLine?: boolean;
}

type Fields = Record<string, unknown>;

/** Why a line is no object. */
class Problem {
  constructor(
    readonly message: string,
    /** A writer that was killed could have left such a line. */
    readonly maybeCut = false,
  ) {}
}

const ARRAY_HINT = "this opens an array, and JSONL has one object on each line";
const NEWLINE = 0x0a;
const BYTE_ORDER_MARK = "\uFEFF";
/** Lines are decoded in blocks: one at a time is slow, and a whole file may be longer than any string. */
const BLOCK_BYTES = 64 << 10;

/** @internal Passes on each line that is not blank. A broken one is `unfinished` if no newline follows it. */
export function parseLines(
  bytes: Buffer,
  onObject: (object: Fields, number: number) => void,
  onProblem?: (problem: Problem, number: number, unfinished: boolean) => void,
): void {
  for (let start = 0, number = 1; start < bytes.length;) {
    const newline = bytes.indexOf(NEWLINE, start + BLOCK_BYTES);
    const end = newline < 0 ? bytes.length : newline;
    const lines = linesOf(bytes.subarray(start, end));
    for (let at = 0; at < lines.length; at++, number++) {
      const parsed = parse(lines[at]);
      if (parsed instanceof Problem) onProblem?.(parsed, number, newline < 0 && at === lines.length - 1);
      else if (parsed) onObject(parsed, number);
    }
    start = end + 1;
  }
}

/** Undefined stands for a line that is not UTF-8. */
function linesOf(block: Buffer): (string | undefined)[] {
  if (isUtf8(block)) return block.toString().split("\n");
  const lines = block
    .toString("latin1")
    .split("\n")
    .map((line) => Buffer.from(line, "latin1"));
  return lines.map((line) => (isUtf8(line) ? line.toString() : undefined));
}

function parse(text: string | undefined): Fields | Problem | undefined {
  if (text === undefined) return new Problem("not UTF-8 text; save the file as UTF-8", true);
  if (text[0] !== "{" && !text.trim()) return undefined;
  try {
    const value: unknown = JSON.parse(text[0] === BYTE_ORDER_MARK ? text.slice(1) : text);
    if (Array.isArray(value)) return new Problem(`not a JSON object; ${ARRAY_HINT}`);
    return typeof value === "object" && value !== null ? (value as Fields) : new Problem("not a JSON object");
  } catch {
    return problemWith(text.trim());
  }
}

function problemWith(text: string): Problem {
  if (text === "[") return new Problem(`invalid JSON; ${ARRAY_HINT}`);
  if (/\}\r+\{/.test(text)) return new Problem("invalid JSON; save the file with LF or CRLF line endings");
  return new Problem("invalid JSON", true);
}

/** The objects of a UTF-8 file that has one on each line. A bad line throws `JsonlParseError`. */
export function loadJsonl<T = Record<string, unknown>>(path: string | URL, options?: LoadJsonlOptions<T>): T[] {
  checkOptions(options, { map: FUNCTION, tolerateTrailingPartialLine: BOOLEAN });
  const items: T[] = [];
  parseLines(
    readFileSync(path),
    (object, number) => items.push(options?.map ? options.map(object, number) : (object as T)),
    ({ message, maybeCut }, number, unfinished) => {
      if (unfinished && maybeCut && options?.tolerateTrailingPartialLine) return;
      throw new JsonlParseError(`line ${number}: ${message}`, number);
    },
  );
  return items;
}
