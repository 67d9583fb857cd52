// Our own client, as provider "e2b".
import { Sandbox, SandboxNotFoundError } from "abx-native";
import { expect } from "vitest";
import { send, test } from "./harness.mjs";

test("runs commands and moves files", async ({ server }) => {
  const { commands, files } = await Sandbox.create({ ...server.ours, envs: { WHO: "there" } });
  await files.write("/home/user/hi.sh", 'echo "hi $WHO"; exit 4');
  expect(await commands.run("sh hi.sh")).toMatchObject({ stdout: "hi there\n", exit_code: 4 });
  const download = await send(await files.downloadUrl("/home/user/hi.sh", { expires_in: 60 }));
  expect(download.text).toBe(await files.read("/home/user/hi.sh"));
});

test("lists, pauses, resumes and kills", async ({ server }) => {
  const metadata = { "a b&c": "100% +é=" };
  const sandbox = await Sandbox.create({ ...server.ours, metadata, network: "none" });
  await Sandbox.create(server.ours);
  expect(await Sandbox.list({ ...server.ours, metadata })).toMatchObject([{ sandbox_id: sandbox.id }]);
  await sandbox.pause();
  expect(await sandbox.isRunning()).toBe(false);
  await sandbox.resume();
  const again = await Sandbox.connect(sandbox.id, server.ours);
  expect((await again.commands.run("echo back")).stdout).toBe("back\n");
  await sandbox.kill();
  await expect(again.commands.run("true")).rejects.toThrow(SandboxNotFoundError);
});

test("starts from a snapshot", async ({ server }) => {
  const sandbox = await Sandbox.create(server.ours);
  await sandbox.files.write("/home/user/tool", "installed");
  const template = await sandbox.createSnapshot();
  expect(await Sandbox.listSnapshots(server.ours)).toMatchObject([{ snapshot_id: template }]);
  const copy = await Sandbox.create({ ...server.ours, template });
  expect(await copy.files.read("/home/user/tool")).toBe("installed");
  await Sandbox.deleteSnapshot(template, server.ours);
  expect(await Sandbox.listSnapshots(server.ours)).toEqual([]);
});

test("reports a wrong key", async ({ server }) => {
  await expect(Sandbox.create({ ...server.ours, api_key: "e2b_00" })).rejects.toThrow("rejected the API key");
});

test("reaches a server inside", async ({ server }) => {
  const { commands, network } = await Sandbox.create(server.ours);
  const app = "require('http').createServer((_, reply) => reply.end('hello')).listen(3000)";
  await network.waitForPort(3000, { process: await commands.start(["node", "-e", app]) });
  expect(await (await network.fetch(3000)).text()).toBe("hello");
  expect(await network.expose(3000)).toMatch(/^http:\/\/3000-/);
});
