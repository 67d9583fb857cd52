// A binary that is missing or will not load gives the platform, the real cause and the remedy.
import { chmodSync, cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { binariesOf } from "../../scripts/binaries.mjs";
import { newProject, PLATFORM, VERSION } from "./support.mjs";

const ENTRIES = ["", "/protocol", "/testing", "/sandbox", "/eval"].map((path) => `abx-native${path}`);
const PREBUILT = `abx-native-${PLATFORM}`;
const BIN = "node_modules/abx-native/dist/bin.js";

/** The package as a build from source leaves it, or as a release that has these `optionalDependencies`. */
function installed(optionalDependencies) {
  const project = newProject();
  const [main, prebuilt] = ["abx-native", PREBUILT].map((name) => join(project.folder, "node_modules", name));
  cpSync("dist", join(main, "dist"), { recursive: true });
  const manifest = { ...JSON.parse(readFileSync("package.json", "utf8")), optionalDependencies };
  writeFileSync(join(main, "package.json"), JSON.stringify(manifest));
  if (!optionalDependencies) return { ...project, binaries: join(main, "dist") };
  cpSync("LICENSE", join(prebuilt, "LICENSE"));
  writeFileSync(join(prebuilt, "package.json"), JSON.stringify({ version: VERSION }));
  for (const { file } of binariesOf(PLATFORM)) renameSync(join(main, "dist", file), join(prebuilt, file));
  return { ...project, binaries: prebuilt };
}

function expectExplained(text, cause, remedy) {
  for (const part of [`on ${PLATFORM}`, cause, remedy]) expect(text).toMatch(part);
}

async function expectFromEntries({ run }, cause, remedy) {
  const source = `for (const entry of ${JSON.stringify(ENTRIES)}) {
    try { require(entry) } catch ({ code, message }) { console.log(JSON.stringify([code, message])) }
    import(entry).catch(({ code, message }) => console.log(JSON.stringify([code, message])));
  }`;
  const failures = (await run("node", "-e", source)).trim().split("\n").map(JSON.parse);
  expect(failures).toHaveLength(ENTRIES.length * 2);
  for (const [code, message] of failures) {
    expect(code).toBe("ERR_ABX_NATIVE_LOAD");
    expectExplained(message, cause, remedy);
  }
}

async function expectFromCommand({ attempt }, cause, remedy) {
  const plain = await attempt("node", BIN, "run", "--", "true");
  expect(plain.code).toBe(1);
  expectExplained(plain.stderr, cause, remedy);
  const { error, suggestion } = JSON.parse((await attempt("node", BIN, "--json", "run", "--", "true")).stdout);
  expectExplained(`${error} ${suggestion}`, cause, remedy);
}

/** Changes one name that the file asks the dynamic linker for. */
const relink = (name, other) => (file) => {
  const bytes = readFileSync(file);
  bytes.write(other, bytes.indexOf(name));
  writeFileSync(file, bytes);
};
const forAnotherCpu = (file) => writeFileSync(file, readFileSync(file).fill(0x15, 18, 19));
const forNewerGlibc = relink("GLIBC_2.17\0", "GLIBC_9.17\0");

describe.for([
  ["from source", undefined, "npm run build"],
  ["prebuilt", { [PREBUILT]: VERSION }, "install again"],
])("%s", ([, packages, again]) => {
  const damaged = (name, damage) => {
    const project = installed(packages);
    damage(join(project.binaries, name));
    return project;
  };
  const COMMON = [
    ["is missing", rmSync, "the file is missing", again],
    ["needs a library", relink("libc.so.6\0", "libq.so.6\0"), "libq.so.6", again],
    ["needs a newer glibc", forNewerGlibc, "GLIBC_9.17", "newer glibc"],
  ];
  const EXECUTABLE = [
    ...COMMON,
    ["may not be run", (file) => chmodSync(file, 0o644), /EACCES|Permission denied/, "Make the file executable"],
    ["needs another C library", relink("/ld-linux", "/ld-other"), "built for another C library", again],
    ["is for another CPU", forAnotherCpu, "built for another CPU", again],
  ];
  const onGlibc = test.runIf(PLATFORM.endsWith("gnu"));

  onGlibc.for([
    ...COMMON,
    ["is no library", (file) => writeFileSync(file, "text ".repeat(99)), "invalid ELF header", again],
    ["is for another CPU", forAnotherCpu, "built for another CPU", again],
  ])("the addon %s", ([, damage, ...said]) => expectFromEntries(damaged("abx-native.node", damage), ...said));

  onGlibc.for(EXECUTABLE)("the command %s", ([, damage, ...said]) =>
    expectFromCommand(damaged("abx-native", damage), ...said),
  );

  onGlibc.for(EXECUTABLE)("the daemon %s", async ([, damage, ...said]) => {
    const project = damaged("abx-native-daemon", damage);
    await expectFromCommand(project, ...said);
    for (const use of [
      'require("abx-native").Sandbox.create({ provider: "local" })',
      'require("abx-native/sandbox").createSandboxBackend({ mode: "read-only" })',
    ]) {
      expectExplained((await project.attempt("node", "-e", use)).stderr, ...said);
    }
  });
});

test.for([
  ["is not installed", { [PREBUILT]: VERSION }, `${PREBUILT}, which holds its binaries`, "optional dependencies"],
  ["is another version", { [PREBUILT]: "9.9.9" }, `needs ${PREBUILT} 9.9.9, and found ${VERSION}`, "install again"],
  ["does not exist", { "abx-native-darwin-x64": VERSION }, "only as abx-native-darwin-x64", "from source"],
])("the platform's package %s", async ([state, packages, ...said]) => {
  const project = installed(packages);
  if (state === "is not installed") rmSync(project.binaries, { recursive: true });
  await expectFromEntries(project, ...said);
  await expectFromCommand(project, ...said);
});

test("Node forbids addons", async () => {
  const project = installed();
  project.env.NODE_OPTIONS = "--no-addons";
  await expectFromEntries(project, "loading addons is disabled", "without --no-addons");
});

test("a command that merely fails is not taken for a broken executable", async () => {
  const outcome = await installed().attempt("node", BIN, "run", "--", "sh", "-c", "exit 127");
  expect(outcome).toEqual({ code: 127, stdout: "", stderr: "" });
});
