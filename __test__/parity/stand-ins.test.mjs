import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  CapabilityNotSupportedError,
  CodeContextModule,
  CommandsModule,
  EnvdRpcError,
  FileInfo,
  FileNotFoundError_,
  FilesModule,
  ProcessChunk,
  ProcessInfo,
  Sandbox,
  SandboxConfig,
  SandboxInfo,
  StreamReader,
  WatchEvent,
} from "abx-native";
import {
  FilesystemProtocol,
  HttpClient,
  HTTPStatusError,
  ProcessProtocol,
  ReadTimeout,
  Response,
  SandboxProtocol,
  TemplateProtocol,
  TransportConfig,
} from "abx-native/protocol";
import { describe, expect, test, vi } from "vitest";
import {
  clientOn,
  envdOf,
  failure,
  filesRpc,
  fixture,
  ID,
  OK,
  printing,
  processRpc,
  TOKEN,
} from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { scratchFolder } from "../support/settings.mjs";

const [url, envd_token] = envdOf({ url: "https://sandbox.invalid" });
const sent = fixture("envd-requests");
const giving = (value) => vi.fn(async () => value);
const statusError = (status) => new HTTPStatusError("refused", { response: new Response(status, { text: "why" }) });
const CHUNKS = [
  { type: "stdout", pid: 7 },
  { type: "stdout", data: "hi" },
  { type: "exit", exit_code: 3 },
].map((chunk) => new ProcessChunk(chunk));

async function* each(...items) {
  for (const item of items) {
    if (item instanceof Error) throw item;
    yield item;
  }
}

describe("a client under a protocol", () => {
  test("gets the payloads that Rust builds, and the very token", async () => {
    const client = { envdRequest: giving({}), envdStream: vi.fn(() => each({ event: { end: { exitCode: 1 } } })) };
    const protocol = new ProcessProtocol(client);
    await protocol.kill(url, envd_token, { pid: 7 });
    await protocol.sendStdin(url, envd_token, { pid: 7, data: "héllo\n" });
    expect(client.envdRequest.mock.calls).toEqual([
      [url, "/process.Process/SendSignal", { envd_token, payload: sent.kill }],
      [url, "/process.Process/SendInput", { envd_token, payload: sent.send_input }],
    ]);
    expect(client.envdRequest.mock.calls[0][2].envd_token).toBe(envd_token);
    for (const [timeout, request_timeout] of [
      [undefined, 65],
      [300, 305],
    ]) {
      const reader = await protocol.start(url, envd_token, { cmd: "printenv", args: ["X"], env: { X: "1" }, timeout });
      expect(await reader.collect()).toMatchObject([{ type: "exit", exit_code: 1 }]);
      expect(client.envdStream).toHaveBeenLastCalledWith(url, "/process.Process/Start", {
        envd_token,
        payload: sent.start,
        request_timeout,
      });
    }
  });

  test("has its failures mapped as the network's are", async () => {
    const client = {
      envdRequest: vi.fn().mockRejectedValue(statusError(404)),
      envdStream: () => each({ event: { start: { pid: 7 } } }, new ReadTimeout("slow")),
    };
    const reader = await new ProcessProtocol(client).start(url, envd_token, { cmd: "sleep", timeout: 3 });
    await expect(reader.collect()).rejects.toMatchObject({ code: "E3001", message: expect.stringContaining("pid 7") });
    expect(client.envdRequest.mock.calls[0][2]).toEqual({ envd_token, payload: sent.kill, request_timeout: 10 });
    await failure(new ProcessProtocol(client).listProcesses(url, envd_token), EnvdRpcError, {
      status_code: 404,
      body_text: "why",
    });
    await failure(new FilesystemProtocol(client).stat(url, envd_token, { path: "/a" }), FileNotFoundError_);
  });

  test("may answer with as little of a Response as is read", async () => {
    const client = {
      platformRequest: giving({ json: () => ({ sandboxID: ID }) }),
      envdHttpRequest: giving({ content: Buffer.from("hi") }),
    };
    const config = new SandboxConfig();
    expect((await new SandboxProtocol(client).create(config, { request_timeout: 9 })).sandbox_id).toBe(ID);
    expect(await new TemplateProtocol(client).get("t")).toEqual({ sandboxID: ID });
    expect(client.platformRequest.mock.calls).toEqual([
      ["POST", "/sandboxes", { json: config.toCreatePayload(), request_timeout: 9 }],
      ["GET", "/templates/t"],
    ]);

    const files = new FilesystemProtocol(client);
    const params = { path: "/a", username: "user" };
    expect(await files.readText(url, envd_token, { path: "/a" })).toBe("hi");
    await files.write(url, envd_token, { path: "/a", content: "x" });
    expect(client.envdHttpRequest.mock.calls).toEqual([
      [url, "GET", "/files", { envd_token, params }],
      [url, "POST", "/files", { envd_token, params, files: { file: ["file", Buffer.from("x")] } }],
    ]);
  });

  test("may be ours: spied on, subclassed or behind a Proxy", async () => {
    const server = seamServer().on(processRpc("List"), OK);
    const calls = [];
    class Logging extends HttpClient {
      envdRequest(...args) {
        calls.push("subclass");
        return super.envdRequest(...args);
      }
    }
    const spied = clientOn(server);
    const proxy = new Proxy(clientOn(server), {
      get:
        (target, key) =>
        (...args) =>
          calls.push("proxy") && target[key](...args),
    });
    const protocols = [spied, new Logging(new TransportConfig(), {}), proxy, new Proxy(clientOn(server), {})].map(
      (client) => new ProcessProtocol(client),
    );
    await protocols[0].listProcesses(...envdOf(server));
    vi.spyOn(spied, "envdRequest").mockImplementation(async () => calls.push("spy") && {});
    for (const protocol of protocols) expect(await protocol.listProcesses(...envdOf(server))).toEqual([]);
    expect([calls, server.requests.length]).toEqual([["spy", "subclass", "proxy"], 4]);
  });
});

