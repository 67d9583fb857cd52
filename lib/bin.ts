#!/usr/bin/env node
// Only starts the executable, which is the whole command.
import { isUtf8 } from "node:buffer";
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";

const COMMAND_LINE = "/proc/self/cmdline";
const ENDING: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP"];
const args = process.argv.slice(2);

// Node has put U+FFFD for any byte that is not UTF-8, which would name another file.
const suspect = args.find((arg) => arg.includes("\uFFFD"));
if (suspect && existsSync(COMMAND_LINE) && !isUtf8(readFileSync(COMMAND_LINE))) {
  const error = `[E0000] The argument ${JSON.stringify(suspect)} is not valid UTF-8.`;
  const suggestion = "Rename the file, or pass the bytes on stdin.";
  if (args.find((arg) => arg === "--json" || arg === "--") === "--json") {
    console.log(JSON.stringify({ error, suggestion, code: "E0000" }));
  } else console.error(`Error: ${error}\n  Suggestion: ${suggestion}`);
  process.exit(2);
}

// By the pid, the executable cleans up and ends even if this process is killed outright.
const env = { ...process.env, ABX_PARENT_PID: String(process.pid) };
const child = spawn(join(__dirname, "abx-native"), args, { stdio: "inherit", env });

for (const signal of [...ENDING, "SIGQUIT" as const]) process.on(signal, () => child.kill(signal));

child.on("exit", (code, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  // A shell stops a loop only if its command died of the signal.
  if (signal && ENDING.includes(signal)) process.removeAllListeners(signal).kill(process.pid, signal);
});
child.on("error", (error) => {
  console.error(`Cannot start abx-native: ${error.message}. Run \`npm run build\` in the package.`);
  process.exitCode = 1;
});
