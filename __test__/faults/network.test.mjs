import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once, setMaxListeners } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { promisify } from "node:util";
import { ConnectionError_, HTTPStatusError, QuotaExceededError, Sandbox } from "abx-native";
import { RemoteSandbox } from "abx-native/sandbox";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { CUT, frames, scriptedServer, SILENCE, streamOf } from "../support/server.mjs";
import { failure, readUntil, scratch } from "../support/target.mjs";
import { secureGateway } from "../support/tls.mjs";

const [START, CONNECT, INPUT, LIST, SIGNAL, CLOSE] = [
  "Start",
  "Connect",
  "SendInput",
  "List",
  "SendSignal",
  "CloseStdin",
].map((rpc) => `POST /process.Process/${rpc}`);
const STAT = "POST /filesystem.Filesystem/Stat";
const FOUND = { json: { entry: { name: "x", path: "/x", type: 2 } } };

async function cloud(settings) {
  const server = await scriptedServer();
  const created = { json: { sandboxID: "i1", envdUrl: server.url, envdAccessToken: "secret-token" } };
  server.on("POST /sandboxes", created).on("GET /health", { status: 204 });
  const gateway = settings?.provider === "alicloud-express" ? {} : { provider: "e2b", sandbox_url: server.url };
  const options = { api_key: "secret-key", api_url: server.url, retry_base_delay: 0.01, ...gateway, ...settings };
  const sandbox = await Sandbox.create(options);
  return {
    server,
    options,
    created,
    sandbox,
    files: sandbox.files,
    commands: sandbox.commands,
    count: (route) => server.received(route).length,
  };
}

afterEach(() => vi.unstubAllEnvs());

describe("retries", () => {
  test("repeat what is harmless, three times at most", async () => {
    const { server, files, count } = await cloud();
    server.on(STAT, CUT, { status: 503 }, { status: 429 }, FOUND, { status: 504 });
    expect([(await files.getInfo("x")).name, count(STAT)]).toEqual(["x", 4]);
    expect([(await failure(files.getInfo("x"))).message, count(STAT)]).toEqual([
      expect.stringContaining("HTTP 504"),
      8,
    ]);
  });

  test("cover a body that is cut short, and a small upload", async () => {
    const { server, files } = await cloud({ provider: "alicloud-express" });
    server.on("GET /files", { body: ["par", CUT] }, { body: "whole" }).on("POST /files", CUT, { status: 201 });
    await files.write("x", "content");
    expect([await files.read("x"), `${server.received("POST /files")[1].body}`]).toEqual([
      "whole",
      expect.stringContaining("content"),
    ]);
  });

  test("cover an upload of a few megabytes", async () => {
    const { server, files } = await cloud();
    const content = randomBytes(6 << 20);
    server.on("POST /files", { status: 429 }, CUT, { json: [] });
    await files.write("x", content);
    expect(server.received("POST /files").map(({ body }) => body.includes(content))).toEqual([true, true, true]);
  });

  test("follow max_retries, and skip answers", async () => {
    for (const [max_retries, reply, attempts] of [
      [0, { status: 503 }, 1],
      [5, { status: 503 }, 6],
      [3, { status: 500, json: { code: "internal" } }, 1],
      [3, { status: 502, json: { message: "The sandbox was not found" } }, 1],
    ]) {
      const { server, files, count } = await cloud({ max_retries });
      server.on(STAT, reply);
      await failure(files.getInfo("x"));
      expect(count(STAT)).toBe(attempts);
    }
  });

  test.for([CUT, { status: 502 }, { status: 503 }].map((reply) => [reply]))(
    "never repeat a command, an input or a create after %o",
    async ([reply]) => {
      const { server, options, commands, files, count } = await cloud();
      const routes = [START, INPUT, "POST /filesystem.Filesystem/Move", "POST /sandboxes"];
      for (const route of routes) server.on(route, reply);
      await Promise.all(
        [commands.run("x"), commands.sendInput(1, "x"), files.move("a", "b"), Sandbox.create(options)].map(failure),
      );
      expect(routes.map(count)).toEqual([1, 1, 1, 2]);
    },
  );

  test("repeat a kill and the closing of stdin, and never a SIGTERM", async () => {
    const { server, commands, count } = await cloud();
    server.on(SIGNAL, { status: 503 }, { json: {} }, { status: 503 }).on(CLOSE, { status: 503 }, { json: {} });
    await commands.kill(7);
    await commands.closeStdin(7);
    await failure(commands.sendSignal(7, 15));
    expect([count(SIGNAL), count(CLOSE)]).toEqual([3, 2]);
  });

  test("repeat a command that was turned away, and a create only when told to wait", async () => {
    const { server, options, created, commands } = await cloud();
    server.on(START, { status: 429 }, streamOf(frames.start(1), frames.end()));
    expect((await commands.run("x")).exit_code).toBe(0);
    server.on("POST /sandboxes", { status: 429 }, { status: 429, headers: { "retry-after": "0" } }, created);
    expect(await failure(Sandbox.create(options))).toBeInstanceOf(QuotaExceededError);
    expect((await Sandbox.create(options)).id).toBe("i1");
  });

  test("wait as Retry-After asks, unless that is over ten seconds, and stop on an abort", async () => {
    const { server, options, files, count } = await cloud();
    const later = (after) => ({ status: 429, headers: { "retry-after": after } });
    server.on(STAT, later("1"), FOUND);
    const began = Date.now();
    await files.getInfo("x");
    expect(Date.now() - began).toBeGreaterThanOrEqual(990);

    server.on("GET /v2/sandboxes", later(new Date(Date.now() + 60_000).toUTCString()));
    expect([await failure(Sandbox.list(options)), count("GET /v2/sandboxes")]).toEqual([
      expect.any(HTTPStatusError),
      1,
    ]);
    server.on(STAT, later("9"));
    expect((await failure(files.getInfo("x", { signal: AbortSignal.timeout(100) }))).name).toBe("TimeoutError");
  });

  test("reach a server that was not listening yet, even with a create", async () => {
    const server = createHttpServer((_, reply) => reply.end('{"sandboxID":"late"}'));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = server.address();
    await once(server.close(), "close");
    const creating = Sandbox.create({ api_key: "key", api_url: `http://127.0.0.1:${port}`, retry_base_delay: 1 });
    setTimeout(() => server.listen(port, "127.0.0.1"), 100);
    onTestFinished(() => server.close().closeAllConnections());
    expect((await creating).id).toBe("late");
  });
});

