// What the behavioural suite runs against: a local sandbox, or the envd at ABX_TEST_ENVD_URL.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Sandbox } from "abx-native";
import { test as base, expect, onTestFinished } from "vitest";
import { scriptedServer } from "./server.mjs";

const { ABX_TEST_ENVD_URL: envdUrl, ABX_TEST_ENVD_TOKEN: envdAccessToken } = process.env;

export const isLocal = !envdUrl;

async function open() {
  if (isLocal) return Sandbox.create({ provider: "local" });
  // A bare envd has no platform, so a scripted one hands out the sandbox.
  const platform = await scriptedServer();
  platform.on("POST /sandboxes", { status: 201, json: { sandboxID: "bare", envdAccessToken } });
  return Sandbox.create({ provider: "e2b", api_key: "unused", api_url: platform.url, sandbox_url: envdUrl });
}

/** A folder on this machine, removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "abx-scratch-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Gives each test a `sandbox`, its `commands` and `files`, and `dir`, an empty folder in it. */
export const test = base.extend({
  // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
  sandbox: async ({}, use) => {
    const sandbox = await open();
    await use(sandbox);
    if (isLocal) return sandbox.kill();
    for (const { pid } of await sandbox.commands.list()) await sandbox.commands.kill(pid).catch(() => {});
  },
  commands: ({ sandbox }, use) => use(sandbox.commands),
  files: ({ sandbox }, use) => use(sandbox.files),
  dir: async ({ commands }, use) => use((await commands.run("mktemp -d")).stdout.trim()),
});

/** For what a local sandbox promises beyond envd. */
export const localTest = isLocal ? test : test.skip;

export const failure = (promise) =>
  promise.then(
    () => expect.unreachable("it did not fail"),
    (error) => error,
  );

/** Waits until no process in the sandbox has `marker` among its arguments. */
export async function expectGone(commands, marker) {
  const running = async () => (await commands.run("cat /proc/[0-9]*/cmdline")).stdout.includes(marker);
  await expect.poll(running, { timeout: 5000 }).toBe(false);
}

/** Reads until the output holds `text`, and leaves the reader open. */
export async function readUntil(handle, text) {
  let seen = "";
  while (!seen.includes(text)) {
    const { done, value } = await handle.next();
    if (done) throw new Error(`the output ended without ${JSON.stringify(text)}: ${JSON.stringify(seen)}`);
    seen += value.data;
  }
  return seen;
}
