// Finds the addon and the executable.
import { join } from "node:path";

export const EXECUTABLE = join(__dirname, "abx-native");

export function loadAddon(): unknown {
  try {
    return require("./abx-native.node");
  } catch (cause) {
    const platform = `${process.platform}-${process.arch}`;
    const problem = (cause as Error).message.split("\n")[0];
    throw new Error(
      `Cannot load abx-native's addon on ${platform}: ${problem}. Run \`npm run build\` in the package.`,
      { cause },
    );
  }
}
