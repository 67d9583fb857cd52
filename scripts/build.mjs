// Builds dist/: the addon, the executable, and each entry point with its typings.
//   --dev    use Cargo's dev profile, which builds sooner and runs slower
//   --check  fail if index.d.ts is stale, instead of rewriting it
import { spawnSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { rollup } from "rollup";
import { dts } from "rollup-plugin-dts";

const { values: flags } = parseArgs({ options: { dev: { type: "boolean" }, check: { type: "boolean" } } });
const ENTRIES = {
  index: "target/lib/index",
  protocol: "target/lib/protocol/index",
  testing: "target/lib/testing",
  sandbox: "target/lib/backends/index",
  eval: "target/lib/eval/index",
};
const external = /^node:/;

/** Gives the captured stdout. A program that fails has said why, so the build just stops. */
function run(program, args, stdout = "inherit") {
  const result = spawnSync(program, args, {
    stdio: ["ignore", stdout, "inherit"],
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (result.error)
    console.error(`Cannot run ${program}: ${result.error.message}. The build needs Rust and a C compiler.`);
  if (result.status !== 0) process.exit(1);
  return result.stdout;
}

/** By renaming, because a running sandbox or Node process may have the old file mapped. */
function install(from, name) {
  copyFileSync(from, `dist/${name}.${process.pid}`);
  renameSync(`dist/${name}.${process.pid}`, `dist/${name}`);
}

function buildRust() {
  const args = ["build", "--locked", "-p", "abx-native", "-p", "abx-cli", "--message-format=json-render-diagnostics"];
  const messages = run("cargo", flags.dev ? args : [...args, "--release"], "pipe");
  for (const { target, filenames, executable } of messages.trim().split("\n").map(JSON.parse)) {
    if (target?.name === "abx_native") install(filenames[0], "abx-native.node");
    if (target?.name === "abx-native" && executable) install(executable, "abx-native");
  }
}

/** CommonJS, which the ES module entries only pass on, so that `import` and `require` share one set of classes. */
async function bundleCode() {
  const input = Object.fromEntries(Object.entries(ENTRIES).map(([name, path]) => [name, `${path}.js`]));
  const bundle = await rollup({ input: { ...input, bin: "target/lib/bin.js" }, external });
  const options = { dir: "dist", format: "cjs", chunkFileNames: "shared-[name].js", generatedCode: "es2015" };
  const { output } = await bundle.write(options);
  // To `import` CommonJS, Node loads a lexer that costs more time and memory than we do.
  for (const { name, exports } of output.filter((chunk) => chunk.isEntry && chunk.name in ENTRIES)) {
    const wrapper = `import { createRequire } from "node:module";
const entry = createRequire(import.meta.url)("./${name}.js");
export const { ${exports.join(", ")} } = entry;
export default entry;
`;
    writeFileSync(`dist/${name}.mjs`, wrapper);
  }
  chmodSync("dist/bin.js", 0o755);
}

async function bundleTypings(path) {
  const bundle = await rollup({ input: `${path}.d.ts`, external, plugins: [dts()] });
  const { output } = await bundle.generate({ format: "es" });
  // Each entry's typings stand alone, so a class in two of them must compare by shape.
  const code = output[0].code.replace(/^ *#private;\n/gm, "");
  return `// Generated from lib/ by \`npm run build\`.\n/// <reference types="node" />\n${code}`;
}

mkdirSync("dist", { recursive: true });
buildRust();
run(process.execPath, ["node_modules/typescript/bin/tsc"]);
await bundleCode();
for (const [name, path] of Object.entries(ENTRIES)) {
  const [file, typings] = [name === "index" ? "index.d.ts" : `dist/${name}.d.ts`, await bundleTypings(path)];
  if (name !== "index" || !flags.check) writeFileSync(file, typings);
  else if (readFileSync(file, "utf8") !== typings) throw new Error(`${file} is stale. Run \`npm run build\`.`);
}
