// Checkouts whose .git is a file that names a repository elsewhere.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SECRET, World, eachVariant, refused, sh } from "./harness.js";

const SETUP = `
  git init -q main; cd main; mkdir src; echo one > src/file; git add .; git commit -qm first
  git worktree add -q ../worktree; git worktree add -q ../sibling
  git clone -q . ../origin; git -c protocol.file.allow=always submodule -q add ../origin sub
  for at in . sub; do
    git -C $at config remote.private.url https://user:${SECRET}@example.com/repo
    git -C $at config http.extraheader ${SECRET}
  done`;

function onHost(world: World, script: string) {
  const home = world.write("home/.gitconfig", "[user]\nname = n\nemail = e@example.com\n");
  const user = process.getuid?.() === 0 ? { uid: world.uid, gid: world.uid } : {};
  const env = { PATH: "/usr/bin:/bin", HOME: join(home, "..") };
  return execFileSync("sh", ["-ec", script], { cwd: world.folder, env, encoding: "utf8", ...user }).trim();
}

eachVariant((variant) => {
  test.for(["worktree", "main/sub"])("git works in %s, and commits only if the caller opts in", async (name) => {
    const world = new World(variant);
    onHost(world, SETUP);
    const mount = { host: join(world.folder, name), path: "/home/user/project", writable: true };
    const guarded = await world.create({ mounts: [mount] });
    expect(await sh(guarded, "cd project/src; echo two > file; git status -s; git log --format=%s")).toBe(
      "M file\nfirst",
    );
    expect(await refused(guarded, "cd project; git commit -am second")).toContain("Read-only");
    expect(await sh(guarded, `grep -rl ${SECRET} '${world.folder}' || :`)).toBe("");

    const trusted = await world.create({ mounts: [{ ...mount, writable_git: true }] });
    await sh(trusted, "cd project; git commit -qam second; git worktree prune || :");
    expect(onHost(world, `git -C ${name} log -1 --format=%s; git -C sibling log -1 --format=%s`)).toBe("second\nfirst");
  });

  test("a .git file that a sandbox could have written brings no repository in", async () => {
    const world = new World(variant);
    onHost(world, SETUP);
    const [host, repository] = [world.project(), join(world.folder, "main/.git")];
    world.write("project/worktrees/fake/gitdir", `${host}/.git\n`);
    world.write("project/worktrees/fake/commondir", `${repository}\n`);
    for (const target of [
      repository,
      `${repository}/worktrees/worktree`,
      `${repository}/modules/sub`,
      "worktrees/fake",
    ]) {
      world.write("project/.git", `gitdir: ${target}\n`);
      const sandbox = await world.create({ mounts: [{ host, path: "/work" }] });
      expect(await refused(sandbox, `ls '${repository}'`)).toContain("No such file");
    }
    expect(fs.readdirSync(host)).toEqual([".git", "README", "worktrees"]);
  });
});
