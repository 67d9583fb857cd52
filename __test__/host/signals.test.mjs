import { getEventListeners } from "node:events";
import { Sandbox } from "abx-native";
import { expect, test } from "vitest";
import { scriptedServer, SILENCE } from "../support/server.mjs";
import { failure, scratch } from "../support/target.mjs";

/** Every async call that sends a request, by name. */
async function everyCall() {
  const server = await scriptedServer();
  server.on("POST /sandboxes", { json: { sandboxID: "i1" } });
  const cloud = { provider: "e2b", api_key: "key", api_url: server.url, sandbox_url: server.url };
  const sandbox = await Sandbox.create(cloud);
  server.on("POST /sandboxes", { status: 500 }).requests.length = 0;
  const { commands, files, network } = sandbox;
  const table = [
    [
      Sandbox,
      cloud,
      { create: [], connect: ["i1"], list: [], killById: ["i1"], listSnapshots: [], deleteSnapshot: ["s"] },
    ],
    [
      sandbox,
      {},
      { kill: [], setTimeout: [5], isRunning: [], pause: [], resume: [], refreshInfo: [], createSnapshot: [] },
    ],
    [sandbox, {}, { getMetrics: [], runCode: ["1"], getTerminal: [], listCommands: [], runCommand: ["c", {}] }],
    [
      commands,
      {},
      {
        run: ["x"],
        start: ["x"],
        connect: [1],
        list: [],
        kill: [1],
        sendSignal: [1, 9],
        sendInput: [1, "x"],
        closeStdin: [1],
      },
    ],
    [
      files,
      {},
      {
        read: ["p"],
        readBytes: ["p"],
        readStream: ["p"],
        write: ["p", "x"],
        writeMany: [[{ path: "p", content: "" }]],
      },
    ],
    [
      files,
      {},
      { list: ["p"], exists: ["p"], getInfo: ["p"], makeDir: ["p"], remove: ["p"], move: ["p", "q"], watch: ["p"] },
    ],
    [
      files,
      {},
      { upload: ["package.json", "p"], download: ["p", "q"], uploadDir: [scratch(), "p"], downloadDir: ["p", "q"] },
    ],
    [network, {}, { waitForPort: [80], fetch: [80, "/"] }],
  ];
  const calls = table.flatMap(([object, options, methods]) =>
    Object.entries(methods).map(([name, args]) => [name, (signal) => object[name](...args, { ...options, signal })]),
  );
  return { server, files, calls: [...calls, ["stream", (signal) => commands.stream("x", { signal }).next()]] };
}

test("an aborted signal sends nothing", async () => {
  const { server, calls } = await everyCall();
  for (const [name, call] of calls) expect(await failure(call(AbortSignal.abort("early"))), name).toBe("early");
  expect(server.requests).toEqual([]);
});

test("no call leaves a listener behind", async () => {
  const { server, calls } = await everyCall();
  const { signal } = new AbortController();
  for (const [name, call] of calls) {
    const sent = server.requests.length;
    await call(signal).then(
      (response) => response.text(),
      () => {},
    );
    expect([server.requests.length > sent, getEventListeners(signal, "abort")], name).toEqual([true, []]);
  }
});

test("an abort closes the request", async () => {
  const { server, files } = await everyCall();
  server.on("GET /files", SILENCE);
  const stop = new AbortController();
  const reading = files.read("p", { signal: stop.signal });
  const { closed } = await server.arrival("GET /files");
  stop.abort();
  expect(await failure(reading)).toBe(stop.signal.reason);
  await closed;
});

test("something that is not a signal is a TypeError", async () => {
  const { files } = await everyCall();
  await expect(files.read("p", { signal: new AbortController() })).rejects.toThrow("signal must be an AbortSignal");
  await expect(files.read("p", new AbortController().signal)).rejects.toThrow("options must be a plain object");
});

test("calls that succeed share one listener, and leave none", async () => {
  const { signal } = new AbortController();
  const sandbox = await Sandbox.create({ provider: "local", signal });
  const { commands, files } = sandbox;
  const runs = Array.from({ length: 20 }, () => commands.run("echo hi > f", { signal, on_stdout() {} }));
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
  await Promise.all(runs);
  await new Response(await files.readStream("f", { signal })).text();
  await (await files.watch("/tmp", { signal })).cancel();
  await (await sandbox.getTerminal({ signal })).close();
  for await (const { pid } of commands.stream("sleep 99", { signal, deadline: 99 })) if (pid) break;
  await expect.poll(() => getEventListeners(signal, "abort")).toEqual([]);
});
