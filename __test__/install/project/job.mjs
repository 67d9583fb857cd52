// The main job, as a user's program does it.
import { Sandbox } from "abx-native";
import { LocalSandbox } from "abx-native/sandbox";

async function main() {
  const sandbox = await Sandbox.create({ provider: "local" });
  await sandbox.files.write("/home/user/hi.sh", 'echo "hi $WHO"');
  const confined = await sandbox.commands.run("sh hi.sh", { env: { WHO: "there" } });
  await sandbox.kill();
  const unconfined = await new LocalSandbox().execute("echo and here");
  process.stdout.write(confined.stdout + unconfined.stdout);
}

main();
