// What a command cannot read or write by default.
import * as fs from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SECRET, World, background, eachVariant, listen, proc, processesOf, python, refused, sh } from "./harness.js";

eachVariant((variant) => {
  test("commands run as user, in a home and a /tmp that start empty", async () => {
    const sandbox = await new World(variant).create();
    expect(await sh(sandbox, "id -un; id -u; pwd; echo $HOME; uname -n")).toBe(
      "user\n1000\n/home/user\n/home/user\nsandbox",
    );
    expect(await sh(sandbox, "ls -A /home; find /home/user /tmp /var/tmp/ /dev/shm -mindepth 1")).toBe("user");
  });

  test("the host's home and /tmp are not there, by command, by files or by link", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    for (const decoy of [join(world.home, ".ssh/id_decoy"), world.write("in-tmp", SECRET)]) {
      for (const way of [decoy, `/proc/self/root${decoy}`, `/proc/1/root${decoy}`, `/proc/1/cwd/../../..${decoy}`]) {
        await sh(sandbox, `ln -sfn '${way}' link`);
        for (const path of [way, "/home/user/link"]) {
          expect(await refused(sandbox, `cat '${path}'`)).toMatch(/No such file|Permission denied/);
          await expect(sandbox.files.read(path)).rejects.toMatchObject({ code: expect.stringMatching(/^E400/) });
        }
        await sandbox.files.write("/home/user/link", "overwritten").catch(() => {});
        expect(fs.readFileSync(decoy, "utf8")).toBe(SECRET);
        await sh(sandbox, "rm -rf /tmp/*");
      }
    }
  });

  test("/etc is built from a list, so neither a secret nor its backup is there", async () => {
    const sandbox = await new World(variant).create();
    const secrets = "shadow shadow- gshadow gshadow- passwd- ssl/private ssh sudoers npmrc pip.conf machine-id";
    expect(await sh(sandbox, `cd /etc; for name in ${secrets}; do [ ! -e $name ] || echo $name; done`)).toBe("");
    expect(await sh(sandbox, "cat /etc/gitconfig")).toBe("[user]\n\tname = user\n\temail = user@sandbox.invalid");
    expect(await sh(sandbox, "cut -d: -f1 /etc/passwd")).toBe("root\nuser\nnobody");
    expect(await sh(sandbox, "find /usr/local/etc /usr/etc/npmrc -type f -size +0 2>/dev/null || :")).toBe("");
  });

  test("the caller's environment stays out, and envs comes in", async () => {
    const caller = new World(variant).caller({ env: { DECOY_TOKEN: SECRET } });
    const sandbox = await caller.create({ envs: { GIVEN: "a b\n$c" } });
    const everything = await sh(sandbox, "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || :");
    expect(everything).toContain("GIVEN=a b\n$c");
    expect(everything).not.toContain(SECRET);
  });

  test("neither the host's processes nor another sandbox can be seen", async () => {
    const world = new World(variant);
    const [one, other] = await Promise.all([world.create(), world.create()]);
    await sh(other, "touch ~/theirs /tmp/theirs /dev/shm/theirs");
    await python(other, "assert libc.shmget(4242, 4096, 0o1600) >= 0");
    await background(other, "sleep", "600");
    expect(await sh(one, "exec ls /proc")).toMatch(/^1\n\d+\n[a-z]/);
    expect(await sh(one, "find ~ /tmp /dev/shm -name theirs; tail -n +2 /proc/sysvipc/shm")).toBe("");
    await refused(one, `ls '${world.state}'`);
  });

  test("the host's sockets are out of reach, by path and by abstract name", async () => {
    const world = new World(variant);
    const [path, name] = [join(world.folder, "decoy.sock"), `abx-decoy-${process.pid}`];
    await listen(createServer(), path);
    await listen(createServer(), `\0${name}`);
    fs.chmodSync(path, 0o777);
    const sandbox = await world.create();
    expect(await python(sandbox, `print(attempt(socket.socket(socket.AF_UNIX).connect, "${path}"))`)).toBe("ENOENT");
    expect(await sh(sandbox, "cat /proc/net/unix")).not.toContain(name);
  });

  test("only its own folders can be written, and nothing in /proc/sys or /sys", async () => {
    const sandbox = await new World(variant).create();
    const writable = await python(
      sandbox,
      `
      mounts = {line.split()[4] for line in open("/proc/self/mountinfo")}
      print(*sorted(m for m in mounts if os.path.isdir(m) and not os.statvfs(m).f_flag & os.ST_RDONLY))`,
    );
    expect(writable).toBe("/dev/pts /dev/shm /home/user /proc /tmp /var/npm /var/tmp");
    const knobs = "find /proc/sys /proc/sysrq-trigger /proc/irq /proc/bus /sys -writable 2>/dev/null || :";
    expect(await sh(sandbox, knobs)).toBe("");
    expect(await refused(sandbox, "touch /new")).toContain("Read-only");
    await expect(sandbox.files.write("/etc/passwd", "")).rejects.toMatchObject({ code: "E4002" });
  });

  test.runIf(variant.root)("each sandbox has a host uid of its own, with none of root's groups", async () => {
    const world = new World(variant);
    const uids = [];
    for (const sandbox of [await world.create(), await world.create()]) {
      const status = proc((await processesOf(sandbox)).command, "status");
      expect(status).toMatch(/^Groups:\s*$/m);
      expect(status).toMatch(/^Gid:(\t[1-9]\d+){4}$/m);
      uids.push(Number(/^Uid:\t(\d+)\t\1\t\1\t\1$/m.exec(status)?.[1]));
    }
    expect(new Set([0, 65534, NaN, ...uids]).size).toBe(5);
  });
});
