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

if (process.env.ABX_LOG) {
  const print = (level: LogLevel, message: string) => process.stderr.write(`abx-native ${level}: ${message}\n`);
  native.setLogHandler(print, native.logLevelOf(process.env.ABX_LOG));
}