describe("a stream that is cut", () => {
  const begin = (...rest) => streamOf(frames.start(7), frames.stdout("a"), ...rest);

  test.for([
    ["broken", [CUT]],
    ["ended early", []],
  ])("is opened again when %s, and the result says so", async ([, ending]) => {
    const { server, commands, count } = await cloud({ provider: "alicloud-express" });
    server
      .on(START, begin(...ending))
      .on(CONNECT, streamOf(frames.start(7), frames.stdout("c"), frames.end({ exitCode: 2, exited: true })));
    expect(await commands.run("x")).toMatchObject({ stdout: "ac", exit_code: 2, truncated: true });
    expect([count(START), server.received(CONNECT)[0].json()]).toEqual([1, { process: { pid: 7 } }]);
    const chunks = await (await commands.start("x")).collect();
    expect(chunks.map(({ pid, data, truncated }) => pid ?? truncated ?? data)).toEqual([7, "a", "c", true]);
  });

  test("is opened again as often as it makes progress, and three times when it makes none", async () => {
    const { server, commands, count } = await cloud();
    server.on(START, begin(CUT)).on(CONNECT, ...Array(5).fill(begin(CUT)), streamOf(frames.start(7), CUT));
    const error = await failure(commands.run("x"));
    expect([error.constructor, error.stdout, count(CONNECT)]).toEqual([ConnectionError_, "aaaaaa", 8]);
    expect(error).toMatchObject({ truncated: true, message: expect.stringContaining("pid 7 may still be running") });
    await expect.poll(() => server.received(SIGNAL)[0]?.json()).toMatchObject({ process: { pid: 7 } });
  });

  test("outlasts a gateway's errors and an unanswered try, whatever its timeout", async () => {
    const { server, commands } = await cloud({ http_timeout: 1 });
    server.on(START, begin(CUT)).on(CONNECT, ...Array(4).fill({ status: 503 }), SILENCE, begin(frames.end()));
    expect(await commands.run("x", { timeout: 600 })).toMatchObject({ stdout: "aa", truncated: true });
  });

  test("by silence is opened again, and is no timeout of the command's", async () => {
    const { server, commands, count } = await cloud({ http_timeout: 1 });
    server.on(START, begin(SILENCE)).on(CONNECT, begin(frames.end()));
    expect([(await commands.run("x", { timeout: 10 })).stdout, count(SIGNAL)]).toEqual(["aa", 0]);
  });

  test("is read on while Alibaba's envd is asked about it", async () => {
    const { server, commands } = await cloud({ provider: "alicloud-express", http_timeout: 1 });
    async function* endsOnceAsked() {
      yield frames.start(7);
      await server.arrival(LIST);
      yield frames.end();
    }
    server.on(START, { body: endsOnceAsked() }).on(LIST, { json: { processes: [] } });
    expect(await commands.run("x")).toMatchObject({ exit_code: 0, truncated: false });
  });

  test("whose process has gone is a connection error with the output", async () => {
    const { server, commands } = await cloud();
    server.on(START, begin(CUT)).on(CONNECT, streamOf(frames.trailer({ error: { code: "not_found" } })));
    const error = await failure(commands.run("x"));
    expect([error.constructor, error.stdout]).toEqual([ConnectionError_, "a"]);
  });

  test.for([
    ["ends", [frames.end()]],
    ["then prints more than is wanted", [frames.stdout("line\n".repeat(20_000)), SILENCE]],
  ])("fails the grep tool and a backend, if the command %s", async ([, rest]) => {
    const { server, sandbox } = await cloud();
    server
      .on(START, begin(CUT))
      .on(CONNECT, begin(...rest))
      .on(SIGNAL, { json: {} });
    const grep = sandbox.tools().find(({ name }) => name === "grep");
    expect((await grep.run({ pattern: "a" })).error).toContain("output may be missing");
    expect(await new RemoteSandbox(sandbox, { maxOutputBytes: 100 }).execute("x")).toMatchObject({
      exitCode: 1,
      rawExitCode: null,
      failure: expect.stringContaining("output may be missing"),
    });
  });

  test("fails what cannot say that output is missing", async () => {
    const { server, files } = await cloud();
    server
      .on(STAT, FOUND)
      .on(START, streamOf(frames.start(7), CUT))
      .on(CONNECT, streamOf(frames.start(7), frames.end()));
    expect(await failure(files.downloadDir("/x", scratch()))).toBeInstanceOf(ConnectionError_);
  });
});

