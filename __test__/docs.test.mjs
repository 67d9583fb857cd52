// The manual's examples have to run. Those that install, test or measure the package are what CI itself does.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, resolve } from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { BIN, surroundings } from "./support/cli.mjs";
import { scratch } from "./support/target.mjs";

const run = (program, args, options) => promisify(execFile)(program, args, { timeout: 25_000, ...options });

const pages = ["README.md", ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))];
const blocks = (page, language) =>
  [...readFileSync(page, "utf8").matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm"))].map(
    ([, code]) => code,
  );
const examples = (language, mark) =>
  pages.flatMap((page) =>
    blocks(page, language)
      .filter((code) => code.includes(mark))
      .map((code, i) => [`${page}, ${language} example ${i + 1}`, code]),
  );

/** A folder in which the package is installed, and which holds `files`. */
function project(files) {
  const cwd = scratch();
  mkdirSync(`${cwd}/node_modules/.bin`, { recursive: true });
  symlinkSync(process.cwd(), `${cwd}/node_modules/abx-native`);
  symlinkSync(resolve("node_modules/e2b"), `${cwd}/node_modules/e2b`);
  symlinkSync(BIN, `${cwd}/node_modules/.bin/abx-native`);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(`${cwd}/${name}`), { recursive: true });
    writeFileSync(`${cwd}/${name}`, content);
  }
  return surroundings({ cwd, env: { PATH: `${cwd}/node_modules/.bin:${process.env.PATH}` } });
}

test.for(examples("js", 'from "abx-native'))("%s", async ([, code]) => {
  const { cwd } = project({ "example.mjs": code });
  const { stdout } = await run(process.execPath, ["example.mjs"], { cwd });
  // A comment after `console.log` is what it prints.
  for (const [, printed] of code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)) expect(stdout).toContain(printed);
});

test.for(examples("json", "mcpServers"))("%s", async ([, code]) => {
  const filled = code.replace("/path/to/the/clone", process.cwd()).replace("/path/to/project", scratch());
  const client = new Client({ name: "manual", version: "1" });
  await client.connect(new StdioClientTransport({ ...JSON.parse(filled).mcpServers.sandbox, env: process.env }));
  onTestFinished(() => client.close());
  const { content } = await client.callTool({ name: "run_command", arguments: { command: "echo $((6 * 7))" } });
  expect(content[0].text).toContain("42");
});

test("the command's example", async () => {
  const where = project({ "package.json": '{ "scripts": { "test": "echo passed in $PWD" } }', "src/a": "1\n2\n" });
  const { stdout } = await run("sh", ["-ec", blocks("docs/cli.md", "sh")[0]], where);
  expect(stdout).toMatch(/passed in \/work[^]*2 src\/a/);
});

test("serve's example", async () => {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const script = blocks("docs/serve.md", "sh")[0].replaceAll("3000", probe.address().port);
  await promisify(probe.close).call(probe);
  const agent = `import { Sandbox } from "e2b";
    while (!(await fetch(process.env.E2B_API_URL).catch(() => false)));
    const sandbox = await Sandbox.create();
    console.log((await sandbox.commands.run("echo $((6 * 7))")).stdout);
    await sandbox.kill();`;
  const { stdout } = await run("sh", ["-c", `${script}kill $!; wait`], project({ "my-agent.mjs": agent }));
  expect(stdout).toMatch(/^42$/m);
});

test.for([
  ["sh", ".env", 30],
  ["toml", "config.toml", 60],
])("the %s example of settings", async ([language, name, http_timeout]) => {
  const { cwd, env } = project({ [`.abx/${name}`]: blocks("docs/configuration.md", language)[0] });
  const show = `const { api_key, region, http_timeout } = require("abx-native/protocol").loadConfig();
    JSON.stringify({ api_key, region, http_timeout })`;
  const { stdout } = await run(process.execPath, ["-p", show], { cwd, env: { HOME: cwd, PATH: env.PATH } });
  expect(JSON.parse(stdout)).toEqual({ api_key: "sk-example", region: "cn-shanghai", http_timeout });
});

test("the quick start", async () => {
  const env = { ...process.env, TMPDIR: scratch() };
  const { stdout } = await run(process.execPath, ["examples/quickstart.mjs"], { env });
  expect(stdout).toMatch(/keeps accents[^]*which says: # pass 3[^]*\[E4001\]/);
});
