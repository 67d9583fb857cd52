// Which binaries each platform has, and how Cargo makes them.
import { copyFileSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { run } from "./run.mjs";

/** Each platform that has a prebuilt package, by its napi-rs name, with Rust's name for it. */
export const TARGETS = {
  "linux-x64-gnu": "x86_64-unknown-linux-gnu",
  "linux-x64-musl": "x86_64-unknown-linux-musl",
  "linux-arm64-gnu": "aarch64-unknown-linux-gnu",
  "linux-arm64-musl": "aarch64-unknown-linux-musl",
  "darwin-x64": "x86_64-apple-darwin",
  "darwin-arm64": "aarch64-apple-darwin",
  "win32-x64-msvc": "x86_64-pc-windows-msvc",
};

/** `platform` is a key of `TARGETS`, or just `process.platform`. */
export function binariesOf(platform) {
  const daemon = { crate: "abx-sandboxd", target: "abx-native-daemon", file: "abx-native-daemon" };
  return [
    { crate: "abx-native", target: "abx_native", file: "abx-native.node" },
    { crate: "abx-cli", target: "abx-native", file: platform.startsWith("win32") ? "abx-native.exe" : "abx-native" },
    ...(platform.startsWith("linux") ? [daemon] : []),
  ];
}

/** Runs Cargo with `command`, such as `["build", "--release"]`, and puts the binaries in `folder`. */
export function buildBinaries(platform, command, folder) {
  const binaries = binariesOf(platform);
  const crates = binaries.flatMap(({ crate }) => ["-p", crate]);
  const output = run("cargo", [...command, "--locked", ...crates, "--message-format=json-render-diagnostics"], "pipe");
  const messages = output.trim().split("\n").map(JSON.parse);
  mkdirSync(folder, { recursive: true });
  for (const { target, file } of binaries) {
    const { executable, filenames } = messages.findLast((it) => it.filenames && it.target.name === target);
    // By renaming, because a running sandbox or Node process may have the old file mapped.
    const staged = join(folder, `${file}.${process.pid}`);
    copyFileSync(executable ?? filenames[0], staged);
    renameSync(staged, join(folder, file));
  }
}
