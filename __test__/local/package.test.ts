// This package cannot be changed from inside, however it is installed: the next `create` runs it unconfined.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { World, copyPackage, eachVariant, refused, sh } from "./harness.js";

const BINARIES = ["abx-native", "abx-native-daemon", "abx-native.node"];
const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
const PREBUILT = `abx-native-linux-${process.arch}-${header.glibcVersionRuntime ? "gnu" : "musl"}`;

/** Within `node_modules`: the main package, the folder of the binaries, and any link from the one to the other. */
type Layout = { main: string; binaries: string; link?: string };
const isolated = (store: string) => ({
  main: `${store}/abx-native@1/node_modules/abx-native`,
  binaries: `${store}/${PREBUILT}@1/node_modules/${PREBUILT}`,
  link: `${store}/abx-native@1/node_modules/${PREBUILT}`,
});
const LAYOUTS = {
  "built from source": { main: "abx-native", binaries: "abx-native/dist" },
  hoisted: { main: "abx-native", binaries: PREBUILT },
  nested: { main: "abx-native", binaries: `abx-native/node_modules/${PREBUILT}` },
  pnpm: isolated(".pnpm"),
  "Bun's isolated": isolated(".bun"),
};

function install(world: World, { main, binaries, link }: Layout) {
  const host = world.project();
  const at = (...names: string[]) => join(host, "node_modules", ...names);
  copyPackage(at(main));
  if (binaries.endsWith(PREBUILT)) {
    world.write(`project/node_modules/${binaries}/package.json`, '{"version":"1"}');
    for (const name of BINARIES) fs.renameSync(at(main, "dist", name), at(binaries, name));
    const manifest = JSON.parse(fs.readFileSync(at(main, "package.json"), "utf8"));
    manifest.optionalDependencies = { [PREBUILT]: "1" };
    fs.writeFileSync(at(main, "package.json"), JSON.stringify(manifest));
  }
  if (link) fs.symlinkSync(relative(dirname(at(link)), at(binaries)), at(link));
  execFileSync("chown", ["-R", `${world.uid}:${fs.statSync(host).gid}`, host]);
  const caller = world.caller({ package: at(main) });
  return { host, at, mounting: (host: string) => caller.create({ mounts: [{ host, path: "/work", writable: true }] }) };
}

eachVariant((variant) => {
  test.for<[string, Layout]>(Object.entries(LAYOUTS))("the package is read-only: %s", async ([, layout]) => {
    const { host, at, mounting } = install(new World(variant), layout);
    const { main, binaries, link } = layout;
    const files = [`${main}/package.json`, `${main}/dist/index.js`, ...BINARIES.map((name) => `${binaries}/${name}`)];

    const project = await mounting(host);
    for (const path of [...files, main, `${main}/dist`, binaries, link ?? main].map((path) => `node_modules/${path}`))
      expect(await refused(project, `cd /work; mv ${path} ${path}.old`)).toMatch(/Read-only|busy/);
    expect(await refused(project, "cd /work; mv node_modules old")).toContain("busy");
    await sh(project, "mkdir /work/node_modules/other");

    const checkout = await mounting(at(main));
    expect(await refused(checkout, "rm /work/dist/index.js")).toContain("Read-only");
    await sh(checkout, "touch /work/package.json /work/new");
    for (const code of [`${main}/dist`, binaries, ...files.slice(1)])
      await expect(mounting(at(code))).rejects.toThrow("cannot be writable");
  });

  test("a link that is named like the package shows nothing", async () => {
    const world = new World(variant);
    const { host, at, mounting } = install(world, LAYOUTS.pnpm);
    const links = [".pnpm/abx-native@2", join(LAYOUTS.pnpm.binaries, "../abx-native")];
    for (const link of links) fs.symlinkSync(world.home, at(link));
    const sandbox = await mounting(host);
    for (const link of links)
      expect(await refused(sandbox, `ls /work/node_modules/${link}/.ssh`)).toContain("No such file");
  });
});
