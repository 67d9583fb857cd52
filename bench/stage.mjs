// Starts a side's process, with a folder, a server and a daemon that no other has used.
import { execFileSync, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Sandbox } from "abx-native";
import { buildServer, makeCertificate, nodePath } from "./setup.mjs";

const provider = "local";
const serverPath = process.env.ABX_BENCH_SERVER ?? buildServer();
const scratch = mkdtempSync(join(tmpdir(), "abx-bench-"));
const [sides, pem] = ["sides", "canned.pem"].map((name) => join(scratch, name));
const ABX_STATE_DIR = (process.env.ABX_STATE_DIR = join(scratch, "state"));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => clear().finally(() => process.exit(1)));

/** The canned server's arguments, for each thing that can stand at envd's URL. */
const ENVDS = {
  http1: () => [],
  tls() {
    if (!existsSync(pem)) makeCertificate(pem);
    return ["tls", pem];
  },
  async daemon() {
    const { id } = await Sandbox.create({ provider });
    return ["forward", join(ABX_STATE_DIR, "sandboxes", id, "daemon.sock")];
  },
};

/** For `clear`, since a session that fails leaves them running. */
const children = [];

/** A child's next event. Its exit is a failure, which it has explained on stderr. */
function next(child, emitter, event) {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error(`This ended early: ${child.spawnargs.join(" ")}`));
    child.once("exit", fail);
    emitter.once(event, (value) => {
      child.off("exit", fail);
      resolve(value);
    });
  });
}

export async function start({ jobs, envd: kind, node }, side) {
  mkdirSync(sides, { recursive: true });
  const cwd = mkdtempSync(join(sides, `${side}-`));
  const server = spawn(serverPath, await ENVDS[kind](), { stdio: ["pipe", "pipe", "inherit"] });
  const [api, envd] = String(await next(server, server.stdout, "data")).split(/\s/);
  // No key, proxy or setting of the user's reaches a side, so none can lead it away from loopback.
  const env = { PATH: process.env.PATH, HOME: cwd, ABX_STATE_DIR, ...(kind === "tls" && { NODE_EXTRA_CA_CERTS: pem }) };
  const order = JSON.stringify({ jobs, side, urls: { api, envd } });
  const options = { cwd, env, execPath: nodePath(node), execArgv: ["--expose-gc"] };
  const worker = fork(join(import.meta.dirname, "worker.mjs"), [order], options);
  children.push(server, worker);
  await next(worker, worker, "message");
  return {
    side,
    sample(job, ms) {
      worker.send({ job, ms });
      return next(worker, worker, "message");
    },
    async stop() {
      worker.disconnect();
      await once(worker, "exit");
      server.kill();
    },
  };
}

export const touchMemory = () => execFileSync(serverPath, ["touch"]);

/** Not between a job's sides, since ext4 is slow to make files where it has just deleted some. */
export async function clear() {
  for (const child of children.splice(0)) child.kill();
  const left = existsSync(ABX_STATE_DIR) ? await Sandbox.list({ provider }) : [];
  for (const { sandbox_id } of left) await Sandbox.killById(sandbox_id, { provider });
  rmSync(sides, { recursive: true, force: true });
}