test("a dead connection fails in bounded time, with no timeout set, and a quiet one does not", async () => {
  const [e2b, dead, quiet] = await Promise.all(
    [undefined, "alicloud-express", "alicloud-express"].map((provider) =>
      cloud({ http_timeout: 1, ...(provider && { provider }) }),
    ),
  );
  for (const { server } of [e2b, dead]) {
    server
      .on(START, streamOf(frames.start(7), SILENCE))
      .on(CONNECT, SILENCE)
      .on(LIST, SILENCE)
      .on(INPUT, SILENCE);
  }
  e2b.server.on("POST /filesystem.Filesystem/WatchDir", streamOf(frames.keepalive(), SILENCE));
  async function* endsOnceAsked() {
    yield frames.start(7);
    await quiet.server.arrival(LIST);
    yield frames.end();
  }
  quiet.server.on(START, { body: endsOnceAsked() }).on(LIST, { json: { processes: [{ pid: 7 }] } });
  const wait = ({ commands }) => commands.start("x").then((handle) => handle.wait());
  const watching = e2b.files.watch("/").then((watcher) => watcher.collect());
  const [result, input, ...errors] = await Promise.all([
    wait(quiet),
    ...[dead.commands.sendInput(7, "x"), wait(e2b), wait(dead), watching].map(failure),
  ]);
  expect([result.truncated, input.name, ...errors.map(({ code }) => code)]).toEqual([
    false,
    "ReadTimeout",
    "E5001",
    "E5001",
    "E5001",
  ]);
});

test.for(["upstream prematurely closed connection", "broken pipe"])(
  "a gateway's 502 %s loses no stdin in silence",
  async (body) => {
    const { server, commands } = await cloud();
    server
      .on(START, streamOf(frames.start(7), SILENCE))
      .on(INPUT, { status: 502, body })
      .on(SIGNAL, { json: {} });
    expect((await failure(commands.run("x", { stdin: "input" }))).message).toContain("HTTP 502");
  },
);

test("an input that gets no answer fails once its process has gone, and not for a busy server", async () => {
  const { server, commands, count } = await cloud({ http_timeout: 1, max_retries: 0 });
  server.on(INPUT, SILENCE).on(LIST, { status: 429 }, { json: { processes: [] } });
  expect([await failure(commands.sendInput(7, "x")), count(LIST)]).toEqual([expect.any(ConnectionError_), 3]);
});

