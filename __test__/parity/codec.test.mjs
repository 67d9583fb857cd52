import { CommandsModule, EnvdRpcError, LookupError, ProcessChunk, UnicodeDecodeError, WatchEvent } from "abx-native";
import {
  _parseProcessChunk,
  _parseWatchEvent,
  CONNECT_CONTENT_TYPE,
  ConnectCodec,
  decodeBytes,
  envdStatusError,
  EnvelopeStreamParser,
  HTTPStatusError,
  Request,
  Response,
} from "abx-native/testing";
import { expect, test } from "vitest";
import { failure } from "../support/parity.mjs";
import { frame } from "../support/server.mjs";

const WIRE = Buffer.concat([
  frame({ a: "é" }),
  frame(Buffer.alloc(0)),
  frame([1]),
  frame(Buffer.from("{oops")),
  frame({ b: 2 }),
  frame({ error: { code: "internal" } }, 2),
]);

test("ConnectCodec", () => {
  expect(CONNECT_CONTENT_TYPE).toBe("application/connect+json");
  expect(String(ConnectCodec.encodeRequest({ z: "é", a: [1, null] }))).toBe('{"z":"é","a":[1,null]}');
  expect([Buffer.from('{"a":1}'), Buffer.alloc(0)].map(ConnectCodec.decodeResponse)).toEqual([{ a: 1 }, {}]);
  expect(['{"a":1}', "", "[1]", "{"].map((text) => ConnectCodec.decodeStreamingFrame(Buffer.from(text)))).toEqual([
    { a: 1 },
    null,
    null,
    null,
  ]);
  expect(ConnectCodec.parseStreamingFrames(Buffer.concat([WIRE, frame({ c: 3 }).subarray(0, 8)]))).toEqual([
    { a: "é" },
    { b: 2 },
  ]);
  expect(ConnectCodec.buildRpcPath("process", "Process", "Start")).toBe("/process.Process/Start");
});

test("EnvelopeStreamParser gives the same frames wherever the bytes are cut", () => {
  for (let cut = 0; cut <= WIRE.length; cut++) {
    const parser = new EnvelopeStreamParser();
    const first = parser.feed(WIRE.subarray(0, cut));
    if (cut < frame({ a: "é" }).length) expect([first, parser.pendingBytes()]).toEqual([[], cut]);
    expect([...first, ...parser.feed(WIRE.subarray(cut))]).toEqual([{ a: "é" }, { b: 2 }]);
    expect(parser.pendingBytes()).toBe(0);
  }
});

function statusError(init) {
  const request = new Request("POST", "https://49983-sbx-ki.sandbox.invalid/p/R");
  const response = new Response(500, { ...init, request });
  return envdStatusError(new HTTPStatusError(`500 for ${request.url}`, { request, response }), "/p/R");
}

test.each([
  [{ json: { error: { code: "c", detail: "d", msg: "g", message: "m" }, message: "top" } }, ": m"],
  [{ json: { error: { code: "c", detail: "d", msg: "g", message: "" } } }, ": g"],
  [{ json: { error: { code: "c", detail: "d", msg: 1 } } }, ": d"],
  [{ json: { error: { code: "c" }, message: "top" } }, ": c"],
  [{ json: { error: "plain", message: "top" } }, ": plain"],
  [{ json: { error: { code: 5 }, detail: "top" } }, ": top"],
  [{ json: { code: 500 } }, ': {"code":500}'],
  [{ text: "  not JSON\n" }, ": not JSON"],
  [{ text: " \n" }, ""],
  [{}, ""],
])("envdStatusError of %j", (init, detail) => {
  const error = statusError(init);
  expect(error).toBeInstanceOf(EnvdRpcError);
  expect(error).toMatchObject({
    message: `envd RPC /p/R failed (HTTP 500)${detail}`,
    status_code: 500,
    rpc_path: "/p/R",
    envd_error: init.json ?? null,
  });
});

test("envdStatusError looks at 8192 bytes, and keeps 500 characters", () => {
  expect(statusError({ text: "é".repeat(600) }).body_text).toBe("é".repeat(500));
  expect(statusError({ json: { message: "m", padding: "x".repeat(8192) } }).envd_error).toBeNull();
  expect(statusError({ json: [1] }).envd_error).toBeNull();
});

