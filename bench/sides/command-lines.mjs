// Command lines, each started by Node as its package's `bin` is.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { KEY } from "./key.mjs";

const commandLine =
  (bin, args) =>
  ({ api }) => {
    const env = { ...process.env, E2B_API_URL: api, E2B_API_KEY: KEY, NO_UPDATE_NOTIFIER: "1" };
    const argv = [join(import.meta.dirname, "../node_modules", bin), ...args.split(" ")];
    return { listSandboxes: async () => (await promisify(execFile)(process.execPath, argv, { env })).stdout };
  };

export const COMMAND_LINES = {
  cli: { open: commandLine("abx-native/dist/bin.js", "list --provider e2b --json") },
  e2bCli: { label: "`@e2b/cli`", open: commandLine("@e2b/cli/dist/index.js", "sandbox list --format json") },
};
