// The client's side of the local provider. __test__/local covers the confinement.
import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox, SandboxNotFoundError } from "abx-native";
import { expect, test } from "vitest";
import { failure } from "../support/target.mjs";

const provider = "local";

test("keep_alive renews the lifetime until close, and never shortens it", async () => {
  const [kept, extended] = await Promise.all(
    [1, 2].map(() => Sandbox.create({ provider, timeout: 2, keep_alive: true })),
  );
  await (await Sandbox.connect(extended.id, { provider })).setTimeout(1000);
  await sleep(3000);
  expect((await extended.refreshInfo()).end_at - Date.now()).toBeGreaterThan(900_000);
  expect(await kept.isRunning()).toBe(true);
  await kept.close();
  await expect.poll(() => kept.isRunning(), { timeout: 10_000 }).toBe(false);
});

test("a sandbox that ends under a command is SandboxNotFoundError, with the output", async () => {
  const sandbox = await Sandbox.create({ provider });
  const error = await failure(sandbox.commands.run("echo hi; sleep 99", { on_stdout: () => sandbox.kill() }));
  expect([error.constructor, error.stdout]).toEqual([SandboxNotFoundError, "hi\n"]);
  expect(await failure(sandbox.files.exists("/"))).toBeInstanceOf(SandboxNotFoundError);
});

test("a create that is aborted leaves no sandbox", async () => {
  const metadata = { fate: "aborted" };
  const stop = new AbortController();
  const creating = Sandbox.create({ provider, metadata, signal: stop.signal });
  await sleep(1);
  stop.abort();
  await creating.then(
    (won) => won.kill(),
    (error) => expect(error).toBe(stop.signal.reason),
  );
  await expect.poll(() => Sandbox.list({ provider, metadata })).toEqual([]);
});

test("what only a cloud has is refused by name", async () => {
  const { network, files } = await Sandbox.create({ provider });
  expect(() => network.getUrl(80)).toThrow("network.expose");
  expect((await failure(files.downloadUrl("/a"))).capability).toBe("file URLs");
  expect((await failure(Sandbox.create({ provider, api_key: "key" }))).capability).toBe("api_key");
});

test("input waits for a busy command, past the HTTP timeout", async () => {
  const { commands } = await Sandbox.create({ provider, http_timeout: 1 });
  const handle = await commands.start("sleep 1.5; wc -c");
  await Promise.all([handle.sendInput(Buffer.alloc(2e6)), handle.sendInput("tail"), handle.closeStdin()]);
  expect((await handle.wait()).stdout).toBe("2000004\n");
});

test("keep_alive on connect renews the sandbox's own lifetime", async () => {
  const { id } = await Sandbox.create({ provider, timeout: 30 });
  const sandbox = await Sandbox.connect(id, { provider, keep_alive: true });
  await expect.poll(async () => (await sandbox.refreshInfo()).end_at - sandbox.info.started_at).toBeGreaterThan(30_000);
  expect(sandbox.info.end_at - Date.now()).toBeLessThanOrEqual(30_000);
});

test("a paused sandbox is not reported as gone", async () => {
  const sandbox = await Sandbox.create({ provider });
  await sandbox.pause();
  expect(await failure(sandbox.files.exists("/"))).toMatchObject({ code: "E3000", suggestion: "Call resume() first." });
});
