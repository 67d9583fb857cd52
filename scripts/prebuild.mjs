// Builds one platform's binaries for a release, in target/prebuilt/PLATFORM. It needs rustup, and for
// Linux, cargo-zigbuild.
import { buildBinaries, TARGETS } from "./binaries.mjs";
import { run } from "./run.mjs";

/** The first with `posix_spawn_file_actions_addfchdir_np`. */
const OLDEST_GLIBC = "2.29";

const platform = process.argv[2];
if (!Object.hasOwn(TARGETS, platform)) {
  console.error(`Name a platform: ${Object.keys(TARGETS).join(", ")}`);
  process.exit(2);
}
const target = platform.endsWith("-gnu") ? `${TARGETS[platform]}.${OLDEST_GLIBC}` : TARGETS[platform];
const verb = platform.startsWith("linux") ? "zigbuild" : "build";
run("rustup", ["--quiet", "target", "add", TARGETS[platform]]);
buildBinaries(platform, [verb, "--release", "--target", target], `target/prebuilt/${platform}`);
