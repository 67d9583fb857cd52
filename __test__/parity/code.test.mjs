import { CapabilityNotSupportedError, CodeResult, HTTPStatusError, Sandbox } from "abx-native";
import { _setAsyncClientInitHook } from "abx-native/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { bodies, failure, ID, KEY, OK, printing, processRpc, routes, sandboxOn } from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { frames, streamOf } from "../support/server.mjs";

const rpc = (name) => `POST /code.CodeInterpreter/${name}`;
const [EXECUTE, START] = [rpc("Execute"), processRpc("Start")];

async function open(...replies) {
  const server = seamServer().on(EXECUTE, ...replies);
  return { server, sandbox: await sandboxOn(server) };
}

test("run posts the code, waits timeout + 5 s, and calls back with what came", async () => {
  const { server, sandbox } = await open(
    { json: { stdout: " 2\n", stderr: "warned", exitCode: 1, executionTime: 0.5 } },
    { json: { result: { text: " t\n" } } },
  );
  const limits = [];
  _setAsyncClientInitHook({ before: (options) => limits.push(options.timeout.read) });
  onTestFinished(() => _setAsyncClientInitHook(null));
  const callbacks = { on_stdout: vi.fn(), on_stderr: vi.fn(), on_result: vi.fn() };
  const first = await sandbox.runCode("print(2)", callbacks);
  expect(first).toStrictEqual(
    new CodeResult({ text: "2", stdout: " 2\n", stderr: "warned", exit_code: 1, execution_time: 0.5 }),
  );
  expect(Object.values(callbacks).map((callback) => callback.mock.calls)).toEqual([
    [[" 2\n"]],
    [["warned"]],
    [[first]],
  ]);
  const second = await sandbox.code.run("1", { language: "r", timeout: 9, context_id: "c", envs: { A: "1" } });
  expect([second.text, limits]).toEqual(["t", [35, 14]]);
  expect(bodies(server, EXECUTE)).toEqual([
    { code: "print(2)", language: "python", timeout: 30 },
    { code: "1", language: "r", timeout: 9, contextId: "c", envVars: { A: "1" } },
  ]);
});

test.each([
  ["python", "python3"],
  ["javascript", "node"],
  ["shell", "bash"],
  ["bash", "bash"],
  ["r", "Rscript"],
])("after a 404, %s is written to a file, run by %s and removed", async (language, program) => {
  const { server, sandbox } = await open({ status: 404 });
  const code = `print('é', "$HOME") # \`id\``;
  server.on(
    START,
    printing(),
    streamOf(frames.start(8), frames.stdout("hi\n"), frames.stderr("oh"), frames.end({ exitCode: 3, exited: true })),
    printing(),
  );
  expect(await sandbox.runCode(code, { language, envs: { A: "1" } })).toMatchObject({
    text: "hi",
    stdout: "hi\n",
    stderr: "oh",
    exit_code: 3,
  });
  const [write, run, remove, ...more] = bodies(server, START).map((body) => body.process);
  const [file] = run.args;
  expect([run, remove, more]).toEqual([
    { cmd: program, args: [file], envs: { A: "1" } },
    { cmd: "rm", args: ["-f", file] },
    [],
  ]);
  expect(write.args.slice(-2)).toEqual([file, code]);
});

test("only a 404 switches to processes, and only until resetCiAvailability", async () => {
  const { server, sandbox } = await open({ status: 500 }, { status: 404 }, OK);
  server.on(START, printing());
  await failure(sandbox.runCode("1"), HTTPStatusError);
  await sandbox.runCode("1");
  await sandbox.runCode("1");
  // A process would silently lose the context's state.
  await failure(sandbox.runCode("1", { context_id: "c" }), CapabilityNotSupportedError);
  sandbox.code.resetCiAvailability();
  await sandbox.runCode("1");
  expect(routes(server)).toEqual([EXECUTE, EXECUTE, START, START, START, START, START, START, EXECUTE]);
});

test("contexts use the like-named RPCs", async () => {
  const {
    server,
    sandbox: { code },
  } = await open(OK);
  const names = ["CreateContext", "ListContexts", "RestartContext", "RemoveContext"];
  for (const name of names)
    server.on(rpc(name), { json: name === "ListContexts" ? { contexts: [{ id: "c" }] } : { id: "c" } });
  expect([await code.createContext(), await code.listContexts()]).toEqual([{ id: "c" }, [{ id: "c" }]]);
  await code.restartContext("c");
  await code.removeContext("c");
  expect(names.flatMap((name) => bodies(server, rpc(name)))).toEqual([
    { language: "python" },
    {},
    { contextId: "c" },
    { contextId: "c" },
  ]);
});

test("on E2B, runCode goes straight to a process", async () => {
  const server = seamServer({ everyHost: true }).on(START, printing("2\n"));
  server.on(`GET /sandboxes/${ID}`, { json: { sandboxID: ID, envdVersion: "0.6.13" } });
  const sandbox = await Sandbox.connect(ID, { provider: "e2b", api_key: KEY });
  expect((await sandbox.runCode("print(2)")).text).toBe("2");
  expect(routes(server).slice(1)).toEqual([START, START, START]);
});
