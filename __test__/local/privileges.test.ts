// What a command cannot become, or do to the daemon.
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { World, eachVariant, proc, processesOf, python, refused, sh } from "./harness.js";

const CALLS = {
  x64: { ptrace: 101, keyctl: 250, bpf: 321, perf_event_open: 298, mount: 165, setns: 308, process_vm_readv: 310 },
  arm64: { ptrace: 117, keyctl: 219, bpf: 280, perf_event_open: 241, mount: 40, setns: 268, process_vm_readv: 270 },
}[process.arch as "x64" | "arm64"];
const [IO_URING_SETUP, CLONE3, OPENAT2, FCHMODAT2] = [425, 435, 437, 452];

eachVariant((variant) => {
  test("no capabilities, no new privileges, and no terminal", async () => {
    const sandbox = await new World(variant).create();
    const status = await sh(sandbox, "cat /proc/self/status");
    expect(status.match(/^Cap\w+:\t0+$/gm)).toHaveLength(5);
    expect(status).toMatch(/^NoNewPrivs:\t1\nSeccomp:\t2$/m);
    expect(await python(sandbox, 'print(attempt(open, "/dev/tty"))')).toBe("ENXIO");
  });

  test("a descriptor that the caller inherited reaches neither the supervisor nor a command", async () => {
    const world = new World(variant);
    const decoy = world.write("held-open", "");
    const held = fs.openSync(decoy, "r");
    const gap = Array.from({ length: 60 }, () => "ignore" as const);
    const caller = world.caller({ stdio: ["ignore", "inherit", "inherit", "ipc", ...gap, held] });
    fs.closeSync(held);
    const sandbox = await caller.create();
    const { supervisor } = await processesOf(sandbox);
    const open = (pid?: number) =>
      fs.readdirSync(`/proc/${pid}/fd`).map((fd) => fs.readlinkSync(`/proc/${pid}/fd/${fd}`));
    expect(open(caller.pid)).toContain(decoy);
    expect(open(supervisor)).not.toContain(decoy);
    for (const fd of [0, 1, 2]) expect(fs.readlinkSync(`/proc/${supervisor}/fd/${fd}`)).toBe("/dev/null");
    expect(await sh(sandbox, "exec ls /proc/self/fd")).toBe("0\n1\n2\n3");
  });

  test("no way of setting a mode leaves a setuid or setgid file on the host", async () => {
    const world = new World(variant);
    const host = world.project();
    const sandbox = await world.create({ mounts: [{ host, path: "/work", writable: true }] });
    const outcomes = await python(
      sandbox,
      `
      os.chdir("/work")
      for mode in (0o4755, 0o2755):
          how = (ctypes.c_uint64 * 3)(os.O_CREAT | os.O_WRONLY, mode, 0)
          print(
              attempt(os.chmod, "README", mode),
              attempt(os.fchmod, os.open("README", os.O_RDONLY), mode),
              attempt(syscall, ${FCHMODAT2}, -100, b"README", mode, 0),
              attempt(os.open, "created", os.O_CREAT, mode),
              attempt(os.open, ".", os.O_TMPFILE | os.O_WRONLY, mode),
              attempt(os.mknod, "node", 0o100000 | mode),
              attempt(syscall, ${OPENAT2}, -100, b"created", how, 24, 0),
          )
      print(attempt(os.chmod, "README", 0o755))`,
    );
    const refusals = "EPERM EPERM EPERM EPERM EPERM EPERM ENOSYS\n";
    expect(outcomes).toBe(`${refusals}${refusals}ok`);
    expect(fs.readdirSync(host)).toEqual(["README"]);
    expect(fs.statSync(join(host, "README")).mode & 0o7777).toBe(0o755);
  });

  test("no nested user namespace, and so no mount of its own", async () => {
    const sandbox = await new World(variant).create();
    expect(await refused(sandbox, "unshare --user true")).toContain("Operation not permitted");
    expect(await refused(sandbox, "unshare --mount true")).toContain("Operation not permitted");
    const clone = process.arch === "x64" ? 56 : 220;
    // With CLONE_FS too the kernel itself would say EINVAL, so nothing forks even if the filter lets it by.
    const script = `print(attempt(syscall, ${clone}, 0x10000200, 0, 0, 0, 0), attempt(syscall, ${CLONE3}, 0, 0))`;
    expect(await python(sandbox, script)).toBe("EPERM ENOSYS");
  });

  test("the kernel's risky calls and socket families are refused", async () => {
    const sandbox = await new World(variant).create();
    // Each argument is invalid, so a call that got through would fail in another way.
    for (const [name, number] of Object.entries({ ...CALLS, io_uring_setup: IO_URING_SETUP })) {
      expect(await python(sandbox, `print(attempt(syscall, ${number}, -1, -1, -1, -1, -1, -1))`), name).toBe("EPERM");
    }
    const others = await python(
      sandbox,
      `
      import fcntl, termios
      print(*(attempt(socket.socket, family, socket.SOCK_STREAM) for family in (socket.AF_VSOCK, socket.AF_ALG)))
      print(attempt(fcntl.ioctl, os.openpty()[1], termios.TIOCSTI, b"x"))`,
    );
    expect(others).toBe("EAFNOSUPPORT EAFNOSUPPORT\nEPERM");
  });

  test("a command cannot end, stop, read or starve the daemon", async () => {
    const sandbox = await new World(variant).create();
    const outcomes = await python(
      sandbox,
      `
      import resource
      for signal in range(1, 65):
          os.kill(1, signal)
      print(attempt(open, "/proc/1/mem", "rb"), attempt(open, "/proc/1/environ"), attempt(os.listdir, "/proc/1/fd"))
      print(attempt(resource.prlimit, 1, resource.RLIMIT_NOFILE, (0, 0)), attempt(os.setpriority, os.PRIO_PROCESS, 1, 19))
      print(open("/proc/1/cmdline").read().split("\\0"))`,
    );
    expect(outcomes).toBe("EACCES EACCES EACCES\nEPERM EPERM\n['/run/abx/daemon', '__enter', '']");
    expect(await sh(sandbox, "nice -n 5 sh -c 'ulimit -n 64; echo still here'")).toBe("still here");
  });

  test("the daemon holds nothing of the host's, and file calls do not follow its links", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    const { daemon } = await processesOf(sandbox);
    expect(proc(daemon, "status")).toMatch(/^NSpid:.*\t1$/m);
    // Only root may look, since the daemon is not dumpable.
    for (const fd of process.getuid?.() === 0 ? fs.readdirSync(`/proc/${daemon}/fd`) : []) {
      expect(fs.statSync(`/proc/${daemon}/fd/${fd}`, { throwIfNoEntry: false })?.isDirectory()).not.toBe(true);
    }
    for (const path of [
      "/proc/self/fd/0",
      "/proc/self/root/etc/passwd",
      "/proc/self/exe",
      "/proc/self/mem",
      "/proc/1/environ",
    ]) {
      await expect(sandbox.files.readBytes(path)).rejects.toThrow(/permission denied/i);
    }
    expect(await refused(sandbox, "chmod 777 /run/abx/daemon")).toContain("Read-only");
    expect(await sh(sandbox, "find / /tmp /home/user -xdev -type s")).toBe("");
  });
});
