// E2B's own SDK, unchanged.
import { randomBytes } from "node:crypto";
import { CommandExitError, FileNotFoundError, Sandbox, SandboxNotFoundError, TimeoutError } from "e2b";
import { describe, expect } from "vitest";
import { eventually, serve, test } from "./harness.mjs";

describe("envd", () => {
  test("runs commands, with the sandbox's variables, input and exit codes", async ({ server }) => {
    const { commands } = await server.create({ envs: { WHO: "thére" } });
    expect((await commands.run('echo "hi $WHO"; pwd')).stdout).toBe("hi thére\n/home/user\n");
    const failed = await commands.run("echo no >&2; exit 3").catch((error) => error);
    expect(failed).toBeInstanceOf(CommandExitError);
    expect(failed).toMatchObject({ exitCode: 3, stderr: "no\n" });

    const cat = await commands.run("cat", { background: true, stdin: true });
    await commands.sendStdin(cat.pid, "while it runs");
    await eventually(() => cat.stdout).toBe("while it runs");
    await commands.closeStdin(cat.pid);
    expect((await cat.wait()).exitCode).toBe(0);
  });

  test("drives a terminal", async ({ sandbox: { pty } }) => {
    let screen = "";
    const terminal = await pty.create({ cols: 91, rows: 17, onData: (data) => (screen += Buffer.from(data)) });
    await pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
    await terminal.wait();
    expect(screen).toContain("17 91");
  });

  test("moves and watches files", async ({ sandbox: { files } }) => {
    const [bytes, seen] = [randomBytes(3 << 20), []];
    await files.makeDir("in");
    const watcher = await files.watchDir("in", ({ name }) => void seen.push(name));
    await files.write("in/é +&.bin", new Blob([bytes]));
    expect(bytes.equals(await files.read("in/é +&.bin", { format: "bytes" }))).toBe(true);
    expect(await files.list("in")).toMatchObject([{ name: "é +&.bin", size: bytes.length }]);
    await eventually(() => seen).toContain("é +&.bin");
    await watcher.stop();
    await expect(files.read("missing")).rejects.toThrow(FileNotFoundError);
  });

  test("says so when the sandbox is killed under a command", async ({ sandbox }) => {
    const sleeper = await sandbox.commands.run("sleep 60", { background: true });
    await sandbox.kill();
    await expect(sleeper.wait()).rejects.toThrow(TimeoutError);
  });
});

describe("lifecycle", () => {
  test("describes a sandbox", async () => {
    const server = await serve();
    const sandbox = await server.create({ metadata: { job: "7" }, timeoutMs: 90_000 });
    const info = await sandbox.getInfo();
    expect(info).toMatchObject({
      sandboxId: sandbox.sandboxId,
      templateId: "base",
      state: "running",
      metadata: { job: "7" },
      allowInternetAccess: false,
      lifecycle: { onTimeout: "kill", autoResume: false },
    });
    expect(info.metadata).toEqual({ job: "7" });
    expect(info.endAt - info.startedAt).toBe(90_000);
    expect(info.cpuCount).toBe(Number((await sandbox.commands.run("nproc")).stdout));
  });

  test("gives the fields that E2B's Python SDK requires too", async ({ server, sandbox }) => {
    const kept = { pausedRetentionSeconds: null, expiresAt: null };
    expect((await server.api("GET", `/sandboxes/${sandbox.sandboxId}`)).json).toMatchObject(kept);
    expect((await server.api("GET", "/v2/sandboxes")).json).toMatchObject([kept]);
  });

  test("kills once", async ({ server, sandbox }) => {
    expect([await sandbox.kill(), await sandbox.kill(), await sandbox.isRunning()]).toEqual([true, false, false]);
    await expect(server.connect(sandbox.sandboxId)).rejects.toThrow(SandboxNotFoundError);
  });

  test("connect only lengthens a life, and setTimeout also shortens it", async ({ server, sandbox }) => {
    const end = async () => Number((await sandbox.getInfo()).endAt);
    const first = await end();
    await server.connect(sandbox.sandboxId, { timeoutMs: 10_000 });
    expect(await end()).toBe(first);
    await server.connect(sandbox.sandboxId, { timeoutMs: 900_000 });
    expect(await end()).toBeGreaterThanOrEqual(first + 600_000);
    await sandbox.setTimeout(1000);
    await eventually(() => sandbox.isRunning()).toBe(false);
    expect(await server.ids()).toEqual([]);
  });

  test("a pause keeps processes, and connect resumes", async ({ server, sandbox }) => {
    const { pid } = await sandbox.commands.run("sleep 60", { background: true });
    expect([await sandbox.pause(), await sandbox.pause(), await sandbox.isRunning()]).toEqual([true, false, false]);
    expect((await sandbox.getInfo()).state).toBe("paused");
    const { commands } = await server.connect(sandbox.sandboxId);
    expect(await commands.list()).toMatchObject([{ pid }]);
  });

  test("pauses at the timeout if asked, each time", async ({ server }) => {
    const sandbox = await server.create({ timeoutMs: 1000, lifecycle: { onTimeout: "pause" } });
    const { startedAt, endAt } = await sandbox.getInfo();
    expect(endAt - startedAt).toBeLessThan(60_000);
    const state = async () => (await sandbox.getInfo()).state;
    await eventually(state).toBe("paused");
    await expect(sandbox.commands.run("true")).rejects.toThrow("not running");
    await sandbox.connect();
    expect(await state()).toBe("running");
    await sandbox.setTimeout(1000);
    await eventually(state).toBe("paused");
  });

  test("traffic wakes a sandbox that asked for it", async ({ server }) => {
    const sandbox = await server.create({ lifecycle: { onTimeout: "pause", autoResume: true } });
    await sandbox.pause();
    expect((await sandbox.commands.run("echo awake")).stdout).toBe("awake\n");
  });

  test("measures", async ({ sandbox }) => {
    await sandbox.files.write("big", new Blob([randomBytes(2 << 20)]));
    const [sample] = await sandbox.getMetrics({ start: new Date() });
    expect(sample.diskUsed).toBeGreaterThanOrEqual(2 << 20);
    expect(sample.memTotal).toBeGreaterThan(sample.memUsed);
    expect(await sandbox.getMetrics({ end: new Date(Date.now() - 60_000) })).toEqual([]);
    await sandbox.pause();
    expect(await sandbox.getMetrics()).toContainEqual(expect.objectContaining({ diskUsed: sample.diskUsed }));
  });
});

