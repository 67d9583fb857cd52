import { inspect } from "node:util";
import {
  CapabilityNotSupportedError,
  CommandsModule,
  InvalidAPIKeyError,
  NetworkModule,
  Sandbox,
  SandboxError,
  SandboxInfo,
  ValidationError,
  ValueError,
} from "abx-native";
import {
  AkSkAuth,
  ApiKeyAuth,
  createAuthProvider,
  EnvdTokenManager,
  FilesystemProtocol,
  HttpClient,
  loadConfig,
  ProcessProtocol,
  SandboxProtocol,
  TemplateProtocol,
  TransportConfig,
} from "abx-native/protocol";
import { describe, expect, test } from "vitest";
import {
  bodies,
  captureLog,
  clientOn,
  envdOf,
  failure,
  filesRpc,
  ID,
  infoOf,
  KEY,
  OK,
  onEachWire,
  processRpc,
  sandboxOn,
  signIn,
  TOKEN,
} from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { CUT, frame, frames, scriptedServer, streamOf } from "../support/server.mjs";
import { useSettings } from "../support/settings.mjs";

const naming = (text) => ({ message: expect.stringContaining(text) });
const circular = {};
circular.self = circular;

describe("arguments", () => {
  test.each(
    [
      [(s) => s.commands.run(5), TypeError, "command"],
      [(s) => s.commands.run(["echo", 5]), TypeError, "command"],
      [(s) => s.commands.run("a\0b"), ValueError, "NUL"],
      [(s) => s.commands.run("ls", "fast"), TypeError, "options"],
      [(s) => s.commands.run("ls", { timeout: "60" }), TypeError, "timeout"],
      [(s) => s.commands.run("ls", { timeout: -1 }), ValueError, "timeout"],
      [(s) => s.commands.run("ls", { timeout: NaN }), ValueError, "timeout"],
      [(s) => s.commands.run("ls", { timeoutMs: 5 }), TypeError, '"timeout"'],
      [(s) => s.commands.run("ls", { envs: {} }), TypeError, '"env"'],
      [(s) => s.commands.run("ls", { env: { A: 1 } }), TypeError, "env"],
      [(s) => s.commands.run("ls", { env: new Map([["A", "1"]]) }), TypeError, "env"],
      [(s) => s.commands.run("ls", { env: { "A=B": "1" } }), ValueError, "no '='"],
      [(s) => s.commands.run("ls", { on_stdout: "print" }), TypeError, "on_stdout"],
      [(s) => s.commands.run("ls", { signal: 9 }), TypeError, "signal"],
      [(s) => s.commands.kill(-1), ValueError, "pid"],
      [(s) => s.commands.kill(1.5), ValueError, "pid"],
      [(s) => s.commands.kill(""), ValueError, "pid"],
      [(s) => s.commands.kill(), TypeError, "pid"],
      [(s) => s.commands.sendInput(7, 5), TypeError, "data"],
      [(s) => s.files.read(), TypeError, "path"],
      [(s) => s.files.read("/a\0b"), ValueError, "NUL"],
      [(s) => s.files.read("/a", "utf8"), TypeError, "options"],
      [(s) => s.files.write("/a", 5), TypeError, "content"],
      [(s) => s.files.write("/a"), TypeError, "content"],
      [(s) => s.files.write("/a", { a: 1 }), TypeError, "content"],
      [(s) => s.files.move("/a"), TypeError, "destination"],
      [(s) => s.network.getHost(70000), ValueError, "port"],
      [(s) => s.network.getUrl("80/x"), TypeError, "port"],
      [(s) => s.setTimeout(0), ValueError, "timeout"],
      [(s) => s.runCode(5), TypeError, "code"],
      [(s) => s.runCode("1", { env: {} }), TypeError, '"envs"'],
      [(s) => s.runCode("1", { on_result: 5 }), TypeError, "on_result"],
      [(s) => s.runCommand("a", circular), ValueError, "kwargs"],
      [(s) => s.runCommand(".."), ValueError, "name"],
      [(_, access) => Sandbox.create(5, access), TypeError, "template"],
      [(_, access) => Sandbox.create({ ...access, apiKey: KEY }), TypeError, '"api_key"'],
      [(_, access) => Sandbox.create({ ...access, timeout: 300_000 }), ValueError, "timeout"],
      [(_, access) => Sandbox.create({ ...access, provider: "aws" }), ValueError, "provider"],
      [(_, access) => Sandbox.create({ ...access, network: "none" }), CapabilityNotSupportedError, "network"],
      [(_, access) => Sandbox.list({ ...access, status: "asleep" }), ValueError, "status"],
      [(_, access) => Sandbox.list({ ...access, auth: "key" }), TypeError, "getHeaders"],
      [(_, access) => Sandbox.connect(undefined, access), TypeError, "sandbox_id"],
      [() => loadConfig({ apiKey: KEY }), TypeError, '"api_key"'],
      [() => createAuthProvider({ apiKey: KEY }), TypeError, '"api_key"'],
      [() => new ApiKeyAuth(5), TypeError, "api_key"],
      [() => new NetworkModule({ sandbox_id: ID }), TypeError, "domain"],
      [
        () => new CommandsModule(5, TOKEN, new ProcessProtocol(clientOn({ url: "https://a.invalid" }))),
        TypeError,
        "url",
      ],
      [() => new HttpClient({ http_timeout: 0 }, {}), ValidationError, "http_timeout"],
      [() => new SandboxProtocol({}, { unknown_if_absent: true }), TypeError, "unknownIfAbsent"],
      [() => new SandboxInfo({ sandboxID: ID }).modelDump({ byAlias: true }), TypeError, "by_alias"],
      [() => new Sandbox(), TypeError, "info"],
    ].map(([call, ...rest]) => [
      String(call)
        .split("=> ")[1]
        .replace(/__vite\w+\./g, ""),
      call,
      ...rest,
    ]),
  )("%s", async (_, call, Class, name) => {
    const server = seamServer({ everyHost: true });
    const sandbox = await sandboxOn(server);
    const error = await failure(() => call(sandbox, signIn(server)), Class, naming(name));
    expect([server.requests, error.message.includes(KEY)]).toEqual([[], false]);
  });

  test("the protocol classes refuse missing and unknown options, by rejecting", async () => {
    const server = seamServer();
    const client = clientOn(server);
    const methods = [
      [new ProcessProtocol(client), "start connectToProcess update sendInput closeStdin sendSignal kill"],
      [new FilesystemProtocol(client), "stat exists listDir makeDir remove move rename watchDir write read readText"],
    ];
    for (const [protocol, names] of methods) {
      for (const name of names.split(" ")) {
        for (const options of [undefined, {}, "text"])
          await failure(protocol[name](...envdOf(server), options), TypeError, {
            message: expect.not.stringMatching(/destructure|Cannot read/),
          });
      }
    }
    const unknown = [
      methods[0][0].kill(...envdOf(server), { pid: 7, other: 1 }),
      methods[0][0].closeStdin(...envdOf(server), { pid: 7, other: 1 }),
      methods[1][0].rename(...envdOf(server), { old_path: "/a", new_path: "/b", other: 1 }),
      client.platformRequest("GET", "/a", { other: 1 }),
    ];
    await Promise.all(unknown.map((work) => failure(work, TypeError, naming("other"))));
    expect(server.requests).toEqual([]);
  });

  test.each(["alicloud-express", "e2b"])(
    "%s: a blank key names the local provider, and a broken one is not shown",
    async (provider) => {
      useSettings();
      const server = seamServer({ everyHost: true });
      for (const api_key of [undefined, "", " \n"])
        await failure(Sandbox.create({ provider, api_key }), InvalidAPIKeyError, naming('provider: "local"'));
      for (const api_key of [`${KEY}\nX: 1`, `“${KEY}”`])
        expect(inspect(await failure(Sandbox.list({ provider, api_key }), InvalidAPIKeyError))).not.toContain(KEY);
      expect(server.requests).toEqual([]);
    },
  );

  test.each([
    "api.invalid",
    "localhost:3000",
    "ftp://api.invalid",
    "https://",
    "https://a b",
    `https://me:${KEY}@api.invalid`,
    `https://api.invalid/?key=${KEY}`,
    "httpx://api.invalid",
  ])("the URL %s is a ValueError", async (api_url) => {
    const server = seamServer({ everyHost: true });
    for (const work of [
      () => Sandbox.list({ api_key: KEY, api_url }),
      () => Sandbox.list({ provider: "e2b", api_key: KEY, api_url }),
      () => clientOn({ url: api_url }).platformRequest("GET", "/a"),
    ]) {
      expect(inspect(await failure(work, ValueError, { message: expect.stringMatching(/api_url|URL/) }))).not.toContain(
        KEY,
      );
    }
    expect(server.requests).toEqual([]);
  });
});

