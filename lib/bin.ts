#!/usr/bin/env node
// Only starts the executable, which is the whole command.
import { spawn } from "node:child_process";
import { constants } from "node:os";
import { join } from "node:path";

const child = spawn(join(__dirname, "abx-native"), process.argv.slice(2), { stdio: "inherit" });

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));

child.on("exit", (code, signal) => (process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1)));
child.on("error", (error) => {
  console.error(`Cannot start abx-native: ${error.message}. Run \`npm run build\` in the package.`);
  process.exitCode = 1;
});
