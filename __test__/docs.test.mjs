// Each `js` block of the manual that imports the package is a whole program, and has to run.
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { scratch } from "./support/target.mjs";

const run = (args, options) => promisify(execFile)(process.execPath, args, { timeout: 25_000, ...options });

const pages = ["README.md", ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))];
const examples = pages.flatMap((page) =>
  [...readFileSync(page, "utf8").matchAll(/^```js\n(import [^]*?)^```/gm)]
    .filter(([, code]) => code.includes('from "abx-native'))
    .map(([, code], i) => [`${page}, example ${i + 1}`, code]),
);

test.for(examples)("%s", async ([, code]) => {
  const cwd = scratch();
  mkdirSync(`${cwd}/node_modules`);
  symlinkSync(process.cwd(), `${cwd}/node_modules/abx-native`);
  writeFileSync(`${cwd}/example.mjs`, code);
  const { stdout } = await run(["example.mjs"], { cwd });
  // A comment after `console.log` is what it prints.
  for (const [, printed] of code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)) expect(stdout).toContain(printed);
});

test("the quick start", async () => {
  const { stdout } = await run(["examples/quickstart.mjs"], { env: { ...process.env, TMPDIR: scratch() } });
  expect(stdout).toMatch(/keeps accents[^]*which says: # pass 3[^]*\[E4001\]/);
});
