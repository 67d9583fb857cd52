import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { eachVariant, packageFolder, World } from "../local/harness.js";

eachVariant((variant) => {
  test.each([
    ["workspace-write", "hello wrote uploaded", ["README", "by-command", "by-upload"]],
    ["read-only", "hello refused", ["README"]],
  ])("%s holds, and the home folder is out of sight", (mode, said, files) => {
    const world = new World(variant);
    const workDir = world.project("home/project");
    const program = `
      if (process.getuid() !== ${world.uid}) process.setgroups([]), process.setgid(${world.uid}), process.setuid(${world.uid});
      const backend = require("abx-native/sandbox").createSandboxBackend(${JSON.stringify({ mode, workDir })});
      (async () => {
        const { stdout } = await backend.execute("cat README ../.ssh/id_decoy; touch by-command && printf ' wrote'");
        console.log(stdout, await backend.uploadFile("by-upload", "").then(() => "uploaded", () => "refused"));
        await backend.close();
      })();`;
    const env = { PATH: process.env.PATH, HOME: world.home, ABX_LAUNCHER: variant.launcher };
    const stdout = execFileSync(process.execPath, ["-e", program], { cwd: packageFolder, env, encoding: "utf8" });
    expect([stdout.trim(), readdirSync(workDir).sort(), world.stored()]).toEqual([said, files, []]);
  });
});
