// Prints how many exports `import` and `require` agree on, and fails at one that differs.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
let count = 0;
for (const entry of ["", "/protocol", "/testing", "/sandbox", "/eval"].map((path) => `abx-native${path}`)) {
  const [{ default: _whole, ...imported }, required] = [await import(entry), require(entry)];
  assert.deepEqual(Object.keys(imported).sort(), Object.keys(required).sort());
  for (const name of Object.keys(imported)) assert.equal(imported[name], required[name], `${entry}: ${name}`);
  count += Object.keys(imported).length;
}
console.log(String(count));
