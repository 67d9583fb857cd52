// A clean environment and three settings files, for one test.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

/** `require` sees the current paths, where `import` sees those from when the module was loaded. */
export const testing = createRequire(import.meta.url)("abx-native/testing");

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "abx-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

function point({ toml, userEnvs, project }) {
  testing._setConfigFile(toml);
  testing._setEnvFileCandidates(userEnvs);
  testing._setProjectEnvFile(project);
  testing.resetConfig();
}

/** `project` is `./.env`, `user` is `~/.abx/.env` and `toml` is `~/.abx/config.toml`. Gives their paths. */
export function useSettings({ env, ...contents } = {}) {
  const folder = scratchFolder();
  const paths = { project: join(folder, ".env"), user: join(folder, "user.env"), toml: join(folder, "config.toml") };
  const saved = {
    toml: testing._CONFIG_FILE,
    userEnvs: testing._ENV_FILE_CANDIDATES,
    project: testing._PROJECT_ENV_FILE,
  };
  for (const [name, content] of Object.entries(contents)) writeFileSync(paths[name], content);
  vi.unstubAllEnvs();
  for (const [name, value] of Object.entries({ ABX_SANDBOX_BASE_URL: undefined, ...env })) vi.stubEnv(name, value);
  point({ ...paths, userEnvs: [paths.user] });
  onTestFinished(() => {
    vi.unstubAllEnvs();
    point(saved);
  });
  return paths;
}
