// Work that plain Node can do too. Paths are relative, to a sandbox's home or to the worker's folder.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { Readable } from "node:stream";
import { equals, MIB } from "./inputs.mjs";

/** 16 bytes with its newline, in characters of every length. */
const LINE = "abcé沙箱😀";
const COPIES = 2 * MIB;
const LINES = Array.from({ length: 10_000 }, (_, n) => `${n}\n`);
const DEEP = "d/".repeat(200);
/** 2,000 files of 200 numbers each, in 10 folders. */
const TREE = "for n in $(seq 10); do mkdir -p data/$n; seq 40000 | split -l 200 - data/$n/; done";

const once = (work, check, setUp) => ({ timing: "once", prepare: (client) => setUp && client.run(setUp), work, check });
const smallCall = (work, check) => ({
  timing: "calls",
  family: "smallFile",
  prepare: (client) => client.run("mkdir -p folder; echo hi > folder/file"),
  work,
  check,
});

export const EVERYDAY = {
  stderr: once(
    (client) => client.stderr(`yes ${LINE} | head -c ${16 * COPIES} >&2`),
    (text) => assert(text === `${LINE}\n`.repeat(COPIES), "the output differs"),
  ),
  chunks: once((client) => client.streamedLength(`yes | head -c ${32 * MIB}`), equals(32 * MIB)),
  inputs: once((client) => client.feedPieces("cat", LINES), equals(LINES.join(""))),
  manyCommands: once(
    (client) => Promise.all(LINES.slice(0, 100).map((line) => client.run(`echo ${line}`))),
    (lines) => assert.deepEqual(lines, LINES.slice(0, 100)),
  ),
  writeLines: once(
    (client) => client.write("lines", Readable.from(LINES)),
    async (_, client) => assert.equal(await client.readText("lines"), LINES.join("")),
  ),
  deepTree: once(
    (client) => client.downloadDir("deep", "copy"),
    () => assert(existsSync(`copy/${DEEP}file`), "the file is missing"),
    `mkdir -p deep/${DEEP}; touch deep/${DEEP}file`,
  ),
  restore: {
    timing: "once",
    prepare: (client) => client.run(TREE).then(client.snapshot),
    work: (_, restore) => restore(),
    check: async (copy) => assert.equal(await copy.run("cat data/*/* | wc -l"), "400000\n"),
  },
  grep: once(
    (client) => client.grep("^7777$", "data"),
    (lines) => assert.equal(lines.length, 10),
    TREE,
  ),
  grepTooMany: once(
    (client) => client.grep("\\d", "data"),
    (lines) => assert(lines.length > 1000),
    TREE,
  ),
  readSmall: smallCall((client) => client.readText("folder/file"), equals("hi\n")),
  readMissing: smallCall(
    (client) => client.readText("missing").catch((error) => error),
    ({ message }) => assert.match(message, /missing/),
  ),
  names: smallCall(
    (client) => client.names("folder"),
    ([name]) => assert.equal(name, "file"),
  ),
  jsonOutput: once(
    (client) => client.runAsJson(`yes ${LINE} | head -c ${8 * MIB}`),
    (json) => assert(JSON.parse(json).stdout === `${LINE}\n`.repeat(MIB / 2), "the output differs"),
  ),
  forwarded: {
    timing: "calls",
    work: (client) => client.stat("/tmp"),
    check: ({ name }) => assert.equal(name, "tmp"),
  },
};
