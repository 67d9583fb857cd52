// Runs the checks that the arguments name.
import { median } from "../median.mjs";

const CHECKS = {
  unsorted: () => median([10, 9, 100]) === 10,
  single: () => median([4]) === 4,
  untouched() {
    const numbers = [3, 1, 2];
    median(numbers);
    return numbers[0] === 3;
  },
};

const failed = process.argv.slice(2).filter((name) => !CHECKS[name]());
if (failed.length > 0) {
  console.error(`failed: ${failed.join(", ")}`);
  process.exitCode = 1;
}
