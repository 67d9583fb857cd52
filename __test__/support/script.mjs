import { execFile } from "node:child_process";
import { promisify } from "node:util";

/**
 * Calls `main(input)` in a new Node process, and gives its result and its stderr. `main` sees nothing of the test, and
 * loads what it needs with `require`. `under` is a command that runs its arguments.
 */
export async function inNewProcess(main, input, { under = [], timeout = 25_000 } = {}) {
  const source = `(${main})(${JSON.stringify(input)}).then((result) => console.log(JSON.stringify(result)))`;
  const [program, ...args] = [...under, process.execPath, "-e", source];
  const { stdout, stderr } = await promisify(execFile)(program, args, { timeout });
  return { result: JSON.parse(stdout), stderr };
}