test("a kill does not wait behind stalled calls", async () => {
  const { server, sandbox, files, count } = await cloud();
  server.on(STAT, SILENCE).on("DELETE /sandboxes/i1", { status: 204 });
  const stop = new AbortController();
  setMaxListeners(100, stop.signal);
  const stalled = Array.from({ length: 100 }, () => failure(files.getInfo("x", { signal: stop.signal })));
  await expect.poll(() => count(STAT), { timeout: 15_000 }).toBe(100);
  await sandbox.kill();
  stop.abort();
  expect(new Set((await Promise.all(stalled)).map(({ name }) => name))).toEqual(new Set(["AbortError"]));
});

test("a late reader is told that output was cut", async () => {
  const { commands } = await Sandbox.create({ provider: "local" });
  const handle = await commands.start("seq 1 1000", { max_output_bytes: 20 });
  await handle.wait();
  expect((await handle.collect()).at(-1)).toMatchObject({ exit_code: 0, truncated: true });
});

test("of two readers of a local command, one that stops is cut off and does not stall the other", async () => {
  const { commands } = await Sandbox.create({ provider: "local" });
  const stopped = await commands.start("echo ready; read go; head -c 100000000 /dev/zero");
  await readUntil(stopped, "ready");
  const other = await commands.connect(stopped.pid);
  await other.sendInput("\n");
  expect((await other.wait()).stdout.length).toBe(100e6);
  expect(await failure(stopped.collect())).toMatchObject({ code: "E3006" });
});

test("400 open commands leave room for other calls on a server that allows 100 streams", async () => {
  const staysOpen = ({ url }, response) => url.endsWith("/Start") && (response.write(frames.start(1)), true);
  const { create, trust } = await secureGateway(staysOpen, { maxConcurrentStreams: 100 });
  trust();
  const sandbox = await create();
  const handles = await Promise.all(Array.from({ length: 400 }, () => sandbox.commands.start("x")));
  await Promise.all([sandbox.files.read("x"), sandbox.commands.kill(1), sandbox.kill()]);
  await Promise.all(handles.map((handle) => handle.disconnect()));
  expect(handles.every(({ pid }) => pid === 1)).toBe(true);
});

test.for(["fails", "is aborted"])("an uploadDir that %s removes its archive only once that is written", async (how) => {
  const [{ server, files, count }, stop, problem] = [await cloud(), new AbortController(), new Error("enough")];
  const [REMOVE, MAKE] = ["Remove", "MakeDir"].map((rpc) => `POST /filesystem.Filesystem/${rpc}`);
  let removedEarly;
  server.on(STAT, FOUND).on(MAKE, { json: {} }).on(REMOVE, { json: {} });
  server.on("POST /files", async () => {
    // A call that is made now arrives after any removal that was already on its way.
    await files.getInfo("x");
    removedEarly = count(REMOVE);
    return { json: [] };
  });
  const on_progress = () => (how === "fails" ? Promise.reject(problem) : stop.abort(problem));
  expect(await failure(files.uploadDir(scratch(), "/x", { on_progress, signal: stop.signal }))).toBe(problem);
  const { path } = (await server.arrival(REMOVE)).json();
  expect([path, removedEarly, count(START)]).toEqual([server.received("POST /files")[0]?.query.path, 0, 0]);
});

test("a redirect is not followed, so no credential leaves", async () => {
  const [{ server, options, files }, elsewhere] = [await cloud(), await scriptedServer()];
  const redirect = { status: 307, headers: { location: `${elsewhere.url}/x` } };
  server.on("GET /files", redirect).on("GET /v2/sandboxes", redirect);
  for (const call of [files.read("x"), Sandbox.list(options)].map(failure))
    expect((await call).message).toContain("HTTP 307");
  expect(elsewhere.requests).toEqual([]);
});

test("ABX_LOG logs requests and retries, without secrets", async () => {
  const { server, options } = await cloud();
  server.on(STAT, { status: 503, body: "secret-token is busy" }, FOUND).on("GET /v2/sandboxes", { json: [] });
  const env = { ...process.env, HOME: scratch(), ABX_LOG: "1", E2B_API_KEY: "secret-key", E2B_API_URL: server.url };
  const run = async (...args) => (await promisify(execFile)(process.execPath, args, { env })).stderr;
  const library = await run(
    "-e",
    `require("abx-native").Sandbox.create(${JSON.stringify(options)}).then((s) => s.files.getInfo("x"))`,
  );
  expect(library).toMatch(
    /debug: POST \/sandboxes -> 200[^]*info: Retrying POST \/filesystem.Filesystem\/Stat.*\[redacted\]/,
  );
  expect(library).not.toContain("secret-");
  expect(await run("dist/bin.js", "list", "--provider", "e2b")).toContain("debug: GET /v2/sandboxes -> 200");
});
