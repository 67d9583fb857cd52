// Command lines, each started by Node as its package's `bin` is.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { installed } from "../setup.mjs";
import { KEY } from "./key.mjs";

const commandLine =
  (bin, args) =>
  ({ api }) => {
    const env = { ...process.env, E2B_API_URL: api, E2B_API_KEY: KEY, NO_UPDATE_NOTIFIER: "1" };
    const argv = [installed(bin), ...args.split(" ")];
    return { listSandboxes: async () => (await promisify(execFile)(process.execPath, argv, { env })).stdout };
  };

/** It prints the result of the command line that follows its arguments. */
const jsonRunner =
  (...args) =>
  () => ({
    async runAsJson(line) {
      const running = promisify(execFile)(process.execPath, [...args, line], { maxBuffer: Infinity });
      running.child.stdin.end();
      return (await running).stdout;
    },
  });

const SCRIPT = `const stdout = child_process.execSync(process.argv[1], { encoding: "utf8", maxBuffer: Infinity });
console.log(JSON.stringify({ stdout }))`;

export const COMMAND_LINES = {
  cliRun: { open: jsonRunner(installed("abx-native/dist/bin.js"), "run", "--json", "--") },
  script: { label: "a Node script", open: jsonRunner("-e", SCRIPT) },
  cli: { open: commandLine("abx-native/dist/bin.js", "list --provider e2b --json") },
  e2bCli: { label: "`@e2b/cli`", open: commandLine("@e2b/cli/dist/index.js", "sandbox list --format json") },
};