onEachWire((serve) => {
  const ODD = ["a b", "a/../b", "a?b=c#d", "100%", "%2e%2e", "a+b&c", "é😀", 'a"\\\r\nb'];

  test("an odd id stays one segment of the path, and one that names nothing is refused", async () => {
    const server = await serve();
    const templates = new TemplateProtocol(clientOn(server));
    const remove = (id) => [Sandbox.killById(id, signIn(server)), templates.delete(id)];
    for (const id of ["", " ", ".", ".."]) await Promise.all(remove(id).map((work) => failure(work, ValueError)));
    for (const id of ODD) {
      await Promise.allSettled(remove(id));
      const paths = server.requests.splice(0).map(({ url }) => url.split("/").map(decodeURIComponent));
      expect(paths.toSorted()).toEqual([
        ["", "sandboxes", id],
        ["", "templates", id],
      ]);
    }
  });

  test("an odd path arrives as it was given", async () => {
    const server = (await serve()).on("GET /files", {}).on("POST /files", {}).on(filesRpc("Remove"), OK);
    const { files } = await sandboxOn(server);
    for (const path of ODD) {
      await files.write(path, "x");
      await files.read(path);
      await files.remove(path);
      const link = Object.fromEntries(new URL(await files.downloadUrl(path)).searchParams);
      const query = { path, username: "user" };
      expect([...server.requests.slice(-3, -1).map((request) => request.query), link]).toEqual([query, query, query]);
    }
    expect(bodies(server, filesRpc("Remove"))).toEqual(ODD.map((path) => ({ path })));
  });

  const CALLS = [
    ["POST /sandboxes", (_, access) => Sandbox.create(access)],
    ["GET /sandboxes", (_, access) => Sandbox.list(access)],
    [`GET /sandboxes/${ID}`, (s) => s.isRunning()],
    [processRpc("Start"), (s) => s.commands.run("true")],
    [processRpc("List"), (s) => s.commands.list()],
    [processRpc("SendSignal"), (s) => s.commands.kill(7)],
    [filesRpc("Stat"), (s) => s.files.exists("/a")],
    [filesRpc("ListDir"), (s) => s.files.list("/a")],
    [filesRpc("Remove"), (s) => s.files.remove("/a")],
    [filesRpc("WatchDir"), async (s) => (await s.files.watch("/a")).collect()],
    ["POST /code.CodeInterpreter/Execute", (s) => s.runCode("1")],
  ];
  const WITHOUT_RESULT = [
    [`DELETE /sandboxes/${ID}`, (s) => s.kill()],
    [`POST /sandboxes/${ID}/pause`, (s) => s.pause()],
    ["POST /files", (s) => s.files.write("/a", "x")],
  ];
  const HTML = { headers: { "content-type": "text/html" }, body: "\n<!doctype html><title>Sign in</title>" };

  test.each([
    ["a web page", HTML, [...CALLS, ...WITHOUT_RESULT]],
    [
      "cut short",
      { body: [`{"envdAccessToken":"${TOKEN}`, CUT] },
      [...CALLS, ["GET /files", (s) => s.files.read("/a")]],
    ],
    ["half of its JSON", { body: `{"envdAccessToken":"${TOKEN}` }, CALLS],
    ["JSON of another shape", { json: "text" }, CALLS],
    ["not text", { body: Buffer.from([0xff, 0xfe, 0xfd, 0xfc, 0xfb, 0xfa]) }, CALLS],
    ["an error under 200", { json: { error: { code: "internal", message: "broken" } } }, CALLS],
  ])("a reply that is %s is a typed error", async (_, reply, calls) => {
    const server = await serve();
    const sandbox = await sandboxOn(server);
    const untyped = [];
    for (const [route, call] of calls) {
      server.on(route, reply);
      const outcome = await call(sandbox, signIn(server)).catch((error) => error);
      const isTyped = outcome instanceof SandboxError || outcome instanceof ValidationError;
      if (!isTyped || inspect(outcome).includes(TOKEN)) untyped.push(`${route}: ${inspect(outcome).split("\n")[0]}`);
    }
    expect(untyped).toEqual([]);
  });

  test("a web page under a template's delete is no success", async () => {
    const server = (await serve()).on("DELETE /templates/t", HTML);
    await expect(new TemplateProtocol(clientOn(server)).delete("t")).rejects.toThrow("HTML");
  });

  test.each([
    ["not JSON", frame(Buffer.from("{oops"))],
    ["not base64", frame({ event: { data: { stdout: "!!!" } } })],
    ["a bad exit code", frames.end({ exitCode: "soon" })],
    ["4 GiB long", Buffer.from([0, 255, 255, 255, 255])],
    ["compressed unasked", frame(Buffer.from("x"), 1)],
  ])("a frame that is %s fails the command, with the output so far", async (_, bad) => {
    const server = (await serve()).on(
      processRpc("Start"),
      streamOf(frames.start(7), frames.stdout("out"), bad, frames.end()),
    );
    const { commands } = await sandboxOn(server);
    await expect(commands.run("true")).rejects.toMatchObject({
      code: "E5000",
      stdout: "out",
      ...naming("Malformed reply"),
    });
  });

  test("a server that echoes the key or the token gets it into no error or log", async () => {
    const server = await serve();
    const sandbox = await sandboxOn(server);
    const log = captureLog("debug");
    const said = ({ headers }) => ({
      code: "internal",
      message: `refused ${headers["x-access-token"] ?? headers.authorization}`,
    });
    const errors = [];
    for (const [route, call] of [...CALLS, ...WITHOUT_RESULT]) {
      server.on(route, (request) => ({ status: 500, json: said(request) }));
      errors.push(await call(sandbox, signIn(server)).catch((error) => error));
    }
    server.on(processRpc("Start"), (request) => streamOf(frames.trailer({ error: said(request) })));
    errors.push(await sandbox.commands.run("true").catch((error) => error));
    for (const [route, call] of CALLS) {
      server.on(route, (request) => ({ json: { error: said(request) } }));
      errors.push(await call(sandbox, signIn(server)).catch((error) => error));
    }
    for (const error of errors) expect(error.message).toContain("refused");
    expect(log).not.toEqual([]);
    expect(inspect([errors, log], { depth: null })).not.toMatch(new RegExp(`${KEY}|${TOKEN}`));
  });
});

