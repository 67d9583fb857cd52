// What is meant to work on every platform. The release workflow runs it on each, in an installed package.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Sandbox } from "abx-native";
import { Scorers } from "abx-native/eval";
import { createSandboxBackend, LocalSandbox } from "abx-native/sandbox";

const platform = createServer((_, response) => response.end("[]")).listen(0, "127.0.0.1");
await once(platform, "listening");
const api_url = `http://127.0.0.1:${platform.address().port}`;
assert.deepEqual(await Sandbox.list({ provider: "e2b", api_key: "unused", api_url }), []);
platform.close().closeAllConnections();

const host = new LocalSandbox();
const quoted = await host.execute(`printf '%s\\n' "a  b" '*' 'c\\"d'; echo e >&2; exit 3`);
assert.deepEqual([quoted.stdout, quoted.stderr, quoted.rawExitCode], ['a  b\n*\nc\\"d\n', "e\n", 3]);
assert.equal((await host.execute("sleep 60", { timeoutMs: 100 })).timedOut, true);

assert.equal((await Scorers.levenshtein().score("abcd", "abcx")).score, 0.75);

if (process.platform !== "linux") {
  await assert.rejects(Sandbox.create({ provider: "local" }), /confinement needs Linux/);
  assert.throws(() => createSandboxBackend({ mode: "read-only" }), /confinement needs Linux/);
}
console.log("portable");
