import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  LOCAL,
  World,
  alive,
  background,
  eachVariant,
  eventually,
  hostPids,
  parentOf,
  proc,
  processesOf,
  python,
  sh,
} from "./harness.js";

const NOT_FOUND = { type: "SandboxNotFoundError" };
const ids = (listed: { sandbox_id: string }[]) => listed.map((info) => info.sandbox_id);

eachVariant((variant) => {
  test("a sandbox outlives its creator, and another process finds and uses it", async () => {
    const world = new World(variant);
    const creator = world.caller();
    const [first, second] = [
      await creator.create({ metadata: { job: "a" } }),
      await creator.create({ metadata: { job: "b" } }),
    ];
    await sh(first, "echo kept > note");
    expect(hostPids().filter((pid) => parentOf(pid) === creator.pid)).toEqual([]);
    await creator.end();
    expect(ids(await world.Sandbox.list(LOCAL))).toEqual([second.id, first.id]);
    expect(ids(await world.Sandbox.list({ ...LOCAL, metadata: { job: "a" } }))).toEqual([first.id]);
    expect(await sh(await world.Sandbox.connect(first.id, LOCAL), "cat note")).toBe("kept");
  });

  test("kill leaves no process, mount or file, however the files were left", async () => {
    const world = new World(variant);
    const host = world.project();
    const sandbox = await world.create({ mounts: [{ host, path: "/tmp/work", writable: true }] });
    const { all } = await processesOf(sandbox);
    const mess = `
      os.symlink("${host}", "link")
      os.makedirs("locked/inner"); open("locked/inner/file", "w"); os.chmod("locked/inner", 0); os.chmod("locked", 0o500)
      for _ in range(3000):
          os.mkdir("deep"); os.chdir("deep")`;
    await python(sandbox, mess);
    await sandbox.kill();
    expect(alive(all)).toEqual([]);
    expect(world.stored()).toEqual([]);
    expect(proc(process.pid, "mountinfo")).not.toContain(world.folder);
    expect(fs.readdirSync(host)).toEqual(["README"]);
    await expect(world.Sandbox.connect(sandbox.id, LOCAL)).rejects.toMatchObject(NOT_FOUND);
  });

  test("it expires with no client alive, at the time last set", async () => {
    const world = new World(variant);
    const caller = world.caller();
    const extended = await caller.create({ timeout: 2 });
    await extended.setTimeout(100);
    const shortened = await caller.create();
    const { all } = await processesOf(shortened);
    await shortened.setTimeout(2);
    await caller.end();
    await eventually(() => expect(alive(all)).toEqual([]));
    expect(world.stored()).toEqual([extended.id]);
  });

  test.for(["daemon", "supervisor"] as const)(
    "a crash of the %s leaves nothing, once the next call is made",
    async (part) => {
      const world = new World(variant);
      const sandbox = await world.create();
      const processes = await processesOf(sandbox);
      process.kill(processes[part], "SIGKILL");
      await eventually(() => expect(alive(processes.all)).toEqual([]));
      const next = await world.create();
      expect(world.stored()).toEqual([next.id]);
      await expect(sandbox.commands.run("true")).rejects.toMatchObject(NOT_FOUND);
    },
  );

  test("a pause stops commands and the lifetime, and a process's own SIGCONT timer does not end it", async () => {
    const world = new World(variant);
    const host = world.project();
    const sandbox = await world.create({ mounts: [{ host, path: "/work", writable: true }] });
    const ticker = `
import ctypes, signal, time
libc, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
assert libc.timer_create(1, (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0), ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 10**7, 0, 10**7), None) == 0
for _ in range(6000):
    open("/work/README", "a").write(".")
    time.sleep(0.01)`;
    await background(sandbox, "python3", "-c", ticker);
    const ticks = () => fs.statSync(join(host, "README")).size;
    await eventually(() => expect(ticks()).toBeGreaterThan(10));
    await sandbox.setTimeout(2);
    await sandbox.pause();
    await sandbox.pause();
    const stoppedAt = ticks();
    await expect(sandbox.commands.run("true")).rejects.toThrow(/paused/);
    await expect(sandbox.files.write("/work/README", "")).rejects.toThrow(/paused/);

    // The clock: a sandbox with the same lifetime, started later, runs out.
    await world.create({ timeout: 2 });
    await eventually(() => expect(world.stored()).toEqual([sandbox.id]));
    expect(ticks()).toBe(stoppedAt);
    expect(await world.Sandbox.list(LOCAL)).toMatchObject([{ status: "paused" }]);

    await sandbox.resume();
    await sandbox.resume();
    await eventually(() => expect(ticks()).toBeGreaterThan(stoppedAt));
    await eventually(() => expect(world.stored()).toEqual([]));
  });

  test("a terminal keeps its foreground job, and its stopped one, over many pauses", async () => {
    const sandbox = await new World(variant).create();
    const terminal = await sandbox.getTerminal();
    let screen = "";
    const type = async (keys: string, expected: RegExp) => {
      await terminal.send(keys);
      while (!expected.test(screen))
        screen += (await terminal.receive(10)) ?? expect.unreachable(`the terminal closed: ${screen}`);
    };
    await type("sh -c 'kill -STOP $$'\n", /Stopped/);
    await type("sh -c 'echo $((6 * 7)); exec sed s/^/job:/'\n", /42/);
    for (let round = 0; round < 15; round++) {
      await sandbox.pause();
      await sandbox.resume();
      await type(`line ${round}\n`, new RegExp(`job:line ${round}`));
    }
    screen = "";
    await type("\x04", /\$ $/);
    await type("jobs\n", /Stopped/);
  });

  test("a pause catches commands that fork and start threads all the time", async () => {
    const world = new World(variant);
    const host = world.project();
    const sandbox = await world.create({ mounts: [{ host, path: "/work", writable: true }] });
    const threads =
      "import threading\nwhile True:\n t = threading.Thread(target=lambda: open('/work/README', 'a').write('.')); t.start(); t.join()";
    await background(sandbox, "timeout", "20", "python3", "-c", threads);
    await background(sandbox, "timeout", "20", "sh", "-c", "while :; do env echo >> /work/README; done");
    const size = () => fs.statSync(join(host, "README")).size;
    for (let round = 0; round < 10; round++) {
      await sandbox.pause();
      const stoppedAt = size();
      await (await world.create()).kill();
      expect(size()).toBe(stoppedAt);
      await sandbox.resume();
      await eventually(() => expect(size()).toBeGreaterThan(stoppedAt));
    }
  });

  test("a setTimeout that was made in time counts, though the supervisor was busy until past the end", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    const { supervisor } = await processesOf(sandbox);
    await sandbox.setTimeout(2);
    process.kill(supervisor, "SIGSTOP");
    const extended = sandbox.setTimeout(100);
    try {
      // The clock: a sandbox with the same lifetime, started later, runs out.
      await world.create({ timeout: 2 });
      await eventually(() => expect(world.stored()).toEqual([sandbox.id]));
    } finally {
      process.kill(supervisor, "SIGCONT");
    }
    await extended;
    expect(await sh(sandbox, "echo alive")).toBe("alive");
  });

  test("a damaged record hides no other sandbox, and its files stay until it is killed", async () => {
    const world = new World(variant);
    const [damaged, whole] = [await world.create(), await world.create()];
    const { all, supervisor } = await processesOf(damaged);
    await damaged.pause();
    process.kill(supervisor, "SIGKILL");
    await eventually(() => expect(alive(all)).toEqual([]));
    for (const content of ["", "{", "\0\0"]) {
      fs.writeFileSync(join(world.state, "sandboxes", damaged.id, "record.json"), content);
      expect(ids(await world.Sandbox.list(LOCAL))).toEqual([whole.id]);
      await expect(damaged.resume()).rejects.toThrow("is damaged");
    }
    await world.Sandbox.killById(damaged.id, LOCAL);
    expect(world.stored()).toEqual([whole.id]);
  });

  test("a paused sandbox ends when its state folder is deleted", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    const { all } = await processesOf(sandbox);
    await sandbox.pause();
    fs.rmSync(world.state, { recursive: true });
    await eventually(() => expect(alive(all)).toEqual([]));
  });

  test("a paused sandbox can be killed", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    const { all } = await processesOf(sandbox);
    await sandbox.pause();
    await sandbox.kill();
    expect([alive(all), world.stored()]).toEqual([[], []]);
  });

  test.for(["daemon", "supervisor"] as const)(
    "a paused sandbox's files survive a reboot that ends the %s first",
    async (part) => {
      const world = new World(variant);
      const sandbox = await world.create({
        envs: { GIVEN: "given" },
        mounts: [{ host: world.project(), path: "/work" }],
      });
      await sh(sandbox, "echo home > note; echo tmp > /tmp/note");
      const processes = await processesOf(sandbox);
      await sandbox.pause();
      // All that a reboot changes for the state folder: no process holds its locks, or listens on its sockets.
      process.kill(processes[part], "SIGKILL");
      await eventually(() => expect(alive(processes.all)).toEqual([]));

      expect(await world.Sandbox.list(LOCAL)).toMatchObject([{ sandbox_id: sandbox.id, status: "paused" }]);
      expect(await sh(await world.create({ template: await sandbox.createSnapshot() }), "cat note")).toBe("home");
      await Promise.all([sandbox.resume(), sandbox.resume(), sandbox.resume()]);
      expect(await sh(sandbox, "cat note /tmp/note; echo $GIVEN; cat /work/README")).toBe("home\ntmp\ngiven\nhello");
    },
  );

  test("calls from several processes at once are safe", async () => {
    const world = new World(variant);
    const shared = await world.create();
    const churn = async () => {
      const caller = world.caller();
      const theirs = await caller.Sandbox.connect(shared.id, LOCAL);
      for (let round = 0; round < 8; round++) {
        const [sandbox, listed] = await Promise.all([
          caller.create(),
          caller.Sandbox.list(LOCAL),
          theirs.setTimeout(100),
        ]);
        expect(ids(listed)).toContain(shared.id);
        await sh(sandbox, "true");
        await Promise.all([sandbox.kill(), world.Sandbox.killById(sandbox.id, LOCAL), theirs.pause(), theirs.resume()]);
      }
    };
    await Promise.all([churn(), churn(), churn()]);
    await shared.resume();
    expect(await sh(shared, "echo fine")).toBe("fine");
    expect(world.stored()).toEqual([shared.id]);
  });
});
