// A user's project, outside the checkout, and what installs the package into it.
import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { scratch } from "../support/target.mjs";

const libc = process.report.getReport().header.glibcVersionRuntime ? "gnu" : "musl";
export const PLATFORM = `linux-${process.arch}-${libc}`;
export const { version: VERSION } = JSON.parse(readFileSync("package.json", "utf8"));

export const tool = (path) => resolve("__test__/install/tools/node_modules", path);
export const which = (name) =>
  realpathSync(
    execFileSync("sh", ["-c", `command -v ${name}`])
      .toString()
      .trim(),
  );

/** Resolves however the program ends. */
export function outcomeOf(program, args, options) {
  return new Promise((done) =>
    execFile(program, args, options, (error, stdout, stderr) =>
      done({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    ).stdin.end(),
  );
}

/** Gives the stdout, or fails with all that was said. */
export async function succeed(program, args, options) {
  const { code, stdout, stderr } = await outcomeOf(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} ended with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** An empty package, on a machine whose `PATH` has no Rust and whose home has no settings or caches. */
export function newProject() {
  const [folder, bin] = [realpathSync(scratch()), scratch()];
  cpSync("__test__/install/project", folder, { recursive: true });
  cpSync(join(folder, "typed.mts"), join(folder, "typed.cts"));
  writeFileSync(join(folder, "package.json"), '{ "name": "user", "private": true }');
  symlinkSync(process.execPath, join(bin, "node"));
  // The last three are for pnpm's shims.
  for (const name of ["npm", "sh", "sleep", "dirname", "sed", "uname"]) symlinkSync(which(name), join(bin, name));
  const env = { PATH: bin, HOME: scratch(), ABX_STATE_DIR: process.env.ABX_STATE_DIR, DO_NOT_TRACK: "1" };
  Object.assign(env, { npm_config_audit: "false", npm_config_update_notifier: "false" });
  const options = { cwd: folder, env };
  return {
    folder,
    env,
    run: (program, ...args) => succeed(program, args, options),
    attempt: (program, ...args) => outcomeOf(program, args, options),
  };
}

/** Gives the tarballs' paths. */
export async function pack(out, ...flags) {
  mkdirSync(out, { recursive: true });
  await succeed(process.execPath, ["scripts/pack.mjs", "--out", out, ...flags]);
  return readdirSync(out).map((name) => join(out, name));
}

/** An npm registry on loopback that has only these tarballs. `asked` gathers what it is asked for. */
export async function registryOf(tarballs) {
  const [replies, asked] = [new Map(), []];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    response.writeHead(replies.has(url) ? 200 : 404).end(replies.get(url) ?? "{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  for (const path of tarballs) {
    const [bytes, manifest] = [
      readFileSync(path),
      JSON.parse(await succeed("tar", ["xOf", path, "package/package.json"])),
    ];
    const { name, version } = manifest;
    const dist = {
      tarball: `${url}/${name}.tgz`,
      integrity: `sha512-${createHash("sha512").update(bytes).digest("base64")}`,
    };
    const versions = { [version]: { ...manifest, dist } };
    replies.set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
    replies.set(`/${name}.tgz`, bytes);
  }
  return { url, asked };
}
