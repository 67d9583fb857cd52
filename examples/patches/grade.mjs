// Grades patches to a small repository, each in a confined sandbox of its own. It needs Linux and git, and no network.
import { cp, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Eval, formatRun, Scorers } from "abx-native/eval";
import { createSandboxBackend } from "abx-native/sandbox";

const CANDIDATES = ["sorts-a-copy", "sorts-in-place", "sorts-as-text", "stale", "rewrites-the-tests", "exits-early"];
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

async function passesChecks(patch) {
  const workDir = await mkdtemp(join(tmpdir(), "patch-"));
  await cp(here("repo"), workDir, { recursive: true });
  // Read-only, so that no patch passes by changing what it is checked with.
  const checks = { host: join(workDir, "checks"), path: join(workDir, "checks") };
  const sandbox = createSandboxBackend({ mode: "workspace-write", workDir, mounts: [checks] });
  try {
    await sandbox.writeFile("/tmp/candidate.patch", patch);
    const gate = Scorers.verifyGate({
      sandbox,
      repoDir: workDir,
      failToPass: ["unsorted"],
      passToPass: ["single", "untouched"],
      command: (tests) => `git apply /tmp/candidate.patch && node checks/run.mjs ${tests.join(" ")}`,
    });
    return await gate.score(patch);
  } finally {
    await sandbox.close();
    await rm(workDir, { recursive: true });
  }
}

const run = await Eval.create({
  name: "median",
  dataset: CANDIDATES.map((input) => ({ input })),
  // A real agent would write the patch here.
  agent: ({ input }) => readFile(here(`candidates/${input}.patch`), "utf8"),
  scorers: [{ name: "checks", score: passesChecks }],
}).run();

for (const { input, meanScore } of run.rows) console.log(meanScore === 1 ? "pass" : "fail", input);
console.log(`\n${formatRun(run)}`);
