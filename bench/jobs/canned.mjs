// Work for a client alone, which the canned server answers.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { bulk, BULK, HOME, TEXT } from "./inputs.mjs";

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

/** Comparing bytes on the clock would time that too. So the same calls are made again, with random ones. */
async function survivesRoundTrip(client, asContent, read) {
  const bytes = randomBytes(BULK / 8);
  await client.write(`${HOME}/kept`, asContent(bytes));
  assert(Buffer.from(await read(`${HOME}/kept`)).includes(bytes), "the bytes differ, within any multipart framing");
}

const whole = (bytes) => bytes.buffer;

const upload = (asContent) => ({
  timing: "once",
  prepare: () => asContent(bulk()),
  work: (client, content) => client.write(`${HOME}/file`, content),
  async check(_, client) {
    const { size } = await client.stat(`${HOME}/file`);
    assert(size >= BULK && size < BULK + 1024, `${size} bytes came, with any multipart framing`);
    await survivesRoundTrip(client, asContent, client.read);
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
  bufferUp: upload(whole),
  bufferDown: download,
  bufferDownAfterIdle: { ...download, idleMemory: true, prepare: () => setTimeout(3000) },
  streamUp: upload((bytes) => ReadableStream.from(pieces(bytes))),
  streamDown: {
    timing: "once",
    async work(client) {
      let length = 0;
      for await (const chunk of await client.readStream(`${HOME}/file`)) length += chunk.length;
      return length;
    },
    check(length, client) {
      assert.equal(length, BULK);
      return survivesRoundTrip(client, whole, (path) => client.readStream(path).then(buffer));
    },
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
