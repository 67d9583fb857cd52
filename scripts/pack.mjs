// Packs the last build as a release is laid out: a main package with no binaries, and one for each platform.
//   --prebuilt DIR  pack every platform, from DIR/PLATFORM, instead of this machine's from dist/
//   --out DIR       where the tarballs go. Default: target/packages
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { binariesOf, TARGETS } from "./binaries.mjs";
import { thirdPartyLicences } from "./licences.mjs";
import { run } from "./run.mjs";

const { values: flags } = parseArgs({
  options: { prebuilt: { type: "string" }, out: { type: "string", default: "target/packages" } },
});
const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const nameOf = (platform) => `${manifest.name}-${platform}`;
const stage = mkdtempSync(join(tmpdir(), "abx-pack-"));
process.on("exit", () => rmSync(stage, { recursive: true }));

function thisPlatform() {
  const host = run("rustc", ["--print", "host-tuple"], "pipe").trim();
  const platform = Object.keys(TARGETS).find((name) => TARGETS[name] === host);
  if (!platform) throw new Error(`${host} has no prebuilt package. \`npm pack\` makes one that holds everything.`);
  return platform;
}

/** Gives the package's folder. */
function begin(fields) {
  const folder = join(stage, fields.name);
  cpSync("LICENSE", join(folder, "LICENSE"));
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(fields, null, 2)}\n`);
  return folder;
}

function stagePlatform(platform) {
  const [os, cpu, abi] = platform.split("-");
  const { version, license, engines, repository } = manifest;
  const description = `The binaries of ${manifest.name} for ${platform}`;
  const libc = os === "linux" ? [abi === "gnu" ? "glibc" : abi] : undefined;
  const fields = { name: nameOf(platform), version, description, license, repository, engines, os: [os], cpu: [cpu] };
  // Yarn would otherwise leave the executables in a zip.
  const folder = begin({ ...fields, libc, main: "abx-native.node", preferUnplugged: true });
  for (const { file } of binariesOf(platform)) {
    cpSync(flags.prebuilt ? join(flags.prebuilt, platform, file) : join("dist", file), join(folder, file));
    // A workflow's artifacts lose their modes.
    chmodSync(join(folder, file), 0o755);
  }
  writeFileSync(join(folder, "THIRD-PARTY-LICENSES"), thirdPartyLicences(platform));
  return folder;
}

/**
 * The checkout's own manifest names no platform package, and this one names only those packed beside it: a name that
 * we have not published could be anyone's.
 */
function stageMain(platforms) {
  const { private: _private, scripts: _scripts, devDependencies: _dev, prettier: _prettier, ...fields } = manifest;
  const optionalDependencies = Object.fromEntries(platforms.map((platform) => [nameOf(platform), manifest.version]));
  const folder = begin({ ...fields, optionalDependencies });
  const filter = (path) => !/^dist[\\/]abx-native/.test(path);
  for (const path of [...manifest.files, "README.md"]) cpSync(path, join(folder, path), { recursive: true, filter });
  return folder;
}

const platforms = flags.prebuilt ? Object.keys(TARGETS) : [thisPlatform()];
const folders = [...platforms.map(stagePlatform), stageMain(platforms)];
mkdirSync(flags.out, { recursive: true });
// Or `*.tgz` would also match an older version.
for (const name of readdirSync(flags.out)) if (/^abx-native-.*\.tgz$/.test(name)) rmSync(join(flags.out, name));
run("npm", ["pack", "--loglevel=warn", "--pack-destination", flags.out, ...folders]);
