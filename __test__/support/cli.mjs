import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { scratch } from "./target.mjs";

export const BIN = resolve("dist/bin.js");

/** In an empty folder and with an empty home, so that no real settings are read. */
export function surroundings({ env, cwd = scratch() } = {}) {
  return { cwd, env: { ...process.env, HOME: scratch(), ...env } };
}

/** Starts the command. `done` resolves to its exit code or signal, and its output. */
export function start(args, options) {
  const child = spawn(BIN, args, surroundings(options));
  onTestFinished(() => child.kill());
  const collect = (stream) => {
    const chunks = [];
    stream.on("data", (chunk) => chunks.push(chunk));
    return () => buffer(chunks);
  };
  const [stdout, stderr] = [collect(child.stdout), collect(child.stderr)];
  const done = once(child, "close").then(async ([code, signal]) => {
    const bytes = await stdout();
    return { code, signal, bytes, stdout: `${bytes}`, stderr: `${await stderr()}`, json: () => JSON.parse(bytes) };
  });
  return { child, done };
}

export function abx(args, options) {
  const { child, done } = start(args, options);
  child.stdin.on("error", () => {}).end(options?.input);
  return done;
}
