import { execFile } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { captureArtifact, Eval, Scorers } from "abx-native/eval";
import { LinuxSandbox, LocalSandbox } from "abx-native/sandbox";
import { expect, test } from "vitest";
import { closing, scratch } from "../backends/support.mjs";

const gate = (repoDir, line, rest) =>
  Scorers.verifyGate({ repoDir, failToPass: [], passToPass: [], command: () => line, ...rest }).score("");

test("verifyGate runs both lists in the repository", async () => {
  const sandbox = new LocalSandbox({ workDir: scratch() });
  await sandbox.writeFile("-it's/check", '[ "$*" = "a b c" ]');
  const command = (tests) => ` sh check ${tests.join(" ")}\n`;
  expect(await gate("-it's", "", { sandbox, failToPass: ["a"], passToPass: ["b", "c"], command })).toEqual({
    score: 1,
  });
  expect(await gate("-it's", "sh check", { sandbox })).toEqual({ score: 0, reason: "exit=1" });
});

test("verifyGate says why it failed, and runs nothing outside the repository", async () => {
  const folder = scratch();
  expect(await gate(folder, " \n")).toEqual({ score: 0, reason: "verify_gate_empty_command" });
  expect(await gate(folder, "printf %0300d 0 >&2; false # note")).toEqual({
    score: 0,
    reason: `exit=1 ${"0".repeat(200)}`,
  });
  expect(await gate(join(folder, "absent"), "false || true")).toEqual({
    score: 0,
    reason: expect.stringContaining("absent"),
  });
});

test("a command that could not be run is no verdict, so a resumed run scores it again", async () => {
  const [workDir, path] = [`${scratch()}/later`, `${scratch()}/run.jsonl`];
  const options = { repoDir: ".", failToPass: [], passToPass: [], command: () => "true" };
  const scorers = [Scorers.verifyGate({ ...options, sandbox: new LocalSandbox({ workDir }) })];
  async function score() {
    const evaluation = Eval.create({ name: "outage", dataset: [{ input: "x" }], agent: () => "", scorers });
    const { rows } = await evaluation.run({
      progress: false,
      persist: { path, key: (row) => row.input, resume: true },
    });
    return rows[0].scores[0];
  }
  expect(await score()).toMatchObject({ score: 0, reason: expect.stringMatching(/^verify_gate_not_run: .*later/) });
  await new LocalSandbox().execute(`mkdir '${workDir}'`);
  expect((await score()).score).toBe(1);
});

test("verifyGate ignores CDPATH", async () => {
  const [local, elsewhere] = [new LocalSandbox({ workDir: scratch() }), scratch()];
  await local.execute(`mkdir repo '${elsewhere}/repo' && touch repo/here`);
  const sandbox = { execute: (line) => local.execute(`CDPATH='${elsewhere}'; ${line}`) };
  expect(await gate("repo", "test -e here", { sandbox })).toEqual({ score: 1 });
});

test.each([
  [{ timeoutMs: 50 }, "echo warn >&2; sleep 30", /^exit=124 .*timed out/],
  [{ maxOutputBytes: 9 }, "echo warn >&2; printf %099d 0", /^exit=1 .*maxOutputBytes/],
  [{ maxOutputBytes: 9 }, "printf %099d 0; false", /^exit=\d+ .*maxOutputBytes/],
])("verifyGate names the limit in %j", async (limit, line, reason) => {
  const sandbox = new LocalSandbox(limit);
  expect(await gate(scratch(), line, { sandbox })).toEqual({ score: 0, reason: expect.stringMatching(reason) });
});

test("captureArtifact gives a patch that applies, or says that it has none", async () => {
  const workDir = scratch();
  const sandbox = new LocalSandbox({ workDir });
  await expect(captureArtifact(sandbox, "absent")).rejects.toThrow(/^captureArtifact failed: .*absent/);
  await sandbox.execute(
    "git init -q && git config color.ui always && echo old > text && printf '\\0a' > binary && git add .",
  );
  expect(await captureArtifact(sandbox, workDir)).toEqual({ diff: "", applies: false });
  await sandbox.execute("echo new > text && printf '\\0b' > binary");
  expect(await captureArtifact(sandbox, ".")).toEqual({
    diff: expect.stringContaining("\n-old\n+new\n"),
    applies: true,
  });
  await expect(captureArtifact(new LocalSandbox({ maxOutputBytes: 9 }), workDir)).rejects.toThrow("maxOutputBytes");
  await sandbox.uploadFile("text", Buffer.from("café\n", "latin1"));
  expect((await captureArtifact(sandbox, ".")).applies).toBe(false);
});

const onLinux = test.skipIf(process.platform !== "linux");

onLinux("captureArtifact needs no write to .git", async () => {
  const workDir = scratch();
  await new LocalSandbox({ workDir }).execute("git init -q && echo old > text && git add .");
  const sandbox = closing(new LinuxSandbox({ workDir }, { mode: "workspace-write" }));
  await sandbox.writeFile("text", "new\n");
  expect(await captureArtifact(sandbox, workDir)).toEqual({ diff: expect.stringContaining("+new"), applies: true });
});

onLinux("the example grades its patches", async () => {
  const example = fileURLToPath(new URL("../../examples/patches/grade.mjs", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [example]);
  expect(stdout.match(/^(pass|fail) .*/gm)).toEqual([
    "pass sorts-a-copy",
    "fail sorts-in-place",
    "fail sorts-as-text",
    "fail stale",
    "fail rewrites-the-tests",
    "fail exits-early",
  ]);
  expect(stdout).toContain("Read-only file");
});
