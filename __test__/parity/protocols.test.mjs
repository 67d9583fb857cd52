import {
  HTTPStatusError,
  ProcessChunk,
  QuotaExceededError,
  SandboxConfig,
  SandboxCreationError,
  SandboxInfo,
  StreamReader,
  TemplateNotFoundError,
  ValueError,
  WatchEvent,
} from "abx-native";
import {
  CodeInterpreterProtocol,
  FilesystemProtocol,
  ProcessProtocol,
  SandboxProtocol,
  TemplateProtocol,
} from "abx-native/protocol";
import { expect, test } from "vitest";
import {
  bodies,
  clientOn,
  envdOf,
  failure,
  filesRpc,
  ID,
  OK,
  printing,
  processRpc,
  routes,
} from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { CUT, frame, frames, streamOf } from "../support/server.mjs";

function open(Protocol, ...rest) {
  const server = seamServer();
  return { server, protocol: new Protocol(clientOn(server), ...rest), envd: envdOf(server) };
}

test.each([
  [404, TemplateNotFoundError],
  [429, QuotaExceededError],
  [400, SandboxCreationError],
  [403, SandboxCreationError],
  [500, SandboxCreationError],
])("create maps %i, with the body's message", async (status, Class) => {
  const { server, protocol } = open(SandboxProtocol);
  server.on("POST /sandboxes", { status, json: { message: "the reason" } }, { status, body: "plain words" });
  await failure(protocol.create(new SandboxConfig()), Class, { message: "the reason" });
  await failure(protocol.create(new SandboxConfig()), Class, { message: expect.stringContaining("plain words") });
});

test.each([
  ["list", "GET /sandboxes"],
  ["listV2", "GET /v2/sandboxes"],
])("%s is one page, in any wrapping", async (method, route) => {
  const { server, protocol } = open(SandboxProtocol);
  const page = Array.from({ length: 100 }, (_, n) => ({ sandboxID: `sbx-${n}` }));
  for (const json of [page, { data: page }, { sandboxes: page }]) {
    server.on(route, { json });
    expect(await protocol[method]()).toStrictEqual(page.map((fields) => new SandboxInfo(fields)));
  }
  await protocol[method]({ status: "paused", limit: 5, offset: 10 });
  expect(server.requests.slice(2).map((request) => request.query)).toEqual([
    { limit: "100", offset: "0" },
    { status: "paused", limit: "5", offset: "10" },
  ]);
});

test("a sandbox's calls", async () => {
  const { server, protocol } = open(SandboxProtocol);
  const path = `/sandboxes/${ID}`;
  const calls = [`POST ${path}/timeout`, `POST ${path}/pause`, `POST ${path}/resume`, `DELETE ${path}`];
  for (const route of calls) server.on(route, { status: 204 });
  for (const call of ["setTimeout", "pause", "resume", "kill"]) expect(await protocol[call](ID, 60)).toBeUndefined();
  expect([routes(server), bodies(server, calls[0])]).toEqual([calls, [{ timeout: 60 }]]);

  const inState = (state) => ({ json: { sandboxID: ID, state } });
  server.on(`GET ${path}`, inState("running"), inState("paused"), { status: 401 }, { status: 500 }, CUT);
  for (const expected of [true, false, false, false, false]) expect(await protocol.isRunning(ID)).toBe(expected);
});

test("unknownIfAbsent leaves an absent region and timeout unknown", async () => {
  const { server, protocol } = open(SandboxProtocol, { unknownIfAbsent: true });
  server.on(`GET /sandboxes/${ID}`, { json: { sandboxID: ID } }, { json: { sandboxID: ID, region: "r", timeout: 9 } });
  expect(await protocol.getInfo(ID)).toMatchObject({ region: "", timeout: 0 });
  expect(await protocol.connect(ID)).toMatchObject({ region: "r", timeout: 9 });
});

test("TemplateProtocol gives plain JSON, and only delete swallows 404", async () => {
  const { server, protocol } = open(TemplateProtocol);
  const template = { templateID: "t", anything: [1] };
  for (const json of [[template], { data: [template] }, { templates: [template] }]) {
    server.on("GET /templates", { json });
    expect(await protocol.list()).toStrictEqual([template]);
  }
  server.on("GET /templates/t", { json: template }, { status: 404 });
  server.on("DELETE /templates/t", { status: 204 }, { status: 404 }, { status: 500 });
  expect([await protocol.get("t"), await protocol.delete("t"), await protocol.delete("t")]).toEqual([
    template,
    undefined,
    undefined,
  ]);
  await failure(protocol.get("t"), HTTPStatusError);
  await failure(protocol.delete("t"), HTTPStatusError);
});

