import { setLogHandler } from "abx-native";
import { commands } from "./commands.js";
import { exitCodeFor, FileNotFoundError_, SandboxError, UsageError } from "./errors.js";

function describe(error: unknown): string {
  if (error instanceof FileNotFoundError_) return error.message;
  if (error instanceof SandboxError && error.code === "E2009") return "That sandbox is gone. Create another.";
  return String(error);
}

setLogHandler((level, message) => console.error(`${level}: ${message}`));

try {
  const [name, ...args] = process.argv.slice(2);
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (command?.length !== args.length) throw new UsageError("Unknown command, or wrong arguments.");
  process.exitCode = (await command(...args)) ?? 0;
} catch (error) {
  console.error(describe(error));
  process.exitCode = exitCodeFor(error);
}
