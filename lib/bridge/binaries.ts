// The addon and the command.
import { join } from "node:path";
import { ADDON, cannotLoad, COMMAND, findBinaries } from "./locate.js";

const folder = findBinaries();

export const EXECUTABLE = join(folder, COMMAND);

export function loadAddon(): unknown {
  const file = join(folder, ADDON);
  try {
    return require(file);
  } catch (cause) {
    throw cannotLoad(file, cause as Error);
  }
}
