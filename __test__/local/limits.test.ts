// Each hog here takes a fixed amount and then waits a few seconds, so a limit that fails harms nothing.
import { expect, test } from "vitest";
import { LOCAL, World, dedent, eachVariant, python, refused, sh } from "./harness.js";

const hog = (mib: number) => `python3 -c 'import time; held = b"x" * (${mib} << 20); time.sleep(10)'`;

eachVariant((variant) => {
  test("a command that passes the memory limit is killed and says so, and the sandbox lives on", async () => {
    const sandbox = await new World(variant).create({ memory: 128 });
    for (const command of [`exec ${hog(400)}`, `${hog(400)}; exit $?`]) {
      const result = await sandbox.commands.run(["sh", "-c", command]);
      expect(result.out_of_memory).toBe(true);
      expect(result.exit_code).not.toBe(0);
    }
    for (const [command, exit_code] of [
      [`${hog(400)} | tail -1`, 0],
      [`(${hog(400)}); exit 3`, 3],
    ] as const) {
      const result = await sandbox.commands.run(["sh", "-c", command]);
      expect(result).toMatchObject({ exit_code, out_of_memory: true });
      expect(result.signal).toBeFalsy();
    }
    for (const command of ["kill -9 $$", "exit 137"]) {
      expect((await sandbox.commands.run(["sh", "-c", command])).out_of_memory, command).toBeFalsy();
    }
  });

  test.for([
    [
      "several processes",
      "children = [os.fork() for _ in range(2)]; held = b'x' * (60 << 20); time.sleep(3 if all(children) else 2)",
    ],
    [
      "a shared mapping",
      "import mmap; held = mmap.mmap(-1, 300 << 20)\nfor _ in range(300): held.write(b'x' * (1 << 20))",
    ],
    ["/dev/shm", "open('/dev/shm/held', 'wb').write(b'x' * (55 << 20)); held = b'x' * (90 << 20)"],
    [
      "detached System V segments",
      dedent(`
        libc.shmat.restype = ctypes.c_void_p
        for _ in range(10):
            address = ctypes.c_void_p(libc.shmat(libc.shmget(0, 20 << 20, 0o600), None, 0))
            ctypes.memset(address, 1, 20 << 20)
            libc.shmdt(address)`),
    ],
  ])("the limit holds for the whole sandbox: %s", async ([, program]) => {
    const sandbox = await new World(variant).create({ memory: 128 });
    const script = `import ctypes, os, time\nlibc = ctypes.CDLL(None)\n${program}\ntime.sleep(2)\nos._exit(1)`;
    expect((await sandbox.commands.run(["python3", "-c", script])).out_of_memory).toBe(true);
  });

  test("work that fits is left alone: Node, pages shared by fork, and files", async ({ skip }) => {
    const world = new World(variant);
    const sandbox = await world.create({ memory: 128 });
    const forked = `
      held = b"x" * (60 << 20)
      children = [os.fork() or time.sleep(0.3) or os._exit(0) for _ in range(6)]
      print(*{os.waitpid(child, 0)[1] for child in children}, attempt(os.memfd_create, "uncounted"))`;
    expect(await python(sandbox, forked)).toBe("0 ENOSYS");
    await sh(sandbox, "head -c 200M /dev/zero > /tmp/large");
    expect(await refused(sandbox, "cp /tmp/large /dev/shm")).toContain("No space");
    skip(!(await world.caller().canRun("node")), "this user cannot run node on the host");
    expect(await sh(sandbox, "node -e 'setTimeout(console.log, 100, `fits`)'")).toBe("fits");
  });

  test("cpu is whole cores, and cannot be undone", async () => {
    const sandbox = await new World(variant).create({ cpu: 1 });
    const widen = "print(attempt(os.sched_setaffinity, 0, range(64)), len(os.sched_getaffinity(0)))";
    expect(await python(sandbox, widen)).toBe("EPERM 1");
  });

  test("the cores and memory that are reported are those that it has", async () => {
    const world = new World(variant);
    const sandbox = await world.create({ cpu: 1000, memory: 128 });
    expect(await world.Sandbox.list(LOCAL)).toMatchObject([{ cpu_count: Number(await sh(sandbox, "nproc")) }]);
    expect([await sandbox.getMetrics()].flat()).toMatchObject([{ mem_total: 128 << 20 }]);
  });

  test("processes are capped for each sandbox, root's too", async () => {
    const world = new World(variant);
    const [full, other] = [await world.create(), await world.create()];
    const fill = `
      import _thread, resource, threading
      threading.stack_size(1 << 16)
      started = 0
      try:
          while started < 3000:
              _thread.start_new_thread(time.sleep, (30,))
              started += 1
      except RuntimeError:
          pass
      print(started, attempt(resource.setrlimit, resource.RLIMIT_NPROC, (4000, 4000)), flush=True)
      os._exit(0)`;
    for (const outcome of await Promise.all([python(full, fill), python(other, fill)])) {
      expect(outcome).toMatch(/^20[34]\d refused$/);
    }
  });

  test("disk and gpu are not supported", async () => {
    const world = new World(variant);
    for (const options of [{ disk: 1024 }, { gpu: "any" }]) {
      await expect(world.create(options)).rejects.toMatchObject({ type: "CapabilityNotSupportedError" });
    }
  });
});
