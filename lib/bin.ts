#!/usr/bin/env node
// Only starts the executable, which is the whole command.
import { isUtf8 } from "node:buffer";
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { cannotLoad, COMMAND, findBinaries } from "./bridge/locate.js";

const COMMAND_LINE = "/proc/self/cmdline";
const ENDING: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP"];
const args = process.argv.slice(2);

/** In the executable's own two forms. */
function fail(error: Error & { suggestion?: string }, exitCode = 1): never {
  const [problem, suggestion] = [`[E0000] ${error.message.split("\n")[0]}`, error.suggestion];
  if (args.find((arg) => arg === "--json" || arg === "--") === "--json") {
    console.log(JSON.stringify({ error: problem, suggestion, code: "E0000" }));
  } else console.error(`Error: ${problem}\n  Suggestion: ${suggestion}`);
  process.exit(exitCode);
}

/** Node has put U+FFFD for any byte that is not UTF-8, which would name another file. */
function checkArguments(): void {
  const suspect = args.find((arg) => arg.includes("\uFFFD"));
  if (suspect && existsSync(COMMAND_LINE) && !isUtf8(readFileSync(COMMAND_LINE))) {
    const error = new Error(`The argument ${JSON.stringify(suspect)} is not valid UTF-8.`);
    fail(Object.assign(error, { suggestion: "Rename the file, or pass the bytes on stdin." }), 2);
  }
}

/** A file that the system starts but cannot link ends as a failed command does. Asking for its version tells which. */
function checkLoads(executable: string): void {
  const { status, signal, stderr } = spawnSync(executable, ["--version"], { encoding: "utf8" });
  if (status === 0 || (signal && ENDING.includes(signal))) return;
  fail(cannotLoad(executable, new Error(stderr || `it ended with ${signal ?? status}`)));
}

function start(executable: string): void {
  // By the pid, the executable cleans up and ends even if this process is killed outright.
  const env = { ...process.env, ABX_PARENT_PID: String(process.pid) };
  const child = spawn(executable, args, { stdio: "inherit", env });

  // On Windows the console tells the child itself, and `kill` would leave it no time to clean up.
  const pass = (signal: NodeJS.Signals) => process.platform === "win32" || child.kill(signal);
  for (const signal of [...ENDING, "SIGQUIT" as const]) process.on(signal, () => pass(signal));

  child.on("error", (error) => fail(cannotLoad(executable, error)));
  child.on("exit", (code, signal) => {
    process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
    // A shell stops a loop only if its command died of the signal.
    if (signal && ENDING.includes(signal)) process.removeAllListeners(signal).kill(process.pid, signal);
    else if (code !== 0) checkLoads(executable);
  });
}

checkArguments();
let executable: string | undefined;
try {
  executable = join(findBinaries(), COMMAND);
  start(executable);
} catch (error) {
  fail(executable ? cannotLoad(executable, error as Error) : (error as Error));
}
