import { spawnSync } from "node:child_process";

/** Gives the stdout, if that is `"pipe"`. A program that fails has said why, so the script just stops. */
export function run(program, args, stdout = "inherit") {
  const result = spawnSync(program, args, {
    stdio: ["ignore", stdout, "inherit"],
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (result.error) {
    const needs = program === "cargo" ? " The build needs Rust and a C compiler." : "";
    console.error(`Cannot run ${program}: ${result.error.message}.${needs}`);
  }
  if (result.status !== 0) process.exit(1);
  return result.stdout;
}
