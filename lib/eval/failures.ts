// Failures of the user's code, which cost a row or a warning but never the run.
import { inspect } from "node:util";

export function messageOf(thrown: unknown): string {
  const message = typeof thrown === "string" ? thrown : (thrown as { message?: unknown } | null)?.message;
  return typeof message === "string" && message ? message : thrown instanceof Error ? thrown.name : inspect(thrown);
}

export function warn(what: string, thrown: unknown): void {
  console.warn(`abx-native: ${what}: ${messageOf(thrown)}`);
}

/** Does not wait for it. */
export function callHook(name: string, call: () => unknown): void {
  const failed = (thrown: unknown) => warn(`the ${name} hook failed`, thrown);
  try {
    (call() as PromiseLike<unknown> | undefined)?.then?.(undefined, failed);
  } catch (thrown) {
    failed(thrown);
  }
}
