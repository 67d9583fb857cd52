// A Node process that makes the calls its parent sends it, as any user and with any environment.
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";

const [packageFolder, uid] = process.argv.slice(2);
if (Number(uid) !== process.getuid()) {
  process.setgroups([]);
  process.setgid(Number(uid));
  process.setuid(Number(uid));
}

const { Sandbox } = createRequire(`${packageFolder}/package.json`)("abx-native");
const objects = [{ Sandbox, canRun: (tool) => spawnSync(tool, ["--version"]).status === 0 }];

process.on("disconnect", () => process.exit());
process.on("message", async ({ call, object, path, args }) => {
  try {
    const owner = path.slice(0, -1).reduce((value, key) => value[key], objects[object]);
    const value = await owner[path.at(-1)](...args);
    const isHandle = typeof (value?.close ?? value?.cancel) === "function";
    process.send(isHandle ? { call, object: objects.push(value) - 1, id: value.id } : { call, value });
  } catch (error) {
    process.send({ call, error: { type: error.constructor.name, message: error.message, code: error.code } });
  }
});
