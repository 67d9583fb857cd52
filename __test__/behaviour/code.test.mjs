import { CapabilityNotSupportedError, CodeExecutionError, ValueError } from "abx-native";
import { expect } from "vitest";
import { failure, localTest, test } from "../support/target.mjs";

test("runCode runs Python, JavaScript and shell, and the code stays text", async ({ sandbox }) => {
  const text = `$(id) \`id\` 'a' "b" %s \\n é\nEOF`;
  const snippets = {
    python: `print(${JSON.stringify(text)})`,
    javascript: `console.log(${JSON.stringify(text)})`,
    shell: `cat <<'END'\n${text}\nEND`,
  };
  for (const [language, code] of Object.entries(snippets)) {
    expect(await sandbox.runCode(code, { language })).toMatchObject({ text, stderr: "", exit_code: 0 });
  }
});

test("code that fails gives its exit code, and long code runs", async ({ sandbox }) => {
  expect(await sandbox.runCode("1 / 0")).toMatchObject({
    exit_code: 1,
    stderr: expect.stringContaining("ZeroDivision"),
  });
  const long = `import os; print(len("${"é".repeat(1_500_000)}"), os.environ["X"])`;
  expect((await sandbox.runCode(long, { envs: { X: "y" } })).text).toBe("1500000 y");
});

localTest("code imports from the home folder, and leaves no file", async ({ sandbox, files }) => {
  await files.writeMany([
    { path: "mine.py", content: "n = 1" },
    { path: "mine.js", content: "exports.n = 2" },
  ]);
  expect((await sandbox.runCode("import mine; print(mine.n)", { envs: { PYTHONDONTWRITEBYTECODE: "1" } })).text).toBe(
    "1",
  );
  expect((await sandbox.runCode("console.log(require('./mine').n)", { language: "javascript" })).text).toBe("2");
  await failure(sandbox.runCode("sleep 9", { language: "shell", signal: AbortSignal.timeout(200) }));
  const left = async () => [...(await files.list("/home/user")), ...(await files.list("/tmp"))].map(({ name }) => name);
  await expect.poll(left).toEqual(["mine.js", "mine.py"]);
});

test("TypeScript and R go to their interpreters, and a missing one is named", async ({ sandbox, commands, dir }) => {
  await commands.run("ln -s $(command -v sh) $(command -v cat) $(command -v nice) $(command -v ionice) .", {
    cwd: dir,
  });
  for (const [language, program] of [
    ["typescript", "tsx"],
    ["r", "Rscript"],
  ]) {
    const options = { language, envs: { PATH: dir } };
    const error = await failure(sandbox.runCode("1", options));
    expect([error.constructor, error.message]).toEqual([CodeExecutionError, expect.stringContaining(program)]);
    await commands.run(`cat > ${program}; chmod +x ${program}`, { cwd: dir, stdin: '#!/bin/sh\ncat "$1"' });
    expect((await sandbox.runCode("the code", options)).text).toBe("the code");
  }
});

test("an unknown language and a context are refused", async ({ sandbox }) => {
  expect(await failure(sandbox.runCode("1", { language: "cobol" }))).toBeInstanceOf(ValueError);
  expect(await failure(sandbox.code.createContext())).toBeInstanceOf(CapabilityNotSupportedError);
});
