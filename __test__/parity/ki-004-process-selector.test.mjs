import { EnvdRpcError, ProcessInfo, ValueError } from "abx-native";
import { ProcessProtocol } from "abx-native/protocol";
import { expect, test } from "vitest";
import {
  bodies,
  clientOn,
  envdOf,
  failure,
  fixture,
  inEachWay,
  OK,
  onEachWire,
  printing,
  processRpc,
} from "../support/parity.mjs";

const [SIGNAL, INPUT, CONNECT, UPDATE, LIST] = ["SendSignal", "SendInput", "Connect", "Update", "List"].map(processRpc);
const sent = fixture("envd-requests");
const NOT_FOUND = { status: 404, json: { code: "not_found", message: "process not found" } };

inEachWay((open) => {
  test("kill is SIGKILL, and the default signal SIGTERM", async () => {
    const { server, commands } = await open();
    server.on(SIGNAL, OK);
    expect(await commands.kill(7)).toBeUndefined();
    for (const signal of [9, 15, undefined]) await commands.sendSignal(7, signal);
    expect(bodies(server, SIGNAL)).toEqual([sent.kill, sent.kill, sent.terminate, sent.terminate]);
  });

  test("input is base64 of UTF-8", async () => {
    const { server, commands } = await open();
    server.on(INPUT, OK);
    await commands.sendInput(7, "héllo\n");
    await commands.sendStdin("7", "héllo\n");
    expect(bodies(server, INPUT)).toEqual([sent.send_input, sent.send_input]);
  });

  test("Connect selects the process", async () => {
    const { server, commands } = await open();
    server.on(CONNECT, printing("hi"));
    expect((await (await commands.connect(7)).collect()).map((chunk) => chunk.data).join("")).toBe("hi");
    expect(bodies(server, CONNECT)).toEqual([sent.connect]);
  });

  test("digits are a pid, and any other string is a tag", async () => {
    const { server, commands } = await open();
    const tags = ["web", "12a", "-1", "1.5", " 7", "٧"];
    server.on(SIGNAL, OK);
    for (const pid of [0, "42", "007", ...tags]) await commands.kill(pid);
    const selectors = [{ pid: 0 }, { pid: 42 }, { pid: 7 }, ...tags.map((tag) => ({ tag }))];
    expect(bodies(server, SIGNAL).map((body) => body.process)).toEqual(selectors);
  });

  test("a bigint pid is sent exactly", async () => {
    const { server, commands } = await open();
    server.on(SIGNAL, OK);
    await commands.kill(9007199254740993n);
    expect(String(server.requests[0].body)).toContain('{"pid":9007199254740993}');
  });

  test("a boolean pid, or a signal other than 9 and 15, is refused before any request", async () => {
    const { server, commands } = await open();
    for (const pid of [true, false]) {
      for (const method of ["kill", "sendSignal", "connect"]) await failure(() => commands[method](pid), TypeError);
      await failure(() => commands.sendInput(pid, "x"), TypeError);
    }
    for (const signal of [2, 1, 0, -9, 64, 9.5]) {
      await failure(commands.sendSignal(7, signal), ValueError, {
        name: "ValueError",
        message: `envd can only deliver SIGTERM (15) and SIGKILL (9) to a process; got ${signal}`,
      });
    }
    for (const signal of ["9", true]) await failure(commands.sendSignal(7, signal), ValueError);
    expect(server.requests).toEqual([]);
  });

  test("a refused call is EnvdRpcError, without the URL", async () => {
    const { server, commands } = await open();
    const calls = [
      ["SendInput", () => commands.sendInput(7, "x")],
      ["SendSignal", () => commands.sendSignal(7)],
      ["SendSignal", () => commands.kill(7)],
      ["List", () => commands.list()],
    ];
    for (const [name, call] of calls) {
      server.on(processRpc(name), NOT_FOUND);
      const error = await failure(call, EnvdRpcError, {
        code: "E3006",
        message: `envd RPC /process.Process/${name} failed (HTTP 404): process not found`,
        status_code: 404,
        rpc_path: `/process.Process/${name}`,
        envd_error: NOT_FOUND.json,
        body_text: JSON.stringify(NOT_FOUND.json),
      });
      expect(String(error)).not.toContain(new URL(server.url).host);
    }
  });

  test("List sends {}, and a missing command comes from config", async () => {
    const { server, commands } = await open();
    const processes = [
      { pid: 1, config: { cmd: "sleep", args: ["6", "0"] } },
      { pid: "web", command: "serve", status: "stopped", config: { cmd: "sh" } },
      { pid: 3 },
    ];
    server.on(LIST, { json: { processes } }, { json: { result: { processes } } }, OK);
    const infos = [{ pid: 1, command: "sleep 6 0" }, processes[1], { pid: 3 }].map((info) => new ProcessInfo(info));
    for (const expected of [infos, infos, []]) expect(await commands.list()).toStrictEqual(expected);
    expect(bodies(server, LIST)[0]).toEqual({});
  });
});

onEachWire((serve) => {
  test("Update sends the selector beside the other options", async () => {
    const server = (await serve()).on(UPDATE, OK, NOT_FOUND);
    const pty = { size: { cols: 80, rows: 24 } };
    const update = () => new ProcessProtocol(clientOn(server)).update(...envdOf(server), { pid: "7", pty });
    await update();
    expect(bodies(server, UPDATE)).toEqual([{ process: { pid: 7 }, pty }]);
    await failure(update, EnvdRpcError, {
      message: "envd RPC /process.Process/Update failed (HTTP 404): process not found",
    });
  });
});
