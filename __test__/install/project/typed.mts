// Checked both as an ES module and, in a copy, as CommonJS.
import { Sandbox } from "abx-native";
import { Scorers } from "abx-native/eval";
import { HttpClient } from "abx-native/protocol";
import { LocalSandbox } from "abx-native/sandbox";
import { _setConfigFile } from "abx-native/testing";

export const used = [Scorers.exactMatch(), HttpClient, _setConfigFile];

export async function main(): Promise<string[]> {
  const sandbox = await Sandbox.create({ provider: "local" });
  // @ts-expect-error -- it would pass if the typings were not found, or were loose.
  await sandbox.commands.run(42);
  return [(await sandbox.commands.run("true")).stdout, (await new LocalSandbox().execute("true")).stdout];
}
