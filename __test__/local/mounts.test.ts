import * as fs from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  LOCAL,
  SECRET,
  World,
  alive,
  eachVariant,
  eventually,
  landlockVersion,
  listen,
  proc,
  processesOf,
  python,
  refused,
  sh,
} from "./harness.js";

const connect = (path: string) => `print(attempt(socket.socket(socket.AF_UNIX).connect, "${path}"))`;

async function decoySocket(path: string) {
  await listen(
    createServer((client) => client.destroy()),
    path,
  );
  fs.chmodSync(path, 0o777);
}

eachVariant((variant) => {
  test("a mount is read-only by default, and may be a private folder or one file", async () => {
    const world = new World(variant);
    const host = world.project("a project");
    fs.chmodSync(host, 0o700);
    const file = { host: world.write("settings", "set", 0o600), path: "/home/user/.config/tool/settings" };
    const sandbox = await world.create({ mounts: [{ host, path: "/my work" }, file] });
    expect(await sh(sandbox, "cat '/my work/README' .config/tool/settings; touch .config/other")).toBe("helloset");
    expect(await refused(sandbox, "touch '/my work/new'")).toContain("Read-only");
    await expect(sandbox.files.write("/my work/README", "changed")).rejects.toMatchObject({ code: "E4002" });
  });

  test("a writable mount gets the caller's files and nothing else, and outlives the sandbox", async () => {
    const world = new World(variant);
    const host = world.project();
    const sandbox = await world.create({ mounts: [{ host, path: "/home/user/project", writable: true }] });
    expect(fs.readdirSync(host)).toEqual(["README"]);
    await sh(sandbox, "echo new > project/by-command");
    await sandbox.files.write("/home/user/project/by-files", "new");
    await sandbox.kill();
    expect(fs.readdirSync(host)).toEqual(["README", "by-command", "by-files"]);
    expect(fs.statSync(join(host, "by-command")).uid).toBe(world.uid);
  });

  test.runIf(variant.root)("root writes in another user's folder as that user", async () => {
    const world = new World(variant);
    const host = world.project();
    fs.chownSync(host, 61_001, 61_002);
    await sh(await world.create({ mounts: [{ host, path: "/work", writable: true }] }), "touch /work/new");
    expect(fs.statSync(join(host, "new"))).toMatchObject({ uid: 61_001, gid: 61_002 });
  });

  test.runIf(variant.root)("where mounts propagate, as under systemd, none reaches the caller", async () => {
    const world = new World(variant);
    const host = world.project();
    world.write("project/.git/config", "");
    // Private first, so that the caller's mounts are shared with each other and not with this machine's.
    const execArgv = ["--mount", "sh", "-c", 'mount --make-rshared / && exec "$@"', "sh", process.execPath];
    const caller = world.caller({ execPath: "unshare", execArgv });
    await caller.Sandbox.list(LOCAL);
    const before = proc(caller.pid, "mountinfo");
    expect(before).toContain("shared:");
    await caller.create({ mounts: [{ host, path: "/work", writable: true }] });
    expect(proc(caller.pid, "mountinfo")).toBe(before);
  });

  test("a link in a mount leads nowhere on the host", async () => {
    const world = new World(variant);
    const host = world.project();
    fs.symlinkSync("../home/.ssh/id_decoy", join(host, "link"));
    const sandbox = await world.create({ mounts: [{ host, path: host }] });
    expect(await refused(sandbox, `cat '${host}/link'`)).toContain("No such file");
    await expect(sandbox.files.read(`${host}/link`)).rejects.toMatchObject({ code: "E4001" });
  });

  test("all of .git stays read-only and in place, unless the caller opts in", async () => {
    const world = new World(variant);
    const host = world.project();
    world.write("project/.git/config", "");
    const guarded = await world.create({ mounts: [{ host, path: "/work", writable: true }] });
    for (const change of [
      "echo x > .git/config",
      "echo .. > .git/commondir",
      "mkdir .git/hooks",
      "mv .git old",
      "rm -r .git",
    ]) {
      expect(await refused(guarded, `cd /work; ${change}`)).toMatch(/Read-only|busy/);
    }
    const trusted = await world.create({ mounts: [{ host, path: "/work", writable: true, writable_git: true }] });
    await sh(trusted, "touch /work/.git/index");
    expect(fs.readdirSync(join(host, ".git"))).toEqual(["config", "index"]);
  });

  test("a worktree's .git file is guarded too, and a .git link is refused", async () => {
    const world = new World(variant);
    const mounts = [{ host: world.project(), path: "/work", writable: true }];
    const git = world.write("project/.git", "gitdir: /elsewhere");
    const sandbox = await world.create({ mounts });
    expect(await refused(sandbox, "echo gitdir: . > /work/.git")).toContain("Read-only");
    await sandbox.kill();
    fs.rmSync(git);
    fs.symlinkSync(world.home, git);
    await expect(world.create({ mounts })).rejects.toThrow(/\.git is a symbolic link.*writable_git/);
  });

  test("a mount within a mount needs its folder to be there already, and no link", async () => {
    const world = new World(variant);
    const [host, cache] = [world.project(), world.project("cache")];
    const nested = (name: string) => [
      { host: cache, path: `/work/${name}` },
      { host, path: "/work", writable: true },
    ];
    fs.symlinkSync(world.home, join(host, "link"));
    for (const name of ["missing", "link", "link/.ssh", "README"]) {
      await expect(world.create({ mounts: nested(name) })).rejects.toThrow(`mounts: /work/${name} lies within /work`);
    }
    expect(fs.readdirSync(host)).toEqual(["README", "link"]);
    world.write("project/present/covered", "");
    expect(await sh(await world.create({ mounts: nested("present") }), "ls /work/present")).toBe("README");
  });

  test("a link that a snapshot brings along is not followed to make a mount point", async () => {
    const world = new World(variant);
    const host = world.project();
    const planter = await world.create();
    await sh(planter, `ln -s '${host}' way`);
    const mounts = [{ host: world.project("other"), path: "/home/user/way/planted" }];
    await expect(world.create({ template: await planter.createSnapshot(), mounts })).rejects.toThrow("symbolic link");
    expect(fs.readdirSync(host)).toEqual(["README"]);
  });

  test("a mount's host path is not followed through a link that a sandbox could have made", async () => {
    const world = new World(variant);
    const host = world.project();
    world.project("project/data");
    const mounts = [
      { host, path: "/work", writable: true },
      { host: join(host, "data"), path: "/data", writable: true },
    ];
    const sandbox = await world.create({ mounts });
    await sh(sandbox, `mv /work/data /work/old; ln -s '${world.home}/.ssh' /work/data`);
    await expect(world.create({ mounts })).rejects.toThrow("symbolic link within a writable mount");
    fs.symlinkSync(join(host, "data"), join(world.home, "indirect"));
    for (const later of [`${host}/data`, `${host}/data/`, `${host}/data/id_decoy`, `${world.home}/indirect`]) {
      await expect(world.create({ mounts: [{ host: later, path: "/data" }] })).rejects.toThrow(
        `${host}/data is a symbolic link`,
      );
    }

    const { all, supervisor } = await processesOf(sandbox);
    await sandbox.pause();
    process.kill(supervisor, "SIGKILL");
    await eventually(() => expect(alive(all)).toEqual([]));
    await expect(sandbox.resume()).rejects.toThrow("now leads through a symbolic link");
    expect(world.stored()).toEqual([sandbox.id]);
  });

  test("the caller's own link to a project is followed, time after time", async () => {
    const world = new World(variant);
    const host = join(world.home, "current");
    fs.symlinkSync(world.project(), host);
    for (const writable of [true, true, false]) {
      expect(await sh(await world.create({ mounts: [{ host, path: "/work", writable }] }), "cat /work/README")).toBe(
        "hello",
      );
    }
  });

  test("what is read-only cannot be written through another mount, nor moved aside with its parent", async () => {
    const world = new World(variant);
    const all = world.project("all");
    for (const name of ["group/repo/.git/config", "conf/prod/file", "deep/cache/covered"])
      world.write(`all/${name}`, "");
    const sandbox = await world.create({
      mounts: [
        { host: all, path: "/all", writable: true },
        { host: `${all}/group/repo`, path: "/repo", writable: true },
        { host: `${all}/conf/prod`, path: "/prod" },
        { host: world.project("cache"), path: "/all/deep/cache" },
      ],
    });
    for (const path of ["group/repo/.git/config", "conf/prod/file"])
      expect(await refused(sandbox, `echo x > /all/${path}`)).toContain("Read-only");
    for (const path of ["group", "group/repo", "group/repo/.git", "conf", "conf/prod", "deep"])
      expect(await refused(sandbox, `mv /all/${path} /all/${path}.old`)).toContain("busy");
    await sh(sandbox, "touch /all/group/repo/new /all/conf/new /all/deep/new /repo/other");
  });

  test("a move or a removal that could not finish deletes nothing", async () => {
    const world = new World(variant);
    const host = world.project();
    const sandbox = await world.create({
      mounts: [
        { host, path: "/home/user/a/b/project", writable: true },
        { host: world.write("single", "one"), path: "/home/user/c/single", writable: true },
      ],
    });
    await sh(
      sandbox,
      "mkdir -p d/closed; for at in a c d d/closed; do touch $at/1 $at/2 $at/3; done; chmod 500 d/closed",
    );
    const listing = "find . /tmp | sort";
    const before = await sh(sandbox, listing);
    for (const path of ["a/b/project", "a", "c", "c/single", "d"]) {
      const reason = path === "d" ? /permission denied/i : /is a mount/;
      await expect(sandbox.files.move(`/home/user/${path}`, "/tmp/moved")).rejects.toThrow(reason);
      await expect(sandbox.files.remove(`/home/user/${path}`)).rejects.toThrow(reason);
    }
    expect(await sh(sandbox, listing)).toBe(before);
  });

  test("files.write reaches every name of a file", async () => {
    const world = new World(variant);
    const host = world.project();
    fs.linkSync(join(host, "README"), join(host, "twin"));
    const sandbox = await world.create({ mounts: [{ host, path: "/work", writable: true }] });
    await sandbox.files.write("/work/README", "new");
    expect([fs.readFileSync(join(host, "twin"), "utf8"), fs.readdirSync(host)]).toEqual(["new", ["README", "twin"]]);
  });

  test.runIf(variant.root)("root uses files of other groups and users as the folder's owner could", async () => {
    const world = new World(variant);
    const host = world.project();
    fs.chownSync(join(host, "README"), 0, 50);
    fs.chownSync(world.write("project/shared", ""), 61_001, 0);
    fs.chmodSync(join(host, "shared"), 0o660);
    fs.chownSync(world.write("project/private", SECRET, 0o600), 61_001, 61_001);
    const sandbox = await world.create({ mounts: [{ host, path: "/work", writable: true }] });
    await sh(sandbox, "cd /work; echo more >> README; echo more >> shared; mv private renamed");
    expect(await refused(sandbox, "cat /work/renamed")).toContain("Permission denied");
  });

  test("a setgid folder can be copied and changed where no mount is writable", async () => {
    const world = new World(variant);
    const host = world.project();
    fs.chmodSync(host, 0o2775);
    const sandbox = await world.create({ mounts: [{ host, path: "/work" }] });
    expect(await sh(sandbox, "cp -a /work copy; chmod 755 copy; stat -c %a copy")).toBe("2755");
    expect(await refused(sandbox, "chmod u+s copy/README")).toContain("not permitted");
    const writer = await world.create({ mounts: [{ host, path: "/work", writable: true }] });
    expect(await refused(writer, "mkdir /work/new; chmod 755 /work/new")).toContain("not permitted");
    await sh(writer, "cp -r /work/new /work/copy; chmod 00755 /work/new");
  });

  test("a socket in a read-only mount cannot be connected to, unless it is the mount", async () => {
    const world = new World(variant);
    const host = world.project();
    await decoySocket(join(host, "agent.sock"));
    const sandbox = await world.create({
      mounts: [
        { host, path: "/work" },
        { host: join(host, "agent.sock"), path: "/granted" },
      ],
    });
    expect(await python(sandbox, connect("/work/agent.sock"))).toMatch(/^E/);
    expect(await python(sandbox, connect("/granted"))).toBe("ok");
    const own = `server = socket.socket(socket.AF_UNIX); server.bind("/tmp/own"); server.listen(); ${connect("/tmp/own")}`;
    expect(await python(sandbox, own)).toBe("ok");
    expect(await python(sandbox, 'os.makedirs("a/b"); print(attempt(os.rename, "a/b", "b"))')).toBe("ok");
  });

  test("nor can one that is bound later, where the kernel can tell", async ({ skip }) => {
    skip(landlockVersion() < 9, "needs Landlock 9");
    const world = new World(variant);
    const host = world.project();
    const sandbox = await world.create({ mounts: [{ host, path: "/work" }] });
    await decoySocket(join(host, "late.sock"));
    expect(await python(sandbox, connect("/work/late.sock"))).toBe("EACCES");
  });

  test("a mount that holds the state folder neither shows it nor lets it be replaced", async () => {
    const world = new World(variant);
    const other = await world.create({ envs: { TOKEN: SECRET } });
    const sandbox = await world.create({ mounts: [{ host: world.home, path: "/host", writable: true }] });
    expect(await sh(sandbox, "find /host/.local/state/abx-native/*/ -mindepth 1")).toBe("");
    for (const folder of [".local", ".local/state", ".local/state/abx-native", ".local/state/abx-native/sandboxes"]) {
      expect(await refused(sandbox, `mv /host/${folder} /host/${folder}.old`)).toContain("busy");
    }
    await refused(sandbox, "echo 99 > /host/.local/state/abx-native/format");
    const inside = [{ host: join(world.state, "sandboxes", other.id), path: "/other" }];
    await expect(world.create({ mounts: inside })).rejects.toThrow("inside the state folder");
  });

  test("a bad mount is named, and leaves nothing behind", async () => {
    const world = new World(variant);
    const host = world.project();
    await expect(world.create({ mounts: [{ host: `${host}/nope`, path: "/work" }] })).rejects.toThrow(`${host}/nope`);
    for (const path of [
      "/",
      "/proc/self",
      "/dev",
      "/usr",
      "/home",
      "/work/../etc",
      "/usr/no-such-folder",
      "/etc/passwd/x",
    ]) {
      await expect(world.create({ mounts: [{ host, path }] })).rejects.toThrow(`mounts: ${path} `);
    }
    await expect(world.create({ mounts: [{ host, path: "/usr/src/no-such-app" }] })).rejects.toThrow(
      "choose a path outside /usr",
    );
    await expect(
      world.create({
        mounts: [
          { host, path: "/a" },
          { host, path: "/a/" },
        ],
      }),
    ).rejects.toThrow("two mounts");
    expect(world.stored()).toEqual([]);
  });
});
