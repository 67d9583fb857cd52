import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  CommandNotFoundError,
  CommandResult,
  ConnectionError_,
  FileNotFoundError_,
  HTTPStatusError,
  LookupError,
  NetworkModule,
  NotImplementedError,
  ProcessResult,
  Sandbox,
  SandboxInfo,
  StreamReader,
  UnicodeDecodeError,
  ValueError,
} from "abx-native";
import { _setAsyncClientInitHook, ConnectError } from "abx-native/testing";
import { expect, onTestFinished, test } from "vitest";
import {
  bodies,
  failure,
  filesRpc,
  ID,
  infoOf,
  KEY,
  OK,
  onEachWire,
  printing,
  processRpc,
  routes,
  sandboxOn,
  signIn,
  TOKEN,
} from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { frame, frames, scriptedServer, SILENCE, streamOf } from "../support/server.mjs";
import { scratchFolder } from "../support/settings.mjs";

const [CREATE, INFO, KILL, START] = [
  "POST /sandboxes",
  `GET /sandboxes/${ID}`,
  `DELETE /sandboxes/${ID}`,
  processRpc("Start"),
];

async function open(info, options) {
  const server = seamServer({ everyHost: true });
  return { server, sandbox: await sandboxOn(server, info, options) };
}

test("create takes a template first or among its options, and never sends description", async () => {
  const server = seamServer();
  server.on(CREATE, { status: 201, json: infoOf(server) });
  const options = {
    timeout: 60,
    metadata: { a: "1" },
    envs: { B: "2" },
    cpu: 2,
    memory: 512,
    disk: 1024,
    gpu: "A10",
    description: "d",
  };
  await Sandbox.create("python", signIn(server, options));
  const sandbox = await Sandbox.create(signIn(server, { template: "python", ...options }));
  const sent = {
    templateID: "python",
    timeout: 60,
    autoPause: false,
    metadata: { a: "1" },
    envVars: { B: "2" },
    cpuCount: 2,
    memoryMB: 512,
    diskSizeMB: 1024,
    gpu: "A10",
  };
  expect(bodies(server, CREATE)).toEqual([sent, sent]);
  expect(server.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  expect(sandbox).toMatchObject({
    id: ID,
    status: "running",
    url: server.url,
    provider: "alicloud-express",
    info: expect.any(SandboxInfo),
    capabilities: new Set(["shell", "files", "code"]),
  });
  for (const name of ["commands", "files", "network", "code"]) expect(sandbox[name]).toBe(sandbox[name]);
});

test("request_timeout must be positive, and limits only the create", async () => {
  const server = seamServer();
  server.on(CREATE, { json: infoOf(server) }).on(KILL, OK);
  for (const request_timeout of [0, -1.5]) {
    await failure(Sandbox.create(signIn(server, { request_timeout })), ValueError, {
      message: `request_timeout must be a positive number of seconds, got ${request_timeout}`,
    });
  }
  const limits = [];
  _setAsyncClientInitHook({ before: (options) => limits.push(options.timeout.read) });
  onTestFinished(() => _setAsyncClientInitHook(null));
  await (await Sandbox.create(signIn(server, { request_timeout: 120 }))).kill();
  expect(limits).toEqual([120, 30]);
});

test("without an envdUrl, the URL is made from the domain and kept in info, after a refresh too", async () => {
  const { server, sandbox } = await open({ envdUrl: null }, { domain: "d.invalid" });
  const [url, before] = [`https://49983-${ID}.d.invalid`, sandbox.info];
  server.on(INFO, { json: { sandboxID: ID, state: "paused" } }).on(filesRpc("Remove"), OK);
  expect(await sandbox.refreshInfo()).toBe(sandbox.info);
  expect([before.envd_url, sandbox.info.envd_url, sandbox.url, before.status, sandbox.status]).toEqual([
    url,
    url,
    url,
    "running",
    "paused",
  ]);
  await sandbox.files.remove("/a");
  expect(server.requests.at(-1)).toMatchObject({
    origin: url,
    headers: { "x-access-token": TOKEN, "e2b-sandbox-id": ID },
  });
  expect(sandbox.getInfo).toBeUndefined();
  expect((await Sandbox.connect(signIn(server, { sandbox_id: ID }))).id).toBe(ID);
});

onEachWire((serve) => {
  test.each([
    ...["0.5.2", "v0.5.99", "0.1"].map((version) => [version, 1]),
    ...["0.6.0", "v0.6.13", "0.10.0", "1.0.0", "dev", "", null].map((version) => [version, 2]),
  ])("envd %j is generation %i", async (envdVersion, generation) => {
    const server = (await serve()).on(START, printing()).on(filesRpc("Remove"), OK);
    const sandbox = await sandboxOn(server, { envdVersion });
    await sandbox.files.remove("/a");
    await sandbox.commands.run("ls");
    const [unary, stream] = server.requests;
    const bare = Buffer.from(JSON.stringify(stream.json()));
    expect([String(unary.body), stream.body]).toEqual(['{"path":"/a"}', generation === 1 ? bare : frame(bare)]);
    expect(unary.headers["content-type"]).toBe(generation === 1 ? "application/connect+json" : "application/json");
    const connect = ["content-type", "connect-protocol-version", "connect-content-encoding"].map(
      (name) => stream.headers[name],
    );
    expect(connect).toEqual([
      "application/connect+json",
      ...(generation === 1 ? [undefined, undefined] : ["1", "identity"]),
    ]);
  });
});

test("kill is tried again after a failure, and does nothing after a success", async () => {
  const { server, sandbox } = await open();
  server.on(KILL, { status: 500 }, { status: 500 }, { status: 500 }, { status: 204 });
  await sandbox.close();
  await failure(sandbox.kill(), HTTPStatusError);
  expect(await sandbox.__aenter__()).toBe(sandbox);
  await sandbox.__aexit__();
  await sandbox[Symbol.asyncDispose]();
  expect(sandbox.status).toBe("running");
  await Promise.all([sandbox.kill(), sandbox.kill()]);
  await sandbox.kill();
  expect([routes(server), sandbox.status]).toEqual([[KILL, KILL, KILL, KILL], "stopped"]);
});

test("status follows pause and resume", async () => {
  const { server, sandbox } = await open();
  for (const [action, status] of [
    ["pause", "paused"],
    ["resume", "running"],
  ]) {
    server.on(`POST /sandboxes/${ID}/${action}`, { status: 204 });
    await sandbox[action]();
    expect(sandbox.status).toBe(status);
  }
});

test("list asks for one page with a limit, and follows them all without", async () => {
  const all = Array.from({ length: 150 }, (_, n) => ({ sandboxID: `sbx-${n}` }));
  const server = seamServer().on("GET /sandboxes", ({ query }) => ({
    json: all.slice(+query.offset).slice(0, +query.limit),
  }));
  expect(await Sandbox.list(signIn(server, { status: "running", limit: 1, offset: 3 }))).toStrictEqual([
    new SandboxInfo(all[3]),
  ]);
  expect(await Sandbox.list(signIn(server))).toHaveLength(150);
  expect(server.requests.map((request) => request.query)).toEqual([
    { status: "running", limit: "1", offset: "3" },
    { limit: "100", offset: "0" },
    { limit: "100", offset: "100" },
  ]);
});

test("getUploadUrl and getDownloadUrl are not implemented, but the files module has both", async () => {
  const { server, sandbox } = await open();
  await failure(sandbox.getUploadUrl("/a"), NotImplementedError, {
    message: expect.stringMatching(/^get_upload_url is not yet implemented/),
  });
  await failure(sandbox.getDownloadUrl("/a"), NotImplementedError, {
    message: expect.stringMatching(/^get_download_url is not yet implemented/),
  });
  for (const method of ["uploadUrl", "downloadUrl"])
    expect(await sandbox.files[method]("/a/b")).toBe(`${server.url}/files?path=/a/b&username=user`);
});

test("run gives the result of a command that fails, and shell sends the line to sh", async () => {
  const { server, sandbox } = await open();
  server.on(
    START,
    streamOf(
      frames.start(7),
      frames.stdout("a"),
      frames.stderr("b"),
      frames.stdout("c"),
      frames.end({ exitCode: 2, exited: true }),
    ),
  );
  const result = await sandbox.commands.run("ls -l", { shell: true, cwd: "/tmp", user: "root" });
  expect(result).toBeInstanceOf(ProcessResult);
  expect(result).toMatchObject({ stdout: "ac", stderr: "b", exit_code: 2, success: false });
  expect(bodies(server, START)[0].process).toEqual({ cmd: "sh", args: ["-c", "ls -l"], cwd: "/tmp" });
  expect(server.requests[0].headers.authorization).toBe("Basic cm9vdDo=");
});

test("breaking at the pid detaches and kills nothing", async () => {
  const server = (await scriptedServer()).on(START, streamOf(frames.start(7), SILENCE));
  const { commands } = await sandboxOn(server);
  for (const reader of [
    await commands.start("sleep 99", { timeout: 60 }),
    await commands.run("sleep 99", { background: true }),
  ]) {
    expect(reader).toBeInstanceOf(StreamReader);
    for await (const chunk of reader) if (chunk.pid) break;
  }
  await Promise.all(server.requests.map((request) => request.closed));
  expect(routes(server)).toEqual([START, START]);
});

test("files are read strictly, listed from / by default, and copied to and from disk", async () => {
  const {
    server,
    sandbox: { files },
  } = await open();
  const [bytes, folder] = [Buffer.from([0xe9]), scratchFolder()];
  server
    .on("GET /files", ({ query }) => (query.path === "/a" ? { body: bytes } : { status: 404 }))
    .on("POST /files", OK);
  server.on(filesRpc("ListDir"), { json: { entries: [{ path: "/a" }] } }).on(filesRpc("Move"), OK);
  expect(await files.read("/a", { encoding: "latin-1" })).toBe("é");
  await failure(files.read("/a"), UnicodeDecodeError);
  await failure(files.read("/a", { encoding: "x" }), LookupError, { message: "unknown encoding: x" });
  await files.list();
  await files.rename("/a", "/b");
  expect([...bodies(server, filesRpc("ListDir")), ...bodies(server, filesRpc("Move"))]).toEqual([
    { path: "/" },
    { source: "/a", destination: "/b" },
  ]);

  await files.download("/a", join(folder, "a"));
  await failure(files.download("/missing", join(folder, "b")), FileNotFoundError_);
  expect([readFileSync(join(folder, "a")), existsSync(join(folder, "b"))]).toEqual([bytes, false]);
  writeFileSync(join(folder, "c"), "from disk");
  await files.upload(join(folder, "c"), "/c");
  expect(String(server.received("POST /files")[0].body)).toContain("\r\n\r\nfrom disk\r\n");
});

test("NetworkModule", async () => {
  const describe = (network) => [network.getHost(80), network.getUrl(80), network.getAccessHeaders()];
  const [host, given] = [`80-${ID}.d.invalid`, { sandbox_id: ID, domain: "d.invalid" }];
  const secured = [host, `https://${host}`, { "X-Access-Token": TOKEN }];
  expect(describe(new NetworkModule({ ...given, access_token: TOKEN }))).toEqual(secured);
  expect(describe((await open({}, { domain: "d.invalid" })).sandbox.network)).toEqual(secured);
  expect(describe(new NetworkModule(given))).toEqual([host, `https://${host}`, {}]);
  expect(describe(new NetworkModule({ ...given, access_token: TOKEN, secure: false }))).toEqual([
    host,
    `http://${host}`,
    {},
  ]);
});

test("listCommands and runCommand talk to the server on its port", async () => {
  const { server, sandbox } = await open({}, { domain: "d.invalid" });
  const failed = { status: 500, json: { type: "KeyError", error: "no such key" } };
  server.on("GET /commands", { json: { commands: [{ name: "greet" }] } });
  server.on("POST /commands/greet", { json: { result: { n: 1 } } }, failed, { status: 404, json: {} });
  expect(await sandbox.listCommands()).toEqual([{ name: "greet" }]);
  const result = await sandbox.runCommand("greet", { who: "you" }, { server_port: 9001 });
  expect(result).toBeInstanceOf(CommandResult);
  expect(result).toMatchObject({ value: { n: 1 }, exit_code: 0, success: true });
  expect(await sandbox.runCommand("greet")).toMatchObject({
    value: null,
    exit_code: 1,
    stderr: "KeyError: no such key",
  });
  await failure(sandbox.runCommand("greet"), CommandNotFoundError, { command_name: "greet" });
  expect(server.requests.slice(0, 2).map((request) => request.origin)).toEqual(
    [9000, 9001].map((port) => `https://${port}-${ID}.d.invalid`),
  );
  expect(bodies(server, "POST /commands/greet")).toEqual([{ who: "you" }, {}, {}]);

  for (const reply of [
    new ConnectError("refused"),
    SILENCE,
    { body: "<html>" },
    { status: 502, body: "Bad Gateway" },
  ]) {
    server.on("GET /commands", reply).on("POST /commands/greet", reply);
    for (const work of [() => sandbox.listCommands(), () => sandbox.runCommand("greet")]) {
      await failure(work, ConnectionError_, { message: expect.stringMatching(/^No SandboxServer reachable/) });
    }
  }
});
