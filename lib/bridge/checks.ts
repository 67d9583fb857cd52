// Checks on the arguments and options that JS itself reads.
import { sync } from "./call.js";
import { native } from "./native.js";

/** What a value must be, in words and as a test. */
export interface Rule {
  expected: string;
  test(value: unknown): boolean;
  required?: boolean;
}

export const rule = (expected: string, test: Rule["test"]): Rule => ({ expected, test });
export const required = (optional: Rule): Rule => ({ ...optional, required: true });

export const ANYTHING = rule("set", () => true);
export const STRING = rule("a string", (value) => typeof value === "string");
export const NAME = rule("a string that is not empty", (value) => typeof value === "string" && value !== "");
export const BOOLEAN = rule("true or false", (value) => typeof value === "boolean");
export const FUNCTION = rule("a function", (value) => typeof value === "function");
export const OBJECT = rule("an object", (value) => typeof value === "object" && !Array.isArray(value));
export const NUMBER = rule("a number", (value) => typeof value === "number" && !Number.isNaN(value));
export const AMOUNT = rule("a number, 0 or more", (value) => typeof value === "number" && value >= 0);

export function oneOf(...values: string[]): Rule {
  return rule(`one of "${values.join('", "')}"`, (value) => values.includes(value as string));
}

/** `null` and `undefined` mean unset. */
export function check(name: string, value: unknown, { expected, test, required }: Rule): void {
  if (value == null ? required : !test(value)) throw new TypeError(`${name} must be ${expected}`);
}

/** Names the nearest of `known` for any other key. */
export function checkKeys(options: unknown, known: string[], name = "options"): void {
  if (options != null) sync(() => native.checkKeys(name, options, known));
}

/** Refuses a key that has no rule, too. */
export function checkOptions(options: unknown, rules: Record<string, Rule>, within?: string): void {
  checkKeys(options, Object.keys(rules), within);
  checkFields(options, rules, within);
}

export function checkFields(fields: unknown, rules: Record<string, Rule>, within?: string): void {
  for (const [key, rule] of Object.entries(rules)) {
    check(within ? `${within}.${key}` : key, (fields as Record<string, unknown> | undefined)?.[key], rule);
  }
}
