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

type Line = { number: number; unfinished: boolean } & ({ object: Record<string, unknown> } | { problem: string });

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

function parse(line: Buffer) {
  let text: string | undefined;
  try {
    text = UTF8.decode(line);
    if (!text.trim()) return undefined;
    const value: unknown = JSON.parse(text);
    const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
    return isObject ? { object: value as Record<string, unknown> } : { problem: "not a JSON object" };
  } catch {
    return { problem: problemWith(text?.trim()) };
  }
}

function problemWith(text: string | undefined): string {
  if (text === undefined) return "not UTF-8 text; save the file as UTF-8";
  if (text === "[") return "invalid JSON; this opens an array, and JSONL has one object on each line";
  return text.includes("}\r{") ? "invalid JSON; save the file with LF or CRLF line endings" : "invalid JSON";
}

/** The objects of a UTF-8 file that has one on each line. A bad line throws `JsonlParseError`. */
export function loadJsonl<T = Record<string, unknown>>(path: string | URL, options?: LoadJsonlOptions<T>): T[] {
  checkOptions(options, { map: FUNCTION, tolerateTrailingPartialLine: BOOLEAN });
  const items: T[] = [];
  for (const line of parseLines(readFileSync(path))) {
    if ("object" in line) {
      items.push(options?.map ? options.map(line.object, line.number) : (line.object as T));
    } else if (!(line.unfinished && options?.tolerateTrailingPartialLine)) {
      throw new JsonlParseError(`line ${line.number}: ${line.problem}`, line.number);
    }
  }
  return items;
}
