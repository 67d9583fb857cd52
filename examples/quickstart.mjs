// Tests a small project in a confined sandbox on this machine. `npm start` runs this.
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { FileNotFoundError_, Sandbox } from "abx-native";

const sandbox = await Sandbox.create({ provider: "local" });
try {
  console.log(`Created sandbox ${sandbox.id}. Uploading examples/wordcount and running its tests:\n`);
  await sandbox.files.uploadDir(fileURLToPath(new URL("wordcount", import.meta.url)), "/home/user/wordcount");

  const reporters = [
    "--test-reporter=spec --test-reporter-destination=stdout",
    "--test-reporter=tap --test-reporter-destination=report.tap",
  ];
  const { exit_code } = await sandbox.commands.run(`node --test ${reporters.join(" ")}`, {
    cwd: "/home/user/wordcount",
    on_stdout: (text) => process.stdout.write(text),
    on_stderr: (text) => process.stderr.write(text),
  });
  process.exitCode = exit_code;

  const report = join(mkdtempSync(join(tmpdir(), "abx-quickstart-")), "report.tap");
  await sandbox.files.download("wordcount/report.tap", report);
  console.log(`\nDownloaded ${report}, which says: ${readFileSync(report, "utf8").match(/^# pass.*/m)}`);

  try {
    await sandbox.files.read("wordcount/missing.txt");
  } catch (error) {
    if (!(error instanceof FileNotFoundError_)) throw error;
    console.log(`\nA missing file is a ${error.name}:\n${error}`);
  }
} finally {
  await sandbox.kill();
}