test("no object shows a key or a token when it is logged", async () => {
  const server = await scriptedServer();
  const sandbox = await sandboxOn(server);
  const config = new TransportConfig({ api_key: KEY, access_key_id: "id", access_key_secret: KEY });
  const objects = [
    sandbox,
    sandbox.info,
    sandbox.commands,
    sandbox.files,
    sandbox.network,
    sandbox.code,
    config,
    clientOn(server),
    new ApiKeyAuth(KEY),
    new AkSkAuth("id", KEY),
    new EnvdTokenManager(TOKEN),
    new SandboxProtocol(clientOn(server)),
    new NetworkModule({ sandbox_id: ID, domain: "d.invalid", access_token: TOKEN }),
  ];
  expect(inspect(objects, { depth: null, showHidden: true }) + JSON.stringify(objects)).not.toMatch(
    new RegExp(`${KEY}|${TOKEN}`),
  );
  expect([config.api_key, sandbox.info.envd_access_token]).toEqual([KEY, TOKEN]);
});

test("an id that is no host label gets no token sent to it", async () => {
  const server = seamServer({ everyHost: true }).on(`GET /sandboxes/${ID}`, () => ({
    json: infoOf({}, { sandboxID: "a.other.invalid/" }),
  }));
  await expect(Sandbox.connect(ID, signIn(server))).rejects.toMatchObject({
    code: "E5000",
    ...naming("not a sandbox id"),
  });
});