test("start is lazy, and keeps the contract's results where Sandbox departs from them", async () => {
  const { server, protocol, envd } = open(ProcessProtocol);
  const late = frames.trailer({ error: { code: "internal", message: "late" } });
  server.on(
    processRpc("Start"),
    streamOf(frames.start(7), frames.keepalive(), frames.stderr("e"), frames.end({ status: "signal: killed" }), late),
    streamOf(frames.start(7)),
  );
  const reader = await protocol.start(...envd, { cmd: "echo $A", args: [], env: {}, cwd: "", user: "" });
  await protocol.listProcesses(...envd).catch(() => {});
  expect([reader instanceof StreamReader, routes(server)]).toEqual([true, [processRpc("List")]]);
  const chunks = [
    { type: "stdout", pid: 7 },
    { type: "stdout" },
    { type: "stderr", data: "e" },
    { type: "exit", exit_code: 0 },
  ];
  expect(await reader.collect()).toStrictEqual(chunks.map((chunk) => new ProcessChunk(chunk)));
  expect(bodies(server, processRpc("Start"))).toEqual([{ process: { cmd: "echo $A" } }]);
  expect(await (await protocol.start(...envd, { cmd: "true" })).collect()).toHaveLength(1);
});

test("the user goes in Basic auth", async () => {
  const { server, protocol, envd } = open(ProcessProtocol);
  server.on(processRpc("Start"), printing());
  const run = async (user) => (await protocol.start(...envd, { cmd: "id", user })).collect();
  for (const user of ["a:b", "a\0", "a\r", "a\n"]) await failure(run(user), ValueError);
  await run("root");
  expect(server.requests.map(({ headers, json }) => [headers.authorization, json()])).toEqual([
    ["Basic cm9vdDo=", { process: { cmd: "id" } }],
  ]);
});

test("each filesystem RPC and its alias", async () => {
  const { server, protocol, envd } = open(FilesystemProtocol);
  const [path, moved] = [{ path: "/a" }, { source: "/a", destination: "/b" }];
  const calls = [
    ["getInfo", "Stat", path],
    ["exists", "Stat", path],
    ["makeDir", "MakeDir", path],
    ["remove", "Remove", path],
    ["move", "Move", moved],
    ["rename", "Move", { old_path: "/a", new_path: "/b" }, moved],
  ];
  for (const [method, rpc, options, sent = options] of calls) {
    server.on(filesRpc(rpc), OK);
    await protocol[method](...envd, options);
    expect(bodies(server, filesRpc(rpc)).at(-1)).toEqual(sent);
  }
  server.on(filesRpc("Stat"), { status: 500 }, { status: 401 }, CUT);
  for (let i = 0; i < 3; i++) expect(await protocol.exists(...envd, path)).toBe(false);
});

test("transfers use /files, with a multipart field and filename of file", async () => {
  const { server, protocol, envd } = open(FilesystemProtocol);
  server.on("POST /files", { status: 201 }).on("GET /files", { body: Buffer.from([0xe9]) });
  await protocol.write(...envd, { path: "/a/b", content: "é" });
  expect(await protocol.read(...envd, { path: "/a/b", username: "root" })).toEqual(Buffer.from([0xe9]));
  expect(await protocol.readText(...envd, { path: "/a/b", encoding: "latin-1" })).toBe("é");
  const [upload, download] = server.requests;
  const file = (await new Response(upload.body, upload).formData()).get("file");
  expect([file.name, await file.text()]).toEqual(["file", "é"]);
  expect([upload.query, download.query]).toEqual([
    { path: "/a/b", username: "user" },
    { path: "/a/b", username: "root" },
  ]);
});

test("watchDir is lazy, and yields only changes", async () => {
  const { server, protocol, envd } = open(FilesystemProtocol);
  const change = frame({ filesystem: { name: "b", type: "EVENT_TYPE_CREATE" } });
  server.on(filesRpc("WatchDir"), streamOf(frame({ start: {} }), change, frame({ keepalive: {} })));
  const reader = await protocol.watchDir(...envd, { path: "/a" });
  expect(server.requests).toEqual([]);
  expect(await reader.collect()).toStrictEqual([new WatchEvent({ type: "created", path: "b" })]);
  expect(bodies(server, filesRpc("WatchDir"))).toEqual([{ path: "/a" }]);
});

test.each([
  ["runCode", "Execute", { code: "1" }, { code: "1", language: "python", timeout: 30 }, { stdout: "1" }],
  ["createContext", "CreateContext", { language: "r" }, { language: "r" }, { contextId: "c" }],
  ["listContexts", "ListContexts", undefined, {}, { contexts: [{ id: "c" }] }, [{ id: "c" }]],
  ["restartContext", "RestartContext", { context_id: "c" }, { contextId: "c" }, { ok: true }],
])("CodeInterpreterProtocol.%s", async (method, rpc, options, sent, json, expected = json) => {
  const { server, protocol, envd } = open(CodeInterpreterProtocol);
  const route = `POST /code.CodeInterpreter/${rpc}`;
  server.on(route, { json }, { json: { result: json } }, { status: 404 });
  const call = () => protocol[method](ID, ...envd, options);
  expect([await call(), await call(), bodies(server, route)[0]]).toEqual([expected, expected, sent]);
  await failure(call, HTTPStatusError);
});