describe("a protocol under a module", () => {
  test("commands call start, listProcesses, sendSignal and sendInput", async () => {
    const processes = [new ProcessInfo({ pid: 7 })];
    const protocol = {
      start: vi.fn(async () => each(...CHUNKS)),
      listProcesses: giving(processes),
      sendSignal: giving(),
      sendInput: giving(),
    };
    const commands = new CommandsModule(url, envd_token, protocol);
    expect(await commands.run("echo 'a b'")).toMatchObject({ stdout: "hi", exit_code: 3 });
    expect(
      await new StreamReader(
        commands.stream("a | b", { env: { A: "1" }, cwd: "/", user: "root", timeout: 9 }),
        (chunk) => chunk,
      ).collect(),
    ).toStrictEqual(CHUNKS);
    expect(protocol.start.mock.calls).toEqual([
      [url, envd_token, { cmd: "echo", args: ["a b"], env: null, cwd: "", user: "", timeout: 60 }],
      [url, envd_token, { cmd: "sh", args: ["-c", "a | b"], env: { A: "1" }, cwd: "/", user: "root", timeout: 9 }],
    ]);
    expect(await (await commands.start("true")).collect()).toStrictEqual(CHUNKS);
    expect(await commands.list()).toStrictEqual(processes);
    await commands.kill(7);
    await commands.sendSignal("web");
    await commands.sendStdin(7, "é");
    expect(protocol.listProcesses.mock.calls).toEqual([[url, envd_token]]);
    expect([...protocol.sendSignal.mock.calls, ...protocol.sendInput.mock.calls].map((args) => args[2])).toEqual([
      { pid: 7, signal: 9 },
      { pid: "web", signal: 15 },
      { pid: 7, data: "é" },
    ]);
  });

  test("a reader need not name a pid", async () => {
    const commands = new CommandsModule(url, envd_token, { start: async () => each(...CHUNKS.slice(1)) });
    expect(await commands.run("true")).toMatchObject({ stdout: "hi", exit_code: 3 });
    expect(await (await commands.start("true")).collect()).toStrictEqual(CHUNKS.slice(1));
  });

  const [info, bytes, path] = [
    new FileInfo({ name: "a", path: "/a", modified: new Date(5000) }),
    Buffer.from("hi"),
    { path: "/a" },
  ];
  test.each(
    [
      ["read", ["/a"], "readText", { ...path, encoding: "utf-8" }, "hi"],
      ["readBytes", ["/a"], "read", path, bytes],
      ["write", ["/a", bytes], "write", { ...path, content: bytes }],
      ["list", [], "listDir", { path: "/" }, [info]],
      ["getInfo", ["/a"], "stat", path, info],
      ["exists", ["/a"], "exists", path, true],
      ["makeDir", ["/a"], "makeDir", path],
      ["remove", ["/a"], "remove", path],
      ["move", ["/a", "/b"], "move", { source: "/a", destination: "/b" }],
    ].map((row) => [...row, undefined].slice(0, 5)),
  )("files.%s%j calls %s", async (method, args, called, options, result) => {
    const protocol = { [called]: giving(result) };
    expect(await new FilesModule(url, envd_token, protocol)[method](...args)).toStrictEqual(result);
    expect(protocol[called].mock.calls).toEqual([[url, envd_token, options]]);
  });

  test("upload, download and watch call write, read and watchDir", async () => {
    const event = new WatchEvent({ type: "created", path: "a" });
    const protocol = { write: giving(), read: giving(bytes), watchDir: giving(each(event)) };
    const [files, local] = [new FilesModule(url, envd_token, protocol), join(scratchFolder(), "a")];
    writeFileSync(local, "up");
    await files.upload(local, "/a");
    await files.download("/a", local);
    expect(protocol.write.mock.calls).toEqual([[url, envd_token, { path: "/a", content: Buffer.from("up") }]]);
    expect([readFileSync(local), await (await files.watch("/a")).collect()]).toStrictEqual([bytes, [event]]);
    expect(await files.uploadUrl("/a/b")).toBe(`${url}/files?path=/a/b&username=user`);
  });

  test("code calls runCode, and after a 404 the process protocol", async () => {
    const interpreter = { runCode: giving({ stdout: "2\n" }), removeContext: giving() };
    const processes = { start: vi.fn(async () => each(CHUNKS[1], { type: "exit", exit_code: 0 })) };
    const code = new CodeContextModule(ID, url, envd_token, interpreter, new Set(["code"]), processes);
    expect((await code.run("1+1")).text).toBe("2");
    await code.removeContext("c");
    expect([...interpreter.runCode.mock.calls, ...interpreter.removeContext.mock.calls]).toEqual([
      [ID, url, envd_token, { code: "1+1", language: "python", timeout: 30, context_id: null, envs: null }],
      [ID, url, envd_token, { context_id: "c" }],
    ]);
    interpreter.runCode.mockRejectedValue(statusError(404));
    expect((await code.run("1+1")).text).toBe("hi");
    expect(processes.start.mock.calls.map((args) => args[2].cmd)).toEqual(["sh", "python3", "rm"]);
  });

  test("what it throws comes back as itself, and a method that it lacks is named", async () => {
    const own = new RangeError("mine");
    const protocol = { start: async () => each(CHUNKS[0], own), stat: () => Promise.reject(own), sendSignal: giving() };
    await expect(new CommandsModule(url, envd_token, protocol).run("true")).rejects.toBe(own);
    await expect(new FilesModule(url, envd_token, protocol).getInfo("/a")).rejects.toBe(own);
    await failure(new FilesModule(url, envd_token, protocol).remove("/a"), TypeError, {
      message: expect.stringContaining("remove()"),
    });
  });

  test("it may be ours, spied on before the module is made", async () => {
    const server = seamServer().on(filesRpc("Remove"), OK);
    const protocol = new FilesystemProtocol(clientOn(server));
    const spy = vi.spyOn(protocol, "remove");
    await new FilesModule(...envdOf(server), protocol).remove("/a");
    expect(spy.mock.calls.map((args) => args[2].path)).toEqual(["/a"]);
    expect(server.requests).toHaveLength(1);
  });

  test("it may be ours, behind a Proxy", async () => {
    const server = seamServer().on(processRpc("Start"), printing("hi"));
    const protocol = new Proxy(new ProcessProtocol(clientOn(server)), {});
    expect((await new CommandsModule(...envdOf(server), protocol).run("true")).stdout).toBe("hi");
  });
});