describe("lists", () => {
  test("filter by metadata of any text, state, template and time", async ({ server }) => {
    const odd = { "a b&c=d": "100% +é&=%41" };
    const first = await server.create({ metadata: odd });
    const second = await server.create({ metadata: { "a b&c=d": "other" } });
    await second.pause();
    const ids = (query) => server.ids({ query });
    expect(await ids({ metadata: odd })).toEqual([first.sandboxId]);
    expect(await ids({ state: ["paused"] })).toEqual([second.sandboxId]);
    expect(await ids({ state: ["paused", "running"], template: "base" })).toEqual([second.sandboxId, first.sandboxId]);
    expect(await ids({ template: "other" })).toEqual([]);
    expect(await ids({ startedAfter: (await second.getInfo()).startedAt })).toEqual([second.sandboxId]);
  });

  test.for(["asc", "desc"])("page %s, skipping none when a listed one is killed", async (order, { server }) => {
    const [made, seen] = [[], []];
    for (let i = 0; i < 5; i++) made.push((await server.create()).sandboxId);
    for (const pages = Sandbox.list({ ...server.sdk, order, limit: 2 }); pages.hasNext;) {
      seen.push((await pages.nextItems()).map(({ sandboxId }) => sandboxId));
      await Sandbox.kill(seen.at(-1).at(-1), server.sdk);
    }
    expect(seen.map((page) => page.length)).toEqual([2, 2, 1]);
    expect(seen.flat()).toEqual(order === "asc" ? made : made.toReversed());
  });
});

describe("snapshots", () => {
  test("are templates, until deleted", async ({ server, sandbox }) => {
    await sandbox.files.write("tool", "installed");
    const { snapshotId } = await sandbox.createSnapshot();
    expect(await sandbox.listSnapshots().nextItems()).toEqual([{ snapshotId, names: [] }]);
    const copy = await server.create({ template: snapshotId });
    expect(await copy.files.read("tool")).toBe("installed");
    expect(await copy.listSnapshots().nextItems()).toEqual([]);
    expect(await Sandbox.deleteSnapshot(snapshotId, server.sdk)).toBe(true);
    expect(await Sandbox.deleteSnapshot(snapshotId, server.sdk)).toBe(false);
    await expect(server.create({ template: snapshotId })).rejects.toThrow("was not found");
  });

  test("a name means the newest, and deleting it deletes each", async ({ server, sandbox }) => {
    const name = "team/tools";
    for (const version of ["1", "2"]) {
      await sandbox.files.write("version", version);
      expect((await sandbox.createSnapshot({ name })).names).toEqual([name]);
    }
    expect(await (await server.create({ template: `${name}:default` })).files.read("version")).toBe("2");
    const named = () => Sandbox.listSnapshots({ ...server.sdk, name }).nextItems();
    expect(await named()).toHaveLength(2);
    await Sandbox.deleteSnapshot(name, server.sdk);
    expect(await named()).toEqual([]);
    await expect(sandbox.createSnapshot({ name: "base" })).rejects.toThrow("a snapshot's name");
  });

  test("a fork has its parent's files and variables, and is apart from it", async ({ server }) => {
    const parent = await server.create({ envs: { WHO: "parent" } });
    await parent.files.write("state", "before");
    const [one, two] = await parent.fork({ count: 2 });
    await one.files.write("state", "after");
    expect((await two.commands.run('cat state; echo " $WHO"')).stdout).toBe("before parent\n");
    expect(await parent.files.read("state")).toBe("before");
    expect((await two.getInfo()).templateId).toBe("base");
  });
});
