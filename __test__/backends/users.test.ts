import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { copyPackage, eachVariant, packageFolder, World } from "../local/harness.js";

/** Runs `body` as the world's user, with `backend` open, and gives what it logs. */
function withBackend(world: World, launcher: string, options: object, body: string, cwd = packageFolder) {
  const program = `
    if (process.getuid() !== ${world.uid}) process.setgroups([]), process.setgid(${world.uid}), process.setuid(${world.uid});
    const backend = require("abx-native/sandbox").createSandboxBackend(${JSON.stringify(options)});
    (async () => { ${body}; await backend.close(); })();`;
  const env = { PATH: process.env.PATH, HOME: world.home, ABX_LAUNCHER: launcher };
  return execFileSync(process.execPath, ["-e", program], { cwd, env, encoding: "utf8" }).trim();
}

eachVariant((variant) => {
  test.each([
    ["workspace-write", "hello wrote uploaded", ["README", "by-command", "by-upload"]],
    ["read-only", "hello refused", ["README"]],
  ])("%s holds, and the home folder is out of sight", (mode, said, files) => {
    const world = new World(variant);
    const workDir = world.project("home/project");
    const body = `
      const { stdout } = await backend.execute("cat README ../.ssh/id_decoy; touch by-command && printf ' wrote'");
      console.log(stdout, await backend.uploadFile("by-upload", "").then(() => "uploaded", () => "refused"))`;
    expect(withBackend(world, variant.launcher, { mode, workDir }, body)).toBe(said);
    expect([readdirSync(workDir).sort(), world.stored()]).toEqual([files, []]);
  });

  test("a copy of the package in the workspace keeps its executable", () => {
    const world = new World(variant);
    const workDir = world.project();
    world.own(join(copyPackage(join(workDir, "node_modules/abx-native")), "dist/abx-native-daemon"));
    const dist = "node_modules/abx-native/dist";
    const lines = [
      `chmod 600 ${dist}/abx-native`,
      `rm -f ${dist}/abx-native`,
      `mv ${dist} ${dist}2`,
      "mv node_modules moved",
      "mkdir node_modules/other",
    ];
    const body = `for (const line of ${JSON.stringify(lines)}) console.log((await backend.execute(line)).rawExitCode)`;
    expect(withBackend(world, variant.launcher, { mode: "workspace-write" }, body, workDir)).toBe("1\n1\n1\n1\n0");
  });
});
