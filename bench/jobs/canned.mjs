// Work for a client alone, which the canned server answers.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { bulk, BULK, equals, HOME, TEXT } from "./inputs.mjs";

const PIECE = 64 << 10;

const isBulk = (bytes) => assert(bulk().equals(bytes), "the bytes differ");

const stat = (name) => ({
  timing: "calls",
  family: "stat",
  // So that a side cannot fall back to HTTP/1.1 unseen.
  prepare: (_, { envd }) => `${envd.startsWith("https:") ? "/http2" : HOME}/${name}`,
  work: (client, path) => client.stat(path),
  check: (info) => assert.equal(info.name, name),
});

const output = (text, copies, events) => ({
  timing: "once",
  work: (client) => client.run(`repeat ${text} ${copies} ${events}`),
  check: (stdout) => assert(stdout === text.repeat(copies * events), "the output differs"),
});

const upload = (prepare) => ({
  timing: "once",
  prepare,
  work: (client, content) => client.write(`${HOME}/file`, content),
  async check(_, client) {
    const { size } = await client.stat(`${HOME}/file`);
    assert(size >= BULK && size < BULK + 1024, `${size} bytes came, with any multipart framing`);
  },
});

const download = { timing: "once", work: (client) => client.read(`${HOME}/file`), check: isBulk };

function* pieces(bytes) {
  for (let at = 0; at < bytes.length; at += PIECE) yield bytes.subarray(at, at + PIECE);
}

export const CANNED = {
  firstReply: { ...stat("file"), timing: "cold" },
  stat: stat("file"),
  manyStats: { ...stat("file"), atOnce: 64 },
  slowStat: stat("slow"),
  tinyCommand: { ...output("hi", 1, 1), timing: "calls" },
  ascii: output(TEXT, 2048, 4096),
  // 16 bytes, in characters of every length.
  unicode: output("abcdé沙箱😀", 2048, 4096),
  events: output(TEXT, 2, 200_000),
  list: {
    timing: "calls",
    watchesStalls: true,
    work: (client) => client.list(HOME),
    check: (entries) => assert.deepEqual([entries.length, entries.at(-1).name], [10_000, "file-9999.txt"]),
  },
  bufferUp: upload(() => bulk().buffer),
  bufferDown: download,
  bufferDownAfterIdle: { ...download, idleMemory: true, prepare: () => setTimeout(3000) },
  streamUp: upload(() => ReadableStream.from(pieces(bulk()))),
  streamDown: {
    timing: "once",
    // Keeping the chunks would time the allocator, so only their length is checked.
    async work(client) {
      let length = 0;
      for await (const chunk of await client.readStream(`${HOME}/file`)) length += chunk.length;
      return length;
    },
    check: equals(BULK),
  },
  commandLine: {
    timing: "once",
    work: (client) => client.listSandboxes(),
    check: (json) =>
      assert.deepEqual(
        JSON.parse(json).map((info) => info.sandbox_id ?? info.sandboxId),
        ["canned"],
      ),
  },
};