test("decodeBytes is strict", async () => {
  const decode = (hex, encoding) => decodeBytes(Buffer.from(hex, "hex"), encoding);
  expect([decode("efbbbfc3a9"), decode("efbbbfc3a9", "utf-8-sig"), decode("c3a9", "UTF_8")]).toEqual([
    "\ufeffé",
    "é",
    "é",
  ]);
  expect([
    decode("41", "ascii"),
    decode("80e9", "latin-1"),
    decode("d6d0", "gbk"),
    decode("e900", "utf-16-le"),
  ]).toEqual(["A", "\x80é", "中", "é"]);
  // The encoding that was named decides, whatever the first bytes look like.
  expect([decode("fffe41", "cp1252"), decode("fffee900", "utf-16"), decode("feff00e9", "utf-16")]).toEqual([
    "ÿþA",
    "é",
    "é",
  ]);
  for (const bad of [["ff"], ["c3", "utf-8-sig"], ["e9", "ascii"], ["d6", "gbk"]])
    await failure(() => decode(...bad), UnicodeDecodeError);
  await failure(() => decode("41", "klingon"), LookupError, { message: "unknown encoding: klingon" });
});

test.each([
  [{ event: { start: { pid: 7 } } }, { type: "stdout", pid: 7 }],
  [{ result: { event: { start: { pid: 7 } } } }, { type: "stdout", pid: 7 }],
  [{ event: { data: { stdout: "aMOp" } } }, { type: "stdout", data: "hé" }],
  [{ event: { data: { stderr: "bm8=" } } }, { type: "stderr", data: "no" }],
  [{ event: { data: { stdout: null, stderr: "bm8=" } } }, { type: "stderr", data: "no" }],
  [{ event: { end: { exitCode: 3 } } }, { type: "exit", exit_code: 3 }],
  [{ event: { end: {} } }, { type: "exit", exit_code: 0 }],
  [{ event: { end: { status: "signal: killed" } } }, { type: "exit", exit_code: 0 }],
  ...[{ event: { keepalive: {} } }, { event: { data: {} } }, { event: "x" }, { other: 1 }, { result: "ok" }, {}].map(
    (other) => [other, { type: "stdout" }],
  ),
])("_parseProcessChunk(%j)", (given, chunk) => {
  expect(_parseProcessChunk(given)).toStrictEqual(new ProcessChunk(chunk));
});

test("_parseWatchEvent", () => {
  const types = { CREATE: "created", REMOVE: "deleted", RENAME: "renamed", WRITE: "modified", CHMOD: "modified" };
  for (const [wire, type] of Object.entries(types)) {
    expect(_parseWatchEvent({ filesystem: { name: "a", type: `EVENT_TYPE_${wire}` } })).toStrictEqual(
      new WatchEvent({ type, path: "a" }),
    );
  }
  const words = { created: "create", deleted: "delete", renamed: "rename", modified: "modify" };
  for (const [type, verb] of [...Object.entries(words), ["modified", "unknown"]]) {
    const expected = new WatchEvent({ type, path: "/a", old_path: "/b" });
    for (const word of [type, verb])
      expect(_parseWatchEvent({ type: word, path: "/a", oldPath: "/b" })).toStrictEqual(expected);
  }
  expect(_parseWatchEvent({ result: { type: "created", path: "/a" } }).type).toBe("created");
});

test.each([
  ["ls", ["ls", []]],
  [`grep -e 'a b' "c d" e\\ f ''`, ["grep", ["-e", "a b", "c d", "e f", ""]]],
  [`printf "%s%s" '$HOME' "|"`, ["printf", ["%s%s", "$HOME", "|"]]],
  ["echo \\|", ["echo", ["|"]]],
  ...["(a)", "a; b", "a < b", "a > b", "a | b", "a && b"].map((line) => [line, ["sh", ["-c", line]]]),
  // A departure: these need a shell to mean what they say.
  ...[`printf "%s%s" "$HOME" "|"`, "ls *.py", "ls ~", "cd /tmp", "A=1 env", "a\nb", "echo `id`"].map((line) => [
    line,
    ["sh", ["-c", line]],
  ]),
])("_parseCmd(%j)", (line, expected) => {
  expect(CommandsModule._parseCmd(line)).toEqual(expected);
});
