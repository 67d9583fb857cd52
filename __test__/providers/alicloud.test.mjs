// What Alibaba's provider does beyond the `abx` CLI's contract, which __test__/parity covers.
import { execSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { CommandsModule, FileOperationError, FilesModule, Sandbox } from "abx-native";
import { ApiKeyAuth, FilesystemProtocol, HttpClient, ProcessProtocol, TransportConfig } from "abx-native/protocol";
import { expect, test } from "vitest";
import { frame, frames, scriptedServer, SILENCE, streamOf } from "../support/server.mjs";
import { failure, scratch } from "../support/target.mjs";

async function alicloud() {
  const server = await scriptedServer();
  const created = { status: 201, json: { sandboxID: "sbx-1", envdUrl: server.url, envdAccessToken: "token" } };
  server.on("POST /sandboxes", created).on("DELETE /sandboxes/sbx-1", { status: 204 });
  const options = { api_key: "key", api_url: server.url };
  return { server, created, options, create: (more) => Sandbox.create({ ...options, ...more }) };
}

test("list pages to the end, and filters by metadata", async () => {
  const { server, options } = await alicloud();
  const all = Array.from({ length: 250 }, (_, i) => ({ sandboxID: `s${i}`, metadata: { tens: `${i % 10 === 0}` } }));
  server.on("GET /sandboxes", ({ query }) => ({ json: all.slice(query.offset).slice(0, query.limit) }));
  expect(await Sandbox.list(options)).toHaveLength(250);
  const some = await Sandbox.list({ ...options, metadata: { tens: "true" }, offset: 20, limit: 2 });
  expect(some.map((info) => info.sandbox_id)).toEqual(["s200", "s210"]);

  server.on("GET /sandboxes", { json: all.slice(0, 100) });
  expect(await Sandbox.list(options), "from a server that ignores the offset").toHaveLength(100);
});

test("a listing with a depth asks for each folder, since envd may ignore the depth", async () => {
  const { server, create } = await alicloud();
  const below = (path) => ({ entries: [{ path: `${path}/d`, type: "FILE_TYPE_DIRECTORY" }, { path: `${path}/f` }] });
  server.on("POST /filesystem.Filesystem/ListDir", ({ body }) => ({ json: below(JSON.parse(body).path) }));
  const entries = await (await create()).files.list("/a", { depth: 2 });
  expect(entries.map(({ path }) => path)).toEqual(["/a/d", "/a/f", "/a/d/d", "/a/d/f"]);
});

test("what it lacks is refused by name", async () => {
  const { create, options } = await alicloud();
  const sandbox = await create();
  const calls = [create({ network: "none" }), sandbox.createSnapshot(), Sandbox.listSnapshots(options)];
  const errors = await Promise.all([...calls, sandbox.files.uploadUrl("/a", { expires_in: 5 })].map(failure));
  expect(errors.map(({ capability }) => capability)).toEqual(["network", "snapshots", "snapshots", "expires_in"]);
});

test("a create that is aborted in flight kills the sandbox when its id comes", async () => {
  const { server, create, created } = await alicloud();
  const stop = new AbortController();
  let reply;
  server.on("POST /sandboxes", () => new Promise((resolve) => (reply = resolve)));
  const creating = create({ signal: stop.signal });
  await server.arrival("POST /sandboxes");
  stop.abort();
  expect(await failure(creating)).toBe(stop.signal.reason);
  reply(created);
  await server.arrival("DELETE /sandboxes/sbx-1");
});

test.for([{ envdUrl: "ftp://x" }, { state: "levitating" }])(
  "a create whose reply has %j kills the sandbox",
  async (odd) => {
    const { server, create } = await alicloud();
    server.on("POST /sandboxes", { json: { sandboxID: "sbx-1", ...odd } });
    await failure(create());
    expect(server.received("DELETE /sandboxes/sbx-1")).toHaveLength(1);
  },
);

test("a command that is aborted before its pid comes is killed when it does", async () => {
  const { server, create } = await alicloud();
  const stop = new AbortController();
  let release;
  const started = new Promise((resolve) => (release = () => resolve(streamOf(frames.start(7), SILENCE))));
  server.on("POST /process.Process/Start", () => started).on("POST /process.Process/SendSignal", { json: {} });
  const running = (await create()).commands.run("sleep 9", { signal: stop.signal });
  await server.arrival("POST /process.Process/Start");
  stop.abort();
  await failure(running);
  release();
  expect((await server.arrival("POST /process.Process/SendSignal")).json()).toEqual({
    process: { pid: 7 },
    signal: "SIGNAL_SIGKILL",
  });
});

test("stdin on an envd without CloseStdin is an error, not a hang", async () => {
  const { server, create } = await alicloud();
  server.on("POST /process.Process/Start", streamOf(frames.start(7), SILENCE));
  server.on("POST /process.Process/SendInput", { json: {} }).on("POST /process.Process/SendSignal", { json: {} });
  server.on("POST /process.Process/CloseStdin", { status: 404, body: "404 page not found" });
  expect((await failure((await create()).commands.run("cat", { stdin: "x" }))).rpc_path).toBe(
    "/process.Process/CloseStdin",
  );
  expect(server.received("POST /process.Process/SendSignal")).toHaveLength(1);
});

test("only a stalled transfer times out", async () => {
  const { server, create } = await alicloud();
  const { files } = await create({ http_timeout: 1 });
  async function* slowly(pause, count) {
    for (let i = 0; i < count; i++) yield await sleep(pause, "x");
  }
  server
    .on("POST /files", { status: 201 })
    .on("GET /files", ({ query }) => ({ body: query.path === "/slow" ? slowly(300, 5) : ["x", SILENCE] }));
  const [slow, stalled] = await Promise.all([
    files.read("/slow"),
    failure(files.read("/stalled")),
    files.write("/up", slowly(1300, 1)),
  ]);
  expect([slow, stalled.message]).toEqual(["xxxxx", expect.stringContaining("Download of /stalled timed out")]);
});

test.for([
  ["a parent path", "touch f; tar -cPf - --transform 's,^,../outside/,' f"],
  ["an absolute path", 'touch f; tar -cPf - --transform "s,^,$OUTSIDE/," f'],
  ["a path through a link", "ln -s $OUTSIDE l; mkdir d; touch d/f; tar -cf - l --transform 's,^d,l,' d/f"],
  ["a folder in a link's place", "ln -s $OUTSIDE l; mkdir -m 777 d; tar -cf - l --transform 's,^d,l,' d"],
  ["a hard link to outside", "touch f; ln f g; tar -cPf - --transform 's,^f,../outside/f,RSh' f g"],
])("downloadDir refuses an archive with %s", async ([, make]) => {
  const { server, create } = await alicloud();
  const root = scratch();
  execSync("mkdir -m 700 outside; echo mine > outside/f", { cwd: root });
  const archive = execSync(make, { cwd: scratch(), env: { ...process.env, OUTSIDE: `${root}/outside` } });
  server.on("POST /filesystem.Filesystem/Stat", { json: { entry: { path: "/d", type: 2 } } });
  server.on("POST /process.Process/Start", streamOf(frames.start(1), frames.stdout(archive), frames.end()));
  expect(await failure((await create()).files.downloadDir("/d", `${root}/copy`))).toBeInstanceOf(FileOperationError);
  const [folder, file] = [statSync(`${root}/outside`), statSync(`${root}/outside/f`)];
  expect([
    readdirSync(`${root}/outside`),
    readFileSync(`${root}/outside/f`, "utf8"),
    folder.mode & 0o777,
    file.nlink,
  ]).toEqual([["f"], "mine\n", 0o700, 1]);
});

test.for([
  { error: "disk full" },
  { requestId: "r", error: { message: "boom" } },
  { Code: "InternalError", Message: "boom" },
])("%j under status 200 is no success", async (json) => {
  const { server, create, options } = await alicloud();
  const sandbox = await create();
  for (const route of ["POST /files", "POST /filesystem.Filesystem/Stat", "DELETE /sandboxes/sbx-1", "GET /sandboxes"])
    server.on(route, { json });
  const errors = await Promise.all(
    [sandbox.files.write("f", "x"), sandbox.files.exists("f"), sandbox.kill(), Sandbox.list(options)].map(failure),
  );
  expect(errors.map(({ code }) => code)).toEqual(Array(4).fill("E5000"));
});

test("a list under an unknown name is an error, and a numeric account id is not", async () => {
  const { server, options } = await alicloud();
  const items = [{ sandboxID: "s", accountID: 12 }];
  server.on("GET /sandboxes", { json: { data: { items } } }, { json: { total: 0 } }, { json: items });
  expect((await failure(Sandbox.list(options))).message).toContain("expected a list");
  expect([await Sandbox.list(options), await Sandbox.list(options)]).toMatchObject([[], [{ account_id: "12" }]]);
});

test("a credential that comes back escaped, or from a custom header, is redacted", async () => {
  const { server, options } = await alicloud();
  server.on("GET /sandboxes", { status: 403, body: String.raw`{"message":"bad sk\/abc\u002b0123456789"}` });
  for (const given of [
    { api_key: "sk/abc+0123456789" },
    { auth: { getHeaders: () => ({ "x-token": "sk/abc+0123456789" }) } },
  ]) {
    expect((await failure(Sandbox.list({ ...options, ...given }))).message).toMatch(/bad \[redacted\]$/);
  }
});

test("a small reply that would parse into gigabytes is refused", async () => {
  const { server, create } = await alicloud();
  const { files, commands } = await create();
  const zeros = `[${"0,".repeat(2e6)}0]`;
  server.on("POST /filesystem.Filesystem/Stat", { body: `{"x":${zeros}}` });
  server.on("POST /process.Process/Start", streamOf(frame(Buffer.from(`{"event":{"start":{"x":${zeros}}}}`))));
  server.on(
    "POST /filesystem.Filesystem/ListDir",
    { body: `{"entries":[${"{},".repeat(1e6)}{}]}` },
    { headers: { "content-type": "application/proto" }, body: Buffer.alloc(2e6, "\n\0") },
  );
  for (const call of [() => files.getInfo("x"), () => commands.run("x"), () => files.list(), () => files.list()]) {
    expect((await failure(call())).message).toContain("over the limit");
  }
  server.on("POST /filesystem.Filesystem/Stat", { json: { name: `\\"${zeros}` } });
  expect((await files.getInfo("x")).name).toHaveLength(zeros.length + 2);
});

test("our protocol behind a Proxy keeps a module's corrections", async () => {
  const server = await scriptedServer();
  const client = new HttpClient(new TransportConfig(), new ApiKeyAuth("key"));
  const proxied = (Protocol) => [server.url, "token", new Proxy(new Protocol(client), {})];
  server.on(
    "POST /process.Process/Start",
    streamOf(frames.start(1), frame([1]), frames.end({ status: "signal: killed" })),
  );
  server.on("POST /filesystem.Filesystem/Stat", { status: 503 });
  expect((await new CommandsModule(...proxied(ProcessProtocol)).run("x")).exit_code).toBe(-1);
  expect(await failure(new FilesModule(...proxied(FilesystemProtocol)).exists("x"))).toBeInstanceOf(FileOperationError);
});
