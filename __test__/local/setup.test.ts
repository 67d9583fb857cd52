// The state folder, the choice of launcher, and machines that cannot confine.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LOCAL, World, copyPackage, eachVariant, packageFolder, proc, processesOf, sh } from "./harness.js";

/** Runs a program with `mount_setattr` refused: the built-in launcher needs it, and bubblewrap does not. */
const WITHOUT_MOUNT_SETATTR = `
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 442), (6, 0, 0, 0x50026), (6, 0, 0, 0x7fff0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(program)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])`;

eachVariant((variant) => {
  test("the state folder is private, and says its format", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    for (const path of ["", "sandboxes", "snapshots", `sandboxes/${sandbox.id}`]) {
      expect(fs.statSync(join(world.state, path))).toMatchObject({ uid: world.uid, mode: 0o40700 });
    }
    expect(fs.readFileSync(join(world.state, "format"), "utf8")).toBe("1\n");
  });

  test("a state folder of an unknown format is refused and left untouched", async () => {
    const world = new World(variant);
    world.write("newer/format", "2\n");
    world.write(`newer/sandboxes/s${"0".repeat(19)}/looks-stale`, "");
    const folder = join(world.folder, "newer");
    const listing = () => execFileSync("find", [folder, "-printf", "%p %m %C@\n"]).toString();
    const before = listing();
    const caller = world.caller({ env: { ABX_STATE_DIR: folder } });
    await expect(caller.create()).rejects.toThrow(`${folder} has format "2"`);
    await expect(caller.Sandbox.list(LOCAL)).rejects.toThrow('format "2"');
    expect(listing()).toBe(before);
  });

  test("a state folder that others can write is refused", async () => {
    const world = new World(variant);
    const folder = world.project("shared");
    fs.chmodSync(folder, 0o777);
    await expect(world.caller({ env: { ABX_STATE_DIR: folder } }).create()).rejects.toThrow("writable by other users");
  });

  test("the state folder's path may be longer than a socket's, and the package private to its owner", async () => {
    const world = new World(variant);
    const copy = copyPackage(join(world.folder, "private package"));
    execFileSync("chmod", ["-R", "go=", copy]);
    execFileSync("chown", ["-R", String(world.uid), copy]);
    const env = { ABX_STATE_DIR: join(world.home, "a long name ".repeat(15)) };
    const sandbox = await world.caller({ env, package: copy }).create();
    expect(await sh(sandbox, "echo fine")).toBe("fine");
    await sandbox.kill();
  });

  test("an odd id is not found, and is never a path", async () => {
    const world = new World(variant);
    const { id } = await world.create();
    for (const odd of [".", "..", `../sandboxes/${id}`, `${id}/`, `${id}\0`, "x".repeat(5000)]) {
      await expect(world.Sandbox.connect(odd, LOCAL)).rejects.toMatchObject({ type: "SandboxNotFoundError" });
      await world.Sandbox.killById(odd, LOCAL);
    }
    expect(world.stored()).toEqual([id]);
  });

  test("ABX_LAUNCHER picks the launcher", async () => {
    const world = new World(variant);
    const { all } = await processesOf(await world.create());
    expect(all.some((pid) => proc(pid, "cmdline").startsWith("bwrap\0"))).toBe(variant.launcher === "bubblewrap");
    await expect(world.caller({ env: { ABX_LAUNCHER: "none" } }).create()).rejects.toThrow("builtin or bubblewrap");
  });

  test.runIf(variant.launcher === "bubblewrap" && !variant.root)(
    "bubblewrap takes over when the built-in one fails",
    async () => {
      const hampered = { execPath: "python3", execArgv: ["-c", WITHOUT_MOUNT_SETATTR, process.execPath] };
      const world = new World(variant);
      await expect(world.caller({ ...hampered, env: { ABX_LAUNCHER: "builtin" } }).create()).rejects.toThrow(
        "built-in launcher",
      );
      expect(await sh(await world.caller({ ...hampered, env: { ABX_LAUNCHER: "" } }).create(), "id -un")).toBe("user");
    },
  );

  test("where user namespaces are refused, create names the cause and the remedy", async () => {
    // A sandbox is such a place.
    const mounts = [
      { host: packageFolder, path: "/package" },
      { host: process.execPath, path: "/node" },
    ];
    const sandbox = await new World(variant).create({ mounts });
    const nested = `require("abx-native").Sandbox.create({ provider: "local" }).catch((e) => console.log(e.message, e.suggestion))`;
    const said = await sh(sandbox, `cd /package; /node -e '${nested}'; ls ~/.local/state/abx-native/sandboxes`);
    expect(said).toMatch(/cannot create namespaces: Operation not permitted.*bubblewrap.*cloud provider[^\n]*$/s);
  });
});
