import { readFileSync } from "node:fs";
import { BOOLEAN, checkOptions, FUNCTION } from "../backends/checks.js";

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

/** `maybeCut` if a writer that was killed could have left such a line. */
type Parsed = { object: Record<string, unknown> } | { problem: string; maybeCut?: boolean };
type Line = { number: number; unfinished: boolean } & Parsed;

const ARRAY_HINT = "this opens an array, and JSONL has one object on each line";
const NEWLINE = 0x0a;
/** It drops a byte order mark. */
const UTF8 = new TextDecoder("utf-8", { fatal: true });

/** @internal The lines that are not blank. One at a time, since a file may be longer than any string. */
export function* parseLines(bytes: Buffer): Iterable<Line> {
  for (let start = 0, number = 1; start < bytes.length; number++) {
    const newline = bytes.indexOf(NEWLINE, start);
    const end = newline < 0 ? bytes.length : newline;
    const parsed = parse(bytes.subarray(start, end));
    if (parsed) yield { number, unfinished: newline < 0, ...parsed };
    start = end + 1;
  }
}

function parse(line: Buffer): Parsed | undefined {
  let text: string | undefined;
  try {
    text = UTF8.decode(line);
    if (!text.trim()) return undefined;
    const value: unknown = JSON.parse(text);
    if (Array.isArray(value)) return { problem: `not a JSON object; ${ARRAY_HINT}` };
    const isObject = typeof value === "object" && value !== null;
    return isObject ? { object: value as Record<string, unknown> } : { problem: "not a JSON object" };
  } catch {
    return problemWith(text?.trim());
  }
}

function problemWith(text: string | undefined): Parsed {
  if (text === undefined) return { problem: "not UTF-8 text; save the file as UTF-8", maybeCut: true };
  if (text === "[") return { problem: `invalid JSON; ${ARRAY_HINT}` };
  if (/\}\r+\{/.test(text)) return { problem: "invalid JSON; save the file with LF or CRLF line endings" };
  return { problem: "invalid JSON", maybeCut: true };
}

/** The objects of a UTF-8 file that has one on each line. A bad line throws `JsonlParseError`. */
export function loadJsonl<T = Record<string, unknown>>(path: string | URL, options?: LoadJsonlOptions<T>): T[] {
  checkOptions(options, { map: FUNCTION, tolerateTrailingPartialLine: BOOLEAN });
  const items: T[] = [];
  for (const line of parseLines(readFileSync(path))) {
    if ("object" in line) {
      items.push(options?.map ? options.map(line.object, line.number) : (line.object as T));
    } else if (!(line.unfinished && line.maybeCut && options?.tolerateTrailingPartialLine)) {
      throw new JsonlParseError(`line ${line.number}: ${line.problem}`, line.number);
    }
  }
  return items;
}
