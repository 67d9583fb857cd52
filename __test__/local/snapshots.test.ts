import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LOCAL, SECRET, World, eachVariant, eventually, python, sh } from "./harness.js";

eachVariant((variant) => {
  test("many sandboxes start from one snapshot, each with files of its own", async () => {
    const world = new World(variant);
    const original = await world.create();
    await sh(original, "mkdir installed; echo one > installed/file; echo tmp > /tmp/file");
    const template = await original.createSnapshot();
    await sh(original, "echo later > installed/file");
    await original.kill();

    const [first, second] = await Promise.all([world.create({ template }), world.create({ template })]);
    await python(first, 'os.rename("installed", "renamed"); open("renamed/file", "a").write("two")');
    expect(await sh(second, "cat installed/file /tmp/file")).toBe("one\ntmp");
    expect(await sh(await world.create({ template: await first.createSnapshot() }), "cat renamed/file")).toBe(
      "one\ntwo",
    );
  });

  test("modes, times, links, holes and attributes are kept, and mounts are left out", async () => {
    const world = new World(variant);
    const original = await world.create({ mounts: [{ host: world.project(), path: "/home/user/mounted" }] });
    await sh(
      original,
      `printf x > tool; chmod 751 tool; ln tool twin; ln -s tool link; truncate -s 10G sparse; printf end >> sparse
       mkfifo pipe; mkdir sealed; echo in > sealed/file; chmod 0 sealed/file; chmod 500 sealed; touch -d @1000 tool sealed`,
    );
    await python(original, 'os.setxattr("tool", "user.note", b"kept")');
    const describe = "stat -c '%N %a %h %s %U' tool twin link sparse; stat -c '%a %Y' tool sealed; tail -c 3 sparse";
    const before = await sh(original, describe);
    const copy = await world.create({ template: await original.createSnapshot() });
    expect(await sh(copy, describe)).toBe(before);
    expect(await sh(copy, "cat sealed/file; test ! -e mounted")).toBe("in");
    expect(await python(copy, 'print(os.getxattr("tool", "user.note"), os.stat("sparse").st_blocks < 99)')).toBe(
      "b'kept' True",
    );
    expect(await sh(original, "stat -c %a sealed/file")).toBe("0");
  });

  test("many folders are copied whole, with the hard links between them", async () => {
    const world = new World(variant);
    const original = await world.create();
    await sh(
      original,
      `mkdir -p 0/in; seq 3000 | split -l 100 - 0/in/; seq 200000 > 0/large; touch 0/empty
       for n in $(seq 20); do cp -al 0 linked$n; cp -a 0 apart$n; done; chmod 500 */in; touch -d @1000 */in`,
    );
    const describe = "find * -printf '%p %m %n %T@\\n' | sort | cksum; find * -type f | sort | xargs cksum | cksum";
    const copy = await world.create({ template: await original.createSnapshot() });
    expect(await sh(copy, describe)).toBe(await sh(original, describe));
    expect(await sh(copy, "stat -c %h linked7/large")).toBe("21");
  });

  test("what was made only for a mount to land on is left out", async () => {
    const world = new World(variant);
    const [file, folder] = [world.write("settings", "set"), world.project()];
    const original = await world.create({
      mounts: [
        { host: file, path: "/home/user/a/b/file" },
        { host: folder, path: "/home/user/used/folder" },
        { host: folder, path: "/tmp/folder" },
      ],
    });
    await sh(original, "touch used/own");
    const copy = await world.create({ template: await original.createSnapshot() });
    expect(await sh(copy, "find * /tmp")).toBe("used\nused/own\n/tmp");
  });

  test("a move that is under way is finished first, and the lifetime stands still", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    await sh(sandbox, "mkdir many; cd many; seq 4000 | xargs touch");
    const end = async () => new Date((await world.Sandbox.list(LOCAL))[0]!.end_at!).getTime();
    const endBefore = await end();
    const moved = sandbox.files.move("/home/user/many", "/tmp/many");
    await eventually(() =>
      expect(fs.readdirSync(join(world.state, "sandboxes", sandbox.id, "files/tmp"))).not.toEqual([]),
    );
    const template = await sandbox.createSnapshot();
    await moved;
    expect(await end()).toBeGreaterThan(endBefore);
    expect(await sh(await world.create({ template }), "ls; ls -A /tmp; ls /tmp/many | wc -l")).toBe("many\n4000");
  });

  test("a damaged snapshot hides no other, and stays until it is deleted", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    const [damaged, whole] = [await sandbox.createSnapshot(), await sandbox.createSnapshot()];
    for (const content of ["", "{", "\0\0"]) {
      fs.writeFileSync(join(world.state, "snapshots", damaged, "record.json"), content);
      expect(await world.Sandbox.listSnapshots(LOCAL)).toMatchObject([{ snapshot_id: whole }]);
      await expect(world.create({ template: damaged })).rejects.toThrow("is damaged");
    }
    await world.Sandbox.deleteSnapshot(damaged, LOCAL);
    expect(world.stored("snapshots")).toEqual([whole]);
  });

  test("a link to the host is copied as a link", async () => {
    const world = new World(variant);
    const original = await world.create();
    await sh(original, `ln -s '${world.home}/.ssh' folder; ln -s '${world.home}/.ssh/id_decoy' file`);
    const copy = await world.create({ template: await original.createSnapshot() });
    expect(await sh(copy, `find . -type l | sort; grep -Rs ${SECRET} . || :`)).toBe("./file\n./folder");
    expect(fs.statSync(join(world.home, ".ssh/id_decoy"))).toMatchObject({ uid: world.uid, mode: 0o100600 });
  });

  test("snapshots are listed and deleted, and those who started from one live on", async () => {
    const world = new World(variant);
    const original = await world.create();
    await sh(original, "echo kept > file");
    const template = await original.createSnapshot();
    const copy = await world.create({ template });
    expect(await world.caller().Sandbox.listSnapshots(LOCAL)).toMatchObject([{ sandbox_id: original.id }]);
    await world.Sandbox.deleteSnapshot(template, LOCAL);
    expect([await world.Sandbox.listSnapshots(LOCAL), world.stored("snapshots")]).toEqual([[], []]);
    expect(await sh(copy, "cat file")).toBe("kept");
    for (const missing of [template, `../sandboxes/${copy.id}`]) {
      await expect(world.create({ template: missing })).rejects.toMatchObject({ type: "TemplateNotFoundError" });
    }
    expect(world.stored()).toHaveLength(2);
  });

  test("a snapshot that fails leaves nothing, and the sandbox runs on", async () => {
    const world = new World(variant);
    const sandbox = await world.create();
    await python(sandbox, '[os.makedirs(top + "/d" * 300) for top in "de"]');
    await expect(sandbox.createSnapshot()).rejects.toThrow("nested more than 200 deep");
    expect(world.stored("snapshots")).toEqual([]);
    expect(await sh(sandbox, "ls")).toBe("d\ne");
  });
});
