// What Sandbox does where docs/parity.md says that it departs. Those about settings are in config.test.mjs.
import {
  CommandTimeoutError,
  ConnectionError_,
  EnvdRpcError,
  FileOperationError,
  HTTPStatusError,
  InvalidAPIKeyError,
  SandboxNotFoundError,
  ValueError,
} from "abx-native";
import {
  _setAsyncClientInitHook,
  ConnectTimeout,
  ReadError,
  RemoteProtocolError,
  WriteError,
} from "abx-native/testing";
import { expect, onTestFinished, test } from "vitest";
import {
  bodies,
  failure,
  filesRpc,
  ID,
  OK,
  onEachWire,
  printing,
  processRpc,
  routes,
  sandboxOn,
} from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { CUT, frames, scriptedServer, SILENCE, streamOf } from "../support/server.mjs";

const [START, SIGNAL, INPUT, CLOSE] = ["Start", "SendSignal", "SendInput", "CloseStdin"].map(processRpc);
const [STAT, INFO] = [filesRpc("Stat"), `GET /sandboxes/${ID}`];

async function openOn(serve) {
  const server = (await serve()).on(SIGNAL, OK);
  const sandbox = await sandboxOn(server);
  return { server, sandbox, commands: sandbox.commands, files: sandbox.files };
}

onEachWire((serve) => {
  const open = () => openOn(serve);

  test("exists and isRunning throw when they get no answer", async () => {
    const { server, sandbox, files } = await open();
    for (const reply of [{ status: 401 }, { status: 429 }, { status: 503 }, CUT]) {
      server.on(STAT, reply).on(INFO, reply);
      await failure(files.exists("/a"), reply === CUT ? ConnectionError_ : FileOperationError);
      await failure(
        sandbox.isRunning(),
        reply === CUT ? ConnectionError_ : reply.status === 401 ? InvalidAPIKeyError : HTTPStatusError,
      );
    }
  });

  test("a gateway's word that the sandbox is gone is SandboxNotFoundError", async () => {
    const { server, sandbox, commands, files } = await open();
    const calls = [
      [STAT, () => files.exists("/a")],
      [filesRpc("ListDir"), () => files.list("/a")],
      [filesRpc("WatchDir"), async () => (await files.watch("/a")).collect()],
      ["GET /files", () => files.read("/a")],
      ["POST /files", () => files.write("/a", "")],
      [START, () => commands.run("true")],
      [SIGNAL, () => commands.kill(7)],
      ["POST /code.CodeInterpreter/Execute", () => sandbox.runCode("1")],
    ];
    for (const [route, call] of calls) {
      server.on(route, { status: 502, json: { sandboxId: ID, message: "The sandbox was not found", code: 502 } });
      await failure(call, SandboxNotFoundError, { message: `Sandbox '${ID}' was not found.` });
    }
    server.on(STAT, { status: 502, body: "Bad Gateway" });
    await failure(files.getInfo("/a"), FileOperationError);
  });

  test("a stream with no end event is an error that has the output so far", async () => {
    const { server, commands } = await open();
    const begun = [frames.start(7), frames.stdout("out"), frames.stderr("err")];
    const endings = [
      [],
      [frames.trailer()],
      [frames.end().subarray(0, 9)],
      [CUT],
      [frames.trailer({ error: { code: "internal", message: "late" } })],
    ];
    for (const ending of endings) {
      server.on(START, streamOf(...begun, ...ending));
      const Class = ending === endings.at(-1) ? EnvdRpcError : ConnectionError_;
      await failure(commands.run("true"), Class, { stdout: "out", stderr: "err" });
    }
    server.on(START, streamOf(...begun, frames.end({ exitCode: 2, exited: true }), CUT));
    expect(await commands.run("true")).toMatchObject({ stdout: "out", exit_code: 2 });
  });

  test("an error trailer of any shape fails a command and a watch", async () => {
    const { server, commands, files } = await open();
    for (const error of [{ code: "not_found", message: "late" }, { code: 13, message: "late" }, "late"]) {
      const [reply, fields] = [streamOf(frames.trailer({ error })), { message: expect.stringMatching(/: late$/) }];
      server.on(START, reply).on(filesRpc("WatchDir"), reply);
      await failure(commands.run("true"), EnvdRpcError, fields);
      await failure((await files.watch("/a")).collect(), EnvdRpcError, fields);
    }
  });

  test("a signal death is never 0, and names the signal", async () => {
    const { server, commands } = await open();
    server.on(START, streamOf(frames.start(7), frames.end({ status: "signal: killed" })));
    expect(await commands.run("true")).toMatchObject({ success: false, signal: "SIGKILL" });
  });

  test("each stream's UTF-8 is decoded across frames", async () => {
    const { server, commands } = await open();
    const pieces = [...Buffer.from("é😀")].flatMap((byte) => [frames.stdout([byte]), frames.stderr([byte])]);
    server.on(START, streamOf(frames.start(7), ...pieces, frames.end()));
    expect(await commands.run("true")).toMatchObject({ stdout: "é😀", stderr: "é😀" });
    const chunks = await (await commands.start("true")).collect();
    expect(chunks.map((chunk) => chunk.data).filter(Boolean)).toEqual(["é", "é", "😀", "😀"]);
  });

  test("run closes stdin, after writing the option; start keeps it open", async () => {
    const { server, commands } = await open();
    let closed;
    const closing = new Promise((resolve) => (closed = resolve));
    async function* cat() {
      yield frames.start(7);
      yield await closing;
    }
    server
      .on(START, printing(), printing(), { body: cat() })
      .on(INPUT, OK)
      .on(CLOSE, () => (closed(frames.end()), OK));
    await commands.run("cat");
    await (await commands.start("cat")).wait();
    await commands.run("cat", { stdin: "hi" });
    expect(bodies(server, START).map((body) => body.stdin)).toEqual([false, undefined, undefined]);
    expect([routes(server).slice(3), bodies(server, INPUT)[0].input]).toEqual([[INPUT, CLOSE], { stdin: "aGk=" }]);
  });

  test("start resolves once the process runs, and rejects if it cannot", async () => {
    const { server, commands } = await open();
    server.on(
      START,
      printing(),
      streamOf(frames.trailer({ error: { code: "invalid_argument", message: "no such cwd" } })),
    );
    expect((await commands.start("true")).pid).toBe(7);
    await failure(commands.start("true"), EnvdRpcError, { message: expect.stringMatching(/: no such cwd$/) });
  });

  test("max_output_bytes keeps the head and the tail", async () => {
    const { server, commands } = await open();
    server.on(START, printing(`head${"-".repeat(5000)}tail`));
    const result = await commands.run("true", { max_output_bytes: 100 });
    expect(result).toMatchObject({
      stdout: expect.stringMatching(/^head.{0,200}tail$/s),
      truncated: true,
      exit_code: 0,
    });
  });

  test("makeDir of an existing folder succeeds, and a file that envd refuses to list is []", async () => {
    const { server, files } = await open();
    server.on(filesRpc("MakeDir"), { status: 409, json: { code: "already_exists" } });
    server
      .on(filesRpc("ListDir"), { status: 400 })
      .on(STAT, { json: { entry: { path: "/a", type: "FILE_TYPE_FILE" } } });
    expect([await files.makeDir("/a"), await files.list("/a")]).toEqual([undefined, []]);
  });

  test("an empty path or command is a ValueError", async () => {
    const { server, commands, files } = await open();
    for (const command of ["", "  ", []]) await failure(commands.run(command), ValueError);
    for (const method of ["remove", "read", "list", "exists", "makeDir"]) await failure(files[method](""), ValueError);
    expect(server.requests).toEqual([]);
  });
});

