// What Rust needs to know of its surroundings. It reads none of this itself: a worker's are not the process's.
import { EXECUTABLE } from "./binaries.js";
import type { ConfigFiles, Host } from "./native.js";

/** Set by tests. Unset paths follow the home and working folders of the moment. */
export const configFiles: Partial<ConfigFiles> = {};

export function host(): Host {
  return { env: process.env, executable: EXECUTABLE, ...configFiles };
}
