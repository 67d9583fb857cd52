// What `Eval` accepts. A bad option is a TypeError that names it.
import {
  ANYTHING,
  BOOLEAN,
  check,
  checkFields,
  checkOptions,
  FUNCTION,
  NAME,
  OBJECT,
  required,
  rule,
  STRING,
} from "../bridge/checks.js";
import { isAgent } from "./row.js";
import type { Dataset, DatasetEntry, EvalOptions, EvalRunOptions, NamedScorer } from "./types.js";

const isFunction = FUNCTION.test;
const upTo = (most: number) =>
  rule(
    `a whole number from 1 to ${most}`,
    (value) => Number.isInteger(value) && Number(value) >= 1 && Number(value) <= most,
  );

export function checkEval(options: EvalOptions): void {
  checkOptions(options, {
    name: required(NAME),
    dataset: required(rule("an array, or a function that gives entries", (it) => Array.isArray(it) || isFunction(it))),
    scorers: required(rule("an array of at least one scorer", (it) => Array.isArray(it) && it.length > 0)),
    agent: required(rule("a function, or an agent with a send method", (it) => isFunction(it) || isAgent(it))),
    concurrency: upTo(64),
    trials: upTo(100),
    metadata: OBJECT,
    hooks: OBJECT,
  });
  checkOptions(options.hooks, { beforeRun: FUNCTION, afterRow: FUNCTION, afterRun: FUNCTION }, "hooks");
  if (Array.isArray(options.dataset)) options.dataset.forEach(checkEntry);
}

export function checkRun(options: EvalRunOptions | undefined): void {
  const signal = rule("an AbortSignal", (it) => typeof (it as AbortSignal).aborted === "boolean");
  checkOptions(options, { signal, persist: ANYTHING, classify: FUNCTION, progress: BOOLEAN });
  if (options?.persist == null) return;
  checkOptions(options.persist, { path: required(NAME), key: required(FUNCTION), resume: BOOLEAN }, "persist");
}

function checkEntry(entry: DatasetEntry, index: number): void {
  if (typeof entry?.input !== "string") check(`dataset[${index}].input`, entry?.input, required(STRING));
  if (entry.metadata != null) check(`dataset[${index}].metadata`, entry.metadata, OBJECT);
}

export function namedScorers(scorers: EvalOptions["scorers"]): NamedScorer[] {
  return Array.from(scorers, (scorer, index) => {
    if (typeof scorer === "function") return { name: `scorer-${index}`, score: scorer };
    checkFields(scorer, { name: required(NAME), score: required(FUNCTION) }, `scorers[${index}]`);
    return scorer;
  });
}

export async function entriesOf(dataset: Dataset): Promise<DatasetEntry[]> {
  if (typeof dataset !== "function") return Array.from(dataset, (entry, index) => (checkEntry(entry, index), entry));
  const source = await dataset();
  const iterable = (it: unknown) => Symbol.iterator in Object(it) || Symbol.asyncIterator in Object(it);
  check("What dataset returns", source, required(rule("iterable", iterable)));
  const entries: DatasetEntry[] = [];
  for await (const entry of source) checkEntry(entry, entries.push(entry) - 1);
  return entries;
}
