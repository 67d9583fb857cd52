import { expect, test } from "vitest";
import { bodies, fixture, infoOf, inEachWay, printing, processRpc } from "../support/parity.mjs";

const START = processRpc("Start");

inEachWay((open) => {
  test("a call's variables go under envs", async () => {
    const { server, commands, direct } = await open();
    server.on(START, printing("1\n"));
    expect((await commands.run(["printenv", "X"], { env: { X: "1" } })).stdout).toBe("1\n");
    expect(bodies(server, START)).toEqual([{ ...fixture("envd-requests").start, ...(!direct && { stdin: false }) }]);
  });

  test("start and stream send them too, with values untouched", async () => {
    const { server, commands } = await open();
    const env = { EMPTY: "", ODD: 'a "b"\n$c é=', snake_case: "1" };
    server.on(START, printing());
    await (await commands.start(["env"], { env, cwd: "/tmp" })).collect();
    for await (const chunk of commands.stream(["env"], { env, cwd: "/tmp" })) expect(chunk.data).toBe("");
    const process = { cmd: "env", envs: env, cwd: "/tmp" };
    expect(bodies(server, START).map((body) => body.process)).toEqual([process, process]);
  });

  test("there is no key for none, and none is kept from an earlier call", async () => {
    const { server, commands } = await open();
    server.on(START, printing());
    for (const env of [{ X: "1" }, {}, null, undefined]) await commands.run(["env"], { env });
    const [, ...later] = bodies(server, START).map((body) => body.process);
    expect(later).toEqual([{ cmd: "env" }, { cmd: "env" }, { cmd: "env" }]);
  });

  test("create keeps envVars", async () => {
    const { server, statics } = await open();
    server.on("POST /sandboxes", { status: 201, json: infoOf(server) });
    await statics.create({ envs: { X: "1" } });
    expect(bodies(server, "POST /sandboxes")).toEqual([
      { templateID: "base", timeout: 300, autoPause: false, metadata: {}, envVars: { X: "1" } },
    ]);
  });
});
