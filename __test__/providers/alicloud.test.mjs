// What Alibaba's provider does beyond the `abx` CLI's contract, which __test__/parity covers.
import { execSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { FileOperationError, Sandbox } from "abx-native";
import { expect, test } from "vitest";
import { frames, scriptedServer, SILENCE, streamOf } from "../support/server.mjs";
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