test.each([ReadError, WriteError, RemoteProtocolError, ConnectTimeout])(
  "%o is the cause of a ConnectionError_",
  async (Fault) => {
    const { server, sandbox, commands, files } = await openOn(seamServer);
    const cause = new Fault("lost");
    for (const route of [INFO, STAT, START, SIGNAL]) server.on(route, cause);
    for (const call of [
      () => sandbox.refreshInfo(),
      () => files.getInfo("/a"),
      () => commands.run("true"),
      () => commands.kill(7),
    ]) {
      expect((await failure(call, ConnectionError_)).cause).toBe(cause);
    }
  },
);

test("start has no limit on silence unless given one, and nor has a run with a deadline", async () => {
  const { server, commands } = await openOn(seamServer);
  const limits = [];
  _setAsyncClientInitHook({ before: (options) => limits.push(options.timeout.read) });
  onTestFinished(() => _setAsyncClientInitHook(null));
  server.on(START, printing());
  await commands.start("true");
  await commands.run("true", { deadline: 600 });
  await commands.run("true", { deadline: 600, timeout: 1 });
  expect(limits).toEqual([null, null, 6]);
});

test("only output resets the timeout, and a deadline ends a command whatever it prints", async () => {
  async function* every100ms(chunk, times) {
    yield frames.start(7);
    for (let i = 0; i < times; i++) yield await new Promise((resolve) => setTimeout(resolve, 100, chunk));
    yield frames.end();
  }
  const run = async (body, options) => {
    const { server, commands } = await openOn(scriptedServer);
    const outcome = await (server.on(START, { body }) && commands.run("true", options)).catch((error) => error);
    return [outcome instanceof CommandTimeoutError, server.received(SIGNAL).length];
  };
  const outcomes = await Promise.all([
    run(every100ms(frames.keepalive(), 200), { timeout: 0.1 }),
    run(every100ms(frames.stdout("."), 54), { timeout: 0.1 }),
    run(every100ms(frames.stdout("."), 200), { deadline: 1 }),
    run([frames.start(7), SILENCE], { deadline: 1 }),
  ]);
  expect(outcomes).toEqual([
    [true, 1],
    [false, 0],
    [true, 1],
    [true, 1],
  ]);
});

test("a file over 256 MiB is refused at once, with the name of the streaming call", async () => {
  const { server, files } = await openOn(scriptedServer);
  server.on("GET /files", { headers: { "content-length": 2 ** 28 + 1 }, body: [SILENCE] });
  await failure(files.readBytes("/big"), FileOperationError, { message: expect.stringContaining("files.download") });
});
