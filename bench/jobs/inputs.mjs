// What several kinds of job work on.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

export const MIB = 1 << 20;
export const BULK = 128 * MIB;
/** What the canned server's download repeats. */
export const TEXT = "0123456789abcdef";
export const HOME = "/home/user";

export const bulk = (size = BULK) => Buffer.alloc(size, TEXT);
export const equals = (expected) => (result) => assert.equal(result, expected);

export const smallFiles = (folder) =>
  Array.from({ length: 5000 }, (_, n) => ({
    path: `${folder}/${n % 50}/${n}.txt`,
    content: `${n}\n`.padEnd(1024, TEXT),
  }));

export function writeLocally(files) {
  for (const { path, content } of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}
