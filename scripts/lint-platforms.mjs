// Runs Clippy for other platforms than this one, with no C compiler or SDK of theirs. It needs rustup.
import { binariesOf, TARGETS } from "./binaries.mjs";
import { run } from "./run.mjs";

const named = process.argv.slice(2);
const { packages } = JSON.parse(run("cargo", ["metadata", "--locked", "--format-version=1"], "pipe"));
const { links } = packages.find(({ name }) => name === "ring");

for (const platform of named.length > 0 ? named : ["darwin-arm64", "win32-x64-msvc", "linux-arm64-musl"]) {
  const target = TARGETS[platform];
  const crates = binariesOf(platform).flatMap(({ crate }) => ["-p", crate]);
  // Nothing is linked, so the one build script that compiles C can be skipped.
  const withoutC = `--config=target.${target}.${links}.rustc-link-lib=[]`;
  run("rustup", ["--quiet", "target", "add", target]);
  run("cargo", ["clippy", withoutC, "--locked", "--keep-going", "--target", target, ...crates, "--", "-Dwarnings"]);
}