describe("a Sandbox made by hand", () => {
  const parts = (more) => ({
    info: new SandboxInfo({ sandboxID: ID, envdAccessToken: TOKEN }),
    config: new TransportConfig({ domain: "d.invalid" }),
    http_client: { close: giving() },
    auth: {},
    envd_token,
    ...more,
  });

  test("calls a plugin's Proxy by the contract's names, and closes the client even when kill fails", async () => {
    const calls = [];
    const replies = { isRunning: true, getInfo: { sandbox_id: ID, status: "paused" } };
    const sandbox_protocol = new Proxy(
      {},
      {
        get:
          (_, name) =>
          async (...args) =>
            calls.push([name, ...args]) && replies[name],
      },
    );
    const given = parts({ sandbox_protocol, provider_id: "plugin" });
    const sandbox = new Sandbox(given);
    expect(sandbox.info).toBe(given.info);
    expect([sandbox.provider, sandbox.network.getHost(80)]).toEqual(["plugin", `80-${ID}.d.invalid`]);
    await sandbox.setTimeout(60);
    for (const method of ["isRunning", "pause", "resume", "refreshInfo"]) await sandbox[method]();
    expect([sandbox.status, sandbox.url]).toEqual(["paused", `https://49983-${ID}.d.invalid`]);
    await sandbox.kill();
    await sandbox.kill();
    expect(calls).toEqual([
      ["setTimeout", ID, 60],
      ...["isRunning", "pause", "resume", "getInfo", "kill"].map((name) => [name, ID]),
    ]);

    const own = new Error("mine");
    await expect(new Sandbox({ ...given, sandbox_protocol: { kill: () => Promise.reject(own) } }).kill()).rejects.toBe(
      own,
    );
    expect(given.http_client.close).toHaveBeenCalledTimes(2);
  });

  test("hands each module its protocol, and enforces only the code capability", async () => {
    const protocols = {
      process_protocol: { start: async () => each(...CHUNKS) },
      filesystem_protocol: { readText: giving("text") },
      code_interpreter_protocol: { runCode: giving({ text: "2" }) },
    };
    expect((await new Sandbox(parts(protocols)).runCode("1+1")).text).toBe("2");
    const limited = new Sandbox(parts({ ...protocols, resolved_capabilities: new Set(["ports"]) }));
    expect(limited.capabilities).toEqual(new Set(["ports"]));
    expect([(await limited.commands.run("true")).stdout, await limited.files.read("/a")]).toEqual(["hi", "text"]);
    await failure(limited.runCode("1+1"), CapabilityNotSupportedError, { capability: "code" });
    await failure(limited.code.listContexts(), CapabilityNotSupportedError);
  });

  test("uses our protocols on the client where none is given", async () => {
    const server = seamServer({ everyHost: true })
      .on(processRpc("Start"), printing("hi"))
      .on(`DELETE /sandboxes/${ID}`, OK);
    const sandbox = new Sandbox(parts({ http_client: clientOn(server), domain: "own.invalid", secure: false }));
    expect([(await sandbox.commands.run("true")).stdout, sandbox.network.getUrl(80)]).toEqual([
      "hi",
      `http://80-${ID}.own.invalid`,
    ]);
    await sandbox.kill();
    expect(server.requests).toMatchObject([{ headers: { "x-access-token": TOKEN } }, { origin: server.url }]);
  });
});
