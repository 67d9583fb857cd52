// Each way of installing gives a package whose main job, command line and typings work.
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { binariesOf, TARGETS } from "../../scripts/binaries.mjs";
import { newProject, pack, PLATFORM, registryOf, succeed, tool, VERSION } from "./support.mjs";

vi.setConfig({ testTimeout: 120_000, hookTimeout: 300_000 });

const JOB_OUTPUT = "hi there\nand here\n";
const BUN = tool("@oven/bun-linux-x64/bin/bun");
/** The other runtimes are installed for this platform alone. */
const withRuntimes = test.runIf(PLATFORM === "linux-x64-gnu");

const packed = mkdtempSync(join(tmpdir(), "abx-packed-"));
const mainTarball = join(packed, "here", `abx-native-${VERSION}.tgz`);
let tarballs;

beforeAll(async () => {
  await succeed(process.execPath, [resolve("scripts/install.mjs")], { cwd: tool("..") });
  tarballs = await pack(join(packed, "here"));
});
afterAll(() => rmSync(packed, { recursive: true }));

async function expectWorking({ run }, runtime = "node") {
  expect(await run(runtime, "job.mjs")).toBe(JOB_OUTPUT);
  expect(await run(runtime, "portable.mjs")).toBe("portable\n");
  expect(Number(await run(runtime, "same-classes.mjs"))).toBeGreaterThan(100);
  const command = ["node_modules/.bin/abx-native", "run", "--", "echo", "hi"];
  expect(await (runtime === "node" ? run(...command) : run(runtime, ...command))).toBe("hi\n");
}

async function expectTypings({ run }) {
  const tsc = [resolve("node_modules/typescript/bin/tsc"), "--noEmit", "--strict", "--target", "es2022"];
  tsc.push("--typeRoots", resolve("node_modules/@types"), "--types", "node", "--lib", "es2022");
  await run("node", ...tsc, "--module", "node16", "typed.mts", "typed.cts");
  await run("node", ...tsc, "--module", "preserve", "typed.mts");
}

/** The registry offers the same names, as a stranger might, and none may be taken from it. */
async function fromTarballs() {
  const [project, registry] = [newProject(), await registryOf(tarballs)];
  await project.run("npm", "install", "--ignore-scripts", "--registry", registry.url, ...tarballs);
  expect(registry.asked.filter((path) => path.endsWith(".tgz"))).toEqual([]);
  return project;
}

describe("the tarballs", () => {
  test("install with no Rust, no scripts and no download", async () => {
    const project = await fromTarballs();
    await expectWorking(project);
    await expectTypings(project);
  });

  test("keep the binaries out of the main package, and carry the licences", async () => {
    const { folder } = await fromTarballs();
    const filesOf = (path) => readdirSync(join(folder, "node_modules", path));
    expect(filesOf("abx-native")).toContain("LICENSE");
    expect(filesOf("abx-native/dist").filter((name) => !/\.m?[jt]s$/.test(name))).toEqual([]);
    const binaries = binariesOf(PLATFORM).map(({ file }) => file);
    expect(filesOf(`abx-native-${PLATFORM}`).sort()).toEqual(
      ["LICENSE", "THIRD-PARTY-LICENSES", ...binaries, "package.json"].sort(),
    );
    const licences = readFileSync(join(folder, `node_modules/abx-native-${PLATFORM}/THIRD-PARTY-LICENSES`), "utf8");
    expect(licences).toMatch(/^==== .*\btokio\b/m);
  });

  withRuntimes.for([20, 22, 24])("work on Node %i", async (major) => {
    const [project, node] = [await fromTarballs(), tool(`node${major}/bin/node`)];
    expect(await project.run(node, "--version")).toMatch(`v${major}.`);
    await expectWorking(project, node);
  });

  test("are clean under publint and Are The Types Wrong", async () => {
    for (const tarball of tarballs) {
      const report = await succeed("node", [tool("publint/src/cli.js"), "run", "--strict", "--level=warning", tarball]);
      expect(report).toContain("All good");
    }
    const attw = [tool("@arethetypeswrong/cli/dist/index.js"), "--no-definitely-typed", mainTarball];
    expect(await succeed("node", attw)).toContain("No problems found");
  });

  test.for([
    ["esm", "external"],
    ["cjs", "external"],
    ["esm", "bundled"],
    ["cjs", "bundled"],
  ])("work in an esbuild bundle of format %s, when %s", async ([format, treatment]) => {
    const { run } = await fromTarballs();
    const out = `out/index.${format === "esm" ? "mjs" : "js"}`;
    const setting = treatment === "external" ? ["--external:abx-native"] : [];
    const flags = ["--bundle", "--platform=node", `--format=${format}`, `--outfile=${out}`, ...setting];
    await run("node", tool("esbuild/bin/esbuild"), "job.mjs", ...flags);
    expect(await run("node", out)).toBe(JOB_OUTPUT);
  });
});

describe("a release, from a registry", () => {
  let release;
  beforeAll(async () => {
    for (const platform of Object.keys(TARGETS)) {
      const folder = join(packed, "prebuilt", platform);
      mkdirSync(folder, { recursive: true });
      for (const { file } of binariesOf(platform)) {
        if (platform === PLATFORM) cpSync(join("dist", file), join(folder, file));
        else writeFileSync(join(folder, file), "another platform's");
      }
    }
    release = await pack(join(packed, "release"), "--prebuilt", join(packed, "prebuilt"));
  });

  withRuntimes.for([
    ["npm", ["npm", "install"], "node"],
    ["pnpm", ["node", tool("pnpm/bin/pnpm.cjs"), "add"], "node"],
    ["Bun", [BUN, "add"], BUN],
  ])("installs with %s, which downloads no other system's binaries", async ([, install, runtime]) => {
    const [project, registry] = [newProject(), await registryOf(release)];
    await project.run(...install, "--ignore-scripts", `--registry=${registry.url}`, "abx-native");
    expect(registry.asked.filter((path) => /(darwin|win32|arm64).*tgz/.test(path))).toEqual([]);
    await expectWorking(project, runtime);

    const change = "for file; do touch $file 2>/dev/null && echo $file; done; true";
    const files = ["/work/package.json", "/work/node_modules/abx-native/dist/bin.js"];
    const run = ["run", "--mount", ".:/work:rw", "--", "sh", "-c", change, "sh", ...files];
    expect(await project.run("node_modules/.bin/abx-native", ...run)).toBe("/work/package.json\n");
  });
});

test("the checkout names no package of ours, which a registry might get from anyone", () => {
  for (const file of ["package.json", "package-lock.json"]) {
    expect(readFileSync(file, "utf8")).not.toMatch(/abx-native-(linux|darwin|win32)/);
  }
});

// It compiles the last commit from nothing, so only `npm run test:install` asks for it.
test.runIf(process.env.ABX_TEST_GIT_INSTALL)("a git URL builds from source", { timeout: 3_600_000 }, async () => {
  const project = newProject();
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("npm_")));
  await succeed("npm", ["install", `git+${pathToFileURL(".")}`], { cwd: project.folder, env });
  expect(readdirSync(join(project.folder, "node_modules")).filter((name) => name[0] !== ".")).toEqual(["abx-native"]);
  await expectWorking(project);
  await expectTypings(project);
});
