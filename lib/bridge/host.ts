// What Rust needs to know of its surroundings. It reads none of this itself: a worker's are not the process's.
import { homedir } from "node:os";
import { join } from "node:path";
import { EXECUTABLE } from "./binaries.js";
import type { Host } from "./native.js";

/** Set by tests. Unset paths follow the home and working folders of the moment. */
export const configPaths: { toml?: string; userEnvs?: string[]; projectEnv?: string } = {};

function userFile(name: string): string {
  try {
    return join(homedir(), ".abx", name);
  } catch {
    // A container's user may have no home folder, and so no settings there.
    return join("/nonexistent", name);
  }
}

export function host(): Host {
  return {
    env: process.env,
    project_env: configPaths.projectEnv ?? ".env",
    user_envs: configPaths.userEnvs ?? [userFile(".env")],
    toml: configPaths.toml ?? userFile("config.toml"),
    executable: EXECUTABLE,
  };
}
