// The licences of the crates that are linked into the binaries, most of which ask to travel with them.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { binariesOf, TARGETS } from "./binaries.mjs";
import { run } from "./run.mjs";

const cargo = (...args) => run("cargo", [...args, "--locked", "--quiet"], "pipe");

function linkedCrates(platform) {
  const target = TARGETS[platform];
  const roots = binariesOf(platform).flatMap(({ crate }) => ["-p", crate]);
  const tree = cargo("tree", ...roots, "--target", target, "--edges=normal,no-proc-macro", "--prefix=none");
  const linked = new Set(tree.match(/^\S+ v\S+/gm));
  const { packages } = JSON.parse(cargo("metadata", "--format-version=1", "--filter-platform", target));
  return packages.filter(({ name, version, source }) => source && linked.has(`${name} v${version}`));
}

function textsOf({ manifest_path, license, repository }) {
  const folder = dirname(manifest_path);
  const files = readdirSync(folder, { withFileTypes: true }).filter(
    (entry) => entry.isFile() && /^(licen[sc]e|copying|copyright|notice)/i.test(entry.name),
  );
  const texts = files.map(({ name }) => readFileSync(join(folder, name), "utf8").trim());
  return texts.length > 0 ? texts : [`Under ${license}. See ${repository}`];
}

/** Each text once, after the crates that it covers. */
export function thirdPartyLicences(platform) {
  const covered = new Map();
  for (const crate of linkedCrates(platform)) {
    for (const text of textsOf(crate)) covered.set(text, [...(covered.get(text) ?? []), crate.name]);
  }
  return [...covered].map(([text, names]) => `==== ${names.join(", ")}\n\n${text}\n`).join("\n");
}
