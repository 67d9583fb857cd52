// The package as other projects meet it: installed, compiled against, imported and aliased.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import ts from "typescript";
import { expect, test } from "vitest";
import { KEY } from "../support/parity.mjs";
import { scriptedServer } from "../support/server.mjs";
import { scratchFolder } from "../support/settings.mjs";

const root = fileURLToPath(new URL("../../", import.meta.url));
const require = createRequire(import.meta.url);
const ENTRIES = Object.entries(require("abx-native/package.json").exports)
  .filter(([, entry]) => entry.types)
  .map(([path, { types }]) => [join("abx-native", path), join(root, types)]);

/** A project of these files, with the package installed. Gives its folder, and a way to run Node there. */
function project(files = {}) {
  const folder = scratchFolder();
  const place = (name) => (mkdirSync(dirname(join(folder, name)), { recursive: true }), join(folder, name));
  symlinkSync(root, place("node_modules/abx-native"));
  for (const name of ["@types", "vitest"]) symlinkSync(join(root, "node_modules", name), place(`node_modules/${name}`));
  for (const [name, content] of Object.entries(files)) writeFileSync(place(name), content);
  const node = (args, env) =>
    new Promise((resolve) => {
      const options = { cwd: folder, env: { ...process.env, HOME: folder, ...env } };
      execFile(process.execPath, args, options, (error, stdout, stderr) =>
        resolve({ code: error ? error.code : 0, stdout, stderr }),
      );
    });
  return { folder, node };
}

const outcome = (code, stdout = "", stderr = "") => ({ code, stdout, stderr });

test("examples/cli compiles strictly, and exits with the code of what it catches", { timeout: 120_000 }, async () => {
  // The example leaves this entry out, and its classes must be interchangeable with the others'.
  const { folder, node } = project({
    "src/seam.ts": `import { FileInfo, StreamReader } from "abx-native";
      import { FilesystemProtocol, HttpClient, loadConfig, Response } from "abx-native/protocol";
      import { _parseFileInfo, ApiKeyAuth, MockTransport, TransportConfig } from "abx-native/testing";
      export const config: TransportConfig = loadConfig();
      export const files = new FilesystemProtocol(new HttpClient(new TransportConfig(), new ApiKeyAuth("key")));
      export const info: FileInfo = _parseFileInfo({});
      export const reader: Promise<StreamReader<unknown>> = files.watchDir("", null, { path: "" });
      export const transport = new MockTransport((request) => new Response(200, { request }));`,
  });
  for (const name of ["src", "package.json", "tsconfig.json"])
    cpSync(join(root, "examples/cli", name), join(folder, name), { recursive: true });
  expect(await node([require.resolve("typescript/bin/tsc")])).toEqual(outcome(0));

  const local = (...args) => node(["build/main.js", ...args], { ABX_PROVIDER: "local" });
  const id = (await local("create")).stdout.trim();
  expect(await local("exec", id, "echo out; echo err >&2; echo hi > note; exit 7")).toEqual(
    outcome(7, "out\n", "err\n"),
  );
  expect(await local("cat", id, "note")).toEqual(outcome(0, "hi\n"));
  expect(await local("cat", id, "/missing")).toEqual(
    outcome(4, "", "File or directory not found in the sandbox: /missing\n"),
  );
  expect(await local("kill", id)).toEqual(outcome(0));
  expect(await local("kill", id)).toEqual(outcome(0, "", `warn: Sandbox ${id} not found (already killed?)\n`));
  expect(await local("cat", id, "note")).toEqual(outcome(4, "", "That sandbox is gone. Create another.\n"));
  expect(await local("cat")).toEqual(outcome(1, "", expect.stringMatching(/^\[E9001] .*\n {2}Suggestion: /)));

  const server = (await scriptedServer()).on("GET /templates", { json: [{ templateID: "base" }] }, { status: 401 });
  mkdirSync(join(folder, ".abx"));
  writeFileSync(join(folder, ".abx/config.toml"), `api_key = "${KEY}"`);
  const templates = () => node(["build/main.js", "templates"], { ABX_SANDBOX_BASE_URL: server.url });
  expect(await templates()).toEqual(outcome(0, "base\n"));
  expect(await templates()).toEqual(outcome(3, "", expect.stringMatching(/^\[E1001] /)));
});

test.each(ENTRIES)("%s exports what it declares, the same to import and require", async (entry, typings) => {
  const program = ts.createProgram([typings], { noLib: true, noResolve: true, types: [] });
  const checker = program.getTypeChecker();
  const isValue = (symbol) =>
    !symbol.declarations.some(ts.isTypeOnlyExportDeclaration) &&
    (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol).flags & ts.SymbolFlags.Value;
  const declared = checker
    .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(typings)))
    .filter(isValue)
    .map((symbol) => symbol.name);
  expect(declared.toSorted()).toEqual(Object.keys(require(entry)).toSorted());

  const compare = `import * as imported from "${entry}";
    import { createRequire } from "node:module";
    const required = createRequire(process.cwd() + "/")("${entry}");
    console.log(Object.keys(required).filter((name) => imported[name] !== required[name]));`;
  expect(await project().node(["--input-type=module", "-e", compare])).toEqual(outcome(0, "[]\n"));
});

test("a name is one class in every entry, but for the two NetworkErrors", () => {
  const [index, protocol, testing] = ["", "/protocol", "/testing"].map((path) => require(`abx-native${path}`));
  expect(Object.keys(protocol).filter((name) => protocol[name] !== testing[name])).toEqual([]);
  expect(Object.keys(index).filter((name) => name in testing && index[name] !== testing[name])).toEqual([
    "NetworkError",
  ]);
});

test("the alias in docs/parity.md points a suite at the package", { timeout: 120_000 }, async () => {
  const [, config] = readFileSync(join(root, "docs/parity.md"), "utf8").match(/```js\n(\/\/ vitest\.config.*?)```/s);
  const { node } = project({
    "vitest.config.mjs": config,
    "src/models/errors.ts": `export { SandboxNotFoundError } from "abx-native";`,
    "src/cli/connect.ts": `export { Sandbox } from "../api/sandbox.js";`,
    "tests/protocol/old.test.ts": `import { expect, test } from "vitest";
      import { Sandbox } from "../../src/cli/connect.js";
      import { SandboxNotFoundError } from "../../src/models/errors.js";
      import { _setDefaultTransportFactory, MockTransport, Response } from "../../src/transport/http.js";
      test("old", async () => {
        _setDefaultTransportFactory(() => new MockTransport(() => new Response(404)));
        await expect(Sandbox.connect("sbx-1", { api_key: "key" })).rejects.toBeInstanceOf(SandboxNotFoundError);
      });`,
  });
  const { code, stdout, stderr } = await node([join(root, "node_modules/vitest/vitest.mjs"), "run"], { NO_COLOR: "1" });
  expect([code, stdout], stderr).toEqual([0, expect.stringContaining("1 passed")]);
});
