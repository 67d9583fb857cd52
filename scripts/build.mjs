// Builds dist/: the binaries, and each entry point with its typings.
//   --dev      use Cargo's dev profile, which builds sooner and runs slower
//   --check    fail if index.d.ts is stale, instead of rewriting it
//   --no-rust  leave the binaries as they are
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { rollup } from "rollup";
import { dts } from "rollup-plugin-dts";
import { buildBinaries } from "./binaries.mjs";
import { run } from "./run.mjs";

const FLAG = { type: "boolean" };
const { values: flags } = parseArgs({ options: { dev: FLAG, check: FLAG, "no-rust": FLAG } });
const ENTRIES = {
  index: "target/lib/index",
  protocol: "target/lib/protocol/index",
  testing: "target/lib/testing",
  sandbox: "target/lib/backends/index",
  eval: "target/lib/eval/index",
};
const external = /^node:/;

async function bundleCode(input, manualChunks) {
  const bundle = await rollup({ input, external });
  const options = { dir: "dist", format: "cjs", chunkFileNames: "shared-[name].js", generatedCode: "es2015" };
  return (await bundle.write({ ...options, manualChunks })).output;
}

/**
 * The ES module only passes on the CommonJS one, so that `import` and `require` share one set of classes. It does not
 * `import` it: for that Node loads a lexer, which costs more time and memory than we do. Once a bundler has moved it,
 * it asks by the package's name, which is slower.
 */
function writeWrapper({ name, exports }) {
  const byName = name === "index" ? "abx-native" : `abx-native/${name}`;
  const code = `import { createRequire } from "node:module";
const here = import.meta.url ?? __filename;
const entry = createRequire(here)(here.endsWith("/${name}.wrapper.mjs") ? "./${name}.js" : "${byName}");
export const { ${exports.join(", ")} } = entry;
export default entry;
`;
  const typed = name === "index" ? "../index.js" : `./${name}.js`;
  const typings = `import * as entry from "${typed}";\nexport * from "${typed}";\nexport default entry;\n`;
  writeFileSync(`dist/${name}.wrapper.mjs`, code);
  writeFileSync(`dist/${name}.wrapper.d.mts`, typings);
}

async function bundleTypings(path) {
  const bundle = await rollup({ input: `${path}.d.ts`, external, plugins: [dts()] });
  const { output } = await bundle.generate({ format: "es" });
  // Each entry's typings stand alone, so a class in two of them must compare by shape.
  const code = output[0].code.replace(/^ *#private;\n/gm, "");
  return `// Generated from lib/ by \`npm run build\`.\n/// <reference types="node" />\n${code}`;
}

if (!flags["no-rust"]) buildBinaries(process.platform, flags.dev ? ["build"] : ["build", "--release"], "dist");
run(process.execPath, ["node_modules/typescript/bin/tsc"]);

// What an earlier build left would be packed.
mkdirSync("dist", { recursive: true });
for (const name of readdirSync("dist")) if (/\.m?[jt]s$/.test(name)) rmSync(`dist/${name}`);

const inputs = Object.fromEntries(Object.entries(ENTRIES).map(([name, path]) => [name, `${path}.js`]));
// Each file costs an import a quarter of a millisecond, so the small ones that most entries share go together.
const chunks = await bundleCode(inputs, (path) =>
  /bridge.(call|checks|content|handles|host)\.js$/.test(path) ? "bridge" : null,
);
chunks.filter((chunk) => chunk.isEntry).forEach(writeWrapper);
// Apart, so that what it shares with the entries is not one more file for them to load.
await bundleCode({ bin: "target/lib/bin.js" });
chmodSync("dist/bin.js", 0o755);

for (const [name, path] of Object.entries(ENTRIES)) {
  const [file, typings] = [name === "index" ? "index.d.ts" : `dist/${name}.d.ts`, await bundleTypings(path)];
  if (name !== "index" || !flags.check) writeFileSync(file, typings);
  else if (readFileSync(file, "utf8") !== typings) throw new Error(`${file} is stale. Run \`npm run build\`.`);
}
