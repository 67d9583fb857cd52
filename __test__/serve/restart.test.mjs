// Starting, stopping, and what one server leaves for the next.
import { mkdirSync } from "node:fs";
import { Sandbox as Ours } from "abx-native";
import { Sandbox } from "e2b";
import { expect, test } from "vitest";
import { scratch } from "../support/target.mjs";
import { eventually, LOCAL, mountFlags, routed, serve } from "./harness.mjs";

const localIds = async () => (await Ours.list(LOCAL)).map(({ sandbox_id }) => sandbox_id).toSorted();
const snapshotIds = async ({ sdk }) => (await Sandbox.listSnapshots(sdk).nextItems()).map((each) => each.snapshotId);

test("settings that cannot work fail at the start, and leave nothing", async () => {
  await expect(serve(...mountFlags(`${scratch()}/missing`, "/data"))).rejects.toThrow("missing");
  await expect(serve("--api-key", "two words")).rejects.toThrow("--api-key");
  const { port } = new URL((await serve()).url);
  await expect(serve("--port", port)).rejects.toThrow("Choose another --port");
  expect(await localIds()).toEqual([]);
});

test.for(["SIGINT", "SIGTERM"])("%s ends running sandboxes, and keeps the rest for the next", async (signal) => {
  const first = await serve();
  const [running, paused] = [await first.create(), await first.create()];
  const pausing = await first.create({ lifecycle: { onTimeout: "pause" } });
  await running.commands.run("sleep 60", { background: true });
  await paused.files.write("work", "kept");
  const { snapshotId } = await paused.createSnapshot({ name: "named" });
  await paused.pause();

  const kept = [paused.sandboxId, pausing.sandboxId].toSorted();
  expect((await first.stop(signal)).stderr).toContain(kept.join(", "));
  expect(await localIds()).toEqual(kept);

  const second = await serve();
  expect((await second.ids({ query: { state: ["paused"] } })).toSorted()).toEqual(kept);
  expect(await (await second.connect(paused.sandboxId)).files.read("work")).toBe("kept");
  expect(await snapshotIds(second)).toEqual([snapshotId]);
  expect(await (await second.create({ template: "named" })).files.read("work")).toBe("kept");
  // The key is new, and so the old token is void.
  expect((await second.http("/envs", { headers: routed(paused) })).status).toBe(401);
});

test("stopping amid creates leaves none behind", async () => {
  const server = await serve();
  const creates = Array.from({ length: 12 }, () => server.api("POST", "/sandboxes", { templateID: "base" }));
  const settled = Promise.allSettled(creates);
  await Promise.race(creates);
  await server.stop();
  await settled;
  expect(await localIds()).toEqual([]);
});

test("after a crash the next takes over, and the same key keeps the tokens", async () => {
  const first = await serve("--api-key", "e2b_01");
  const sandbox = await first.create();
  const due = await first.create({ timeoutMs: 1000, lifecycle: { onTimeout: "pause" } });
  await first.stop("SIGKILL");
  const second = await serve("--api-key", "e2b_01");
  expect((await second.http("/envs", { headers: routed(sandbox) })).status).toBe(200);
  await eventually(() => second.ids({ query: { state: ["paused"] } })).toEqual([due.sandboxId]);
});

test("two at once do not share sandboxes", async () => {
  const first = await serve();
  const sandbox = await first.create();
  const second = await serve();
  expect(await second.ids()).toEqual([]);
  await second.stop();
  expect(await sandbox.isRunning()).toBe(true);
});

function withHiddenPart(folder) {
  mkdirSync(`${folder}/private`);
  return [...mountFlags(folder, "/data"), ...mountFlags(scratch(), "/data/private")];
}

test.for([
  ["a network", () => [["--network", "host"], []], true],
  ["no memory limit", () => [[], ["--memory", "512"]], true],
  ["a mount", (folder) => [mountFlags(folder, "/data"), []], false],
  ["a writable mount", (folder) => [mountFlags(folder, "/data", true), mountFlags(folder, "/data")], true],
  ["a folder now hidden", (folder) => [mountFlags(folder, "/data"), withHiddenPart(folder)], false],
  ["another folder", (folder) => [mountFlags(folder, "/data"), mountFlags(scratch(), "/data")], false],
])("a sandbox left with %s waits for a server that grants as much", async ([, flags, snapshotIsShown]) => {
  const [wide, narrow] = flags(scratch());
  const first = await serve(...wide);
  const sandbox = await first.create();
  const { snapshotId } = await sandbox.createSnapshot();
  await sandbox.pause();
  await first.stop();

  const second = await serve(...narrow);
  expect(await second.ids()).toEqual([]);
  await expect(second.connect(sandbox.sandboxId)).rejects.toThrow("not found");
  expect(await snapshotIds(second)).toEqual(snapshotIsShown ? [snapshotId] : []);

  const third = await serve(...wide);
  expect(await third.ids()).toEqual([sandbox.sandboxId]);
  expect(await snapshotIds(third)).toEqual([snapshotId]);
});
