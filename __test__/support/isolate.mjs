// Runs before each test file, so that no test sees the developer's keys, settings or sandboxes, or reaches a real service.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Sandbox } from "abx-native";
import { _setConfigFile, _setEnvFileCandidates, _setProjectEnvFile } from "abx-native/testing";
import { afterAll } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "abx-test-"));

for (const name of Object.keys(process.env)) {
  if (/^(ABX_(?!TEST_)|E2B_|ALICLOUD_|ALIBABA_|HTTPS_PROXY$)/i.test(name)) delete process.env[name];
}
process.env.ABX_STATE_DIR = join(folder, "state");
// Port 9 of loopback, where nothing listens.
process.env.ABX_SANDBOX_BASE_URL = process.env.E2B_API_URL = "http://127.0.0.1:9";
_setConfigFile(join(folder, "config.toml"));
_setEnvFileCandidates([]);
_setProjectEnvFile(join(folder, ".env"));

afterAll(async () => {
  process.env.ABX_STATE_DIR = join(folder, "state");
  const local = { provider: "local" };
  for (const { sandbox_id } of await Sandbox.list(local)) await Sandbox.killById(sandbox_id, local);
  rmSync(folder, { recursive: true, force: true });
});
