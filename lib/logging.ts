import { sync } from "./bridge/call.js";
import { native } from "./bridge/native.js";

export type LogLevel = "error" | "warn" | "info" | "debug";

/** Hands each log line at `level` or above to `handler`; null stops that. Lines hold no keys or tokens. */
export function setLogHandler(
  handler: ((level: LogLevel, message: string) => unknown) | null,
  level: LogLevel = "warn",
): void {
  sync(() => native.setLogHandler(handler, level));
}

if (process.env.ABX_LOG) native.printLogs(process.env.ABX_LOG);
