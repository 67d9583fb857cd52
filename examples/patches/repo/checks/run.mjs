// Runs the checks that the arguments name.
import { spawnSync } from "node:child_process";

/** In a process of its own, since the code under test could end this one with status 0. */
function call(numbers) {
  const script = `import { median } from ${JSON.stringify(new URL("../median.mjs", import.meta.url))};
    const numbers = ${JSON.stringify(numbers)};
    console.log(JSON.stringify({ result: median(numbers), numbers }));`;
  const { stdout } = spawnSync(process.execPath, ["--input-type=module", "--eval", script], { encoding: "utf8" });
  try {
    return JSON.parse(stdout);
  } catch {
    return {};
  }
}

const CHECKS = {
  unsorted: () => call([10, 9, 100]).result === 10,
  single: () => call([4]).result === 4,
  untouched: () => String(call([3, 1, 2]).numbers) === "3,1,2",
};

const failed = process.argv.slice(2).filter((name) => !CHECKS[name]());
if (failed.length > 0) {
  console.error(`failed: ${failed.join(", ")}`);
  process.exitCode = 1;
}
