// Each side of the comparison, behind the same verbs. A side imports its library only when it is opened.
import { exec, execFile, spawn } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import { createReadStream, createWriteStream, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";

const KEY = "e2b_0123456789abcdef";
const STDIN_PIECE = 1 << 20;

async function abx(options) {
  const { Sandbox } = await import("abx-native");
  const sandbox = await Sandbox.create(options);
  const { files, commands, network } = sandbox;
  const next = (reader) => async () => (await reader.next()).value;
  return {
    sandbox,
    another: () => Sandbox.create(options),
    stat: (path) => files.getInfo(path),
    list: (path) => files.list(path),
    makeDir: (path) => files.makeDir(path),
    run: async (line) => (await commands.run(line)).stdout,
    feed: async (line, stdin) => (await commands.run(line, { stdin })).stdout,
    write: (path, data) => files.write(path, data),
    read: (path) => files.readBytes(path),
    readStream: (path) => files.readStream(path),
    writeMany: (list) => files.writeMany(list),
    upload: (local, remote) => files.upload(local, remote),
    download: (remote, local) => files.download(remote, local),
    uploadDir: (local, remote) => files.uploadDir(local, remote),
    downloadDir: (remote, local) => files.downloadDir(remote, local),
    fetch: (port, path) => network.fetch(port, path),
    async watch(path) {
      const event = next(await files.watch(path));
      return async () => (await event()).path;
    },
    async terminal() {
      const terminal = await sandbox.getTerminal();
      return { send: (text) => terminal.send(text), receive: next(terminal.outputStream()) };
    },
  };
}

const cloud = ({ api, envd }) => ({ api_key: KEY, api_url: api, domain: "localhost", metadata: { envd } });

async function protocol(urls) {
  const { ApiKeyAuth, EnvdTokenManager, FilesystemProtocol, HttpClient, loadConfig } =
    await import("abx-native/protocol");
  const files = new FilesystemProtocol(new HttpClient(loadConfig({ api_url: urls.api }), new ApiKeyAuth(KEY)));
  const token = new EnvdTokenManager("token", "canned");
  return { stat: (path) => files.getInfo(urls.envd, token, { path }) };
}

/** Turns a callback's values into a function that awaits the next one. */
function queue() {
  const emitter = new EventEmitter();
  const values = on(emitter, "value");
  return { put: (value) => emitter.emit("value", value), take: async () => (await values.next()).value[0] };
}

async function e2b({ api, envd }) {
  const { Sandbox } = await import("e2b");
  const { files, commands, pty, sandboxId } = await Sandbox.create({
    apiKey: KEY,
    apiUrl: api,
    sandboxUrl: envd,
    domain: "localhost",
  });
  const readStream = (path) => files.read(path, { format: "stream" });
  return {
    stat: (path) => files.getInfo(path),
    list: (path) => files.list(path),
    makeDir: (path) => files.makeDir(path),
    run: async (line) => (await commands.run(line)).stdout,
    write: (path, data) => files.write(path, data),
    read: (path) => files.read(path, { format: "bytes" }),
    readStream,
    writeMany: (list) => files.writeFiles(list.map(({ path, content }) => ({ path, data: content }))),
    upload: (local, remote) => files.write(remote, Readable.toWeb(createReadStream(local))),
    download: async (remote, local) => pipeline(await readStream(remote), createWriteStream(local)),
    fetch: (port, path) => fetch(envd + path, { headers: { "E2b-Sandbox-Id": sandboxId, "E2b-Sandbox-Port": port } }),
    async feed(line, bytes) {
      const command = await commands.run(line, { background: true, stdin: true });
      for (let at = 0; at < bytes.length; at += STDIN_PIECE) {
        await commands.sendStdin(command.pid, bytes.subarray(at, at + STDIN_PIECE));
      }
      await commands.closeStdin(command.pid);
      return (await command.wait()).stdout;
    },
    uploadDir(local, remote) {
      const found = readdirSync(local, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
      const paths = found.map(({ parentPath, name }) => join(parentPath, name));
      return files.writeFiles(
        paths.map((path) => ({ path: join(remote, relative(local, path)), data: readFileSync(path) })),
      );
    },
    // One archive, since a read for each file is far slower.
    async downloadDir(remote, local) {
      await commands.run(`tar -cf /tmp/folder.tar -C ${remote} .`);
      mkdirSync(local);
      const tar = spawn("tar", ["-xf", "-", "-C", local]);
      await Promise.all([once(tar, "exit"), readStream("/tmp/folder.tar").then((body) => pipeline(body, tar.stdin))]);
    },
    async watch(path) {
      const { put, take } = queue();
      await files.watchDir(path, (event) => put(event.name), { timeoutMs: 0 });
      return take;
    },
    async terminal() {
      const { put, take } = queue();
      const onData = (bytes) => put(Buffer.from(bytes).toString());
      const { pid } = await pty.create({ cols: 80, rows: 24, onData, timeoutMs: 0 });
      return { send: (text) => pty.sendInput(pid, Buffer.from(text)), receive: take };
    },
  };
}

/** The least that a call can cost in JS: no models, retries or error mapping. */
async function undici({ envd }) {
  const { Pool } = await import("undici");
  const pool = new Pool(envd);
  const headers = { "content-type": "application/json", "x-access-token": "token" };
  async function call(rpc, path) {
    const body = JSON.stringify({ path });
    return (await pool.request({ method: "POST", path: `/filesystem.Filesystem/${rpc}`, headers, body })).body.json();
  }
  return {
    stat: async (path) => (await call("Stat", path)).entry,
    list: async (path) => (await call("ListDir", path)).entries,
  };
}

async function sandboxRuntime() {
  const { SandboxManager } = await import("@anthropic-ai/sandbox-runtime");
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
  });
  return {
    async run(line) {
      const { stdout } = await promisify(exec)(await SandboxManager.wrapWithSandbox(line));
      SandboxManager.cleanupAfterCommand();
      return stdout;
    },
    close: () => SandboxManager.reset(),
  };
}

const BWRAP_OPTIONS = "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp";

function bwrap() {
  return { run: async (line) => (await promisify(execFile)("bwrap", `${BWRAP_OPTIONS} ${line}`.split(" "))).stdout };
}

/** A command line, started by Node as its package's `bin` is. */
const commandLine =
  (bin, args) =>
  ({ api }) => {
    const env = { ...process.env, E2B_API_URL: api, E2B_API_KEY: KEY, NO_UPDATE_NOTIFIER: "1" };
    const argv = [join(import.meta.dirname, "..", bin), ...args.split(" ")];
    return { listSandboxes: async () => (await promisify(execFile)(process.execPath, argv, { env })).stdout };
  };

async function local() {
  const client = await abx({ provider: "local" });
  return { ...client, close: () => client.sandbox.kill() };
}

/** The same line, in the same shell, as a backend runs. */
function shell(program, ...args) {
  return { run: async (line) => (await promisify(execFile)(program, [...args, "-c", line])).stdout };
}

async function backend(make) {
  const sandbox = make(await import("abx-native/sandbox"));
  return { run: async (line) => (await sandbox.execute(line)).stdout, close: () => sandbox.close() };
}

async function scorers() {
  const { Eval, Scorers } = await import("abx-native/eval");
  const { score } = Scorers.levenshtein({ caseSensitive: true });
  const options = {
    name: "bench",
    scorers: [Scorers.exactMatch(), Scorers.levenshtein()],
    agent: ({ input }) => input,
  };
  return {
    similarity: (a, b) => score(a, b).score,
    evaluate: (dataset, persist) => Eval.create({ ...options, dataset }).run({ persist, progress: false }),
  };
}

async function fastestLevenshtein() {
  const { distance } = await import("fastest-levenshtein");
  return { similarity: (a, b) => 1 - distance(a, b) / Math.max(a.length, b.length) };
}

/** `needs` are the programs that a side cannot run without. */
export const SIDES = {
  abx: { open: (urls) => abx({ provider: "e2b", sandbox_url: urls.envd, ...cloud(urls) }) },
  json: { label: "`Sandbox`, JSON", open: (urls) => abx({ provider: "alicloud-express", ...cloud(urls) }) },
  protocol: { open: protocol },
  local: { open: local },
  cli: { open: commandLine("dist/bin.js", "list --provider e2b --json") },
  e2bCli: {
    label: "`@e2b/cli`",
    open: commandLine("node_modules/@e2b/cli/dist/index.js", "sandbox list --format json"),
  },
  e2b: { label: "`e2b`", open: e2b },
  // The SDK has no call for a sandbox's ports, so its users send the gateway's headers themselves.
  fetch: { label: "Node's `fetch`", open: e2b },
  undici: { label: "`undici`", open: undici },
  srt: { label: "`sandbox-runtime`", open: sandboxRuntime, needs: ["bwrap", "socat", "rg"] },
  bwrap: { label: "`execFile` of `bwrap`", open: bwrap, needs: ["bwrap"] },
  localBackend: { open: () => backend(({ LocalSandbox }) => new LocalSandbox()) },
  linuxBackend: { open: () => backend(({ LinuxSandbox }) => new LinuxSandbox({}, { mode: "workspace-write" })) },
  sh: { label: "`execFile` of `sh`", open: () => shell("/bin/sh") },
  bwrapSh: {
    label: "`execFile` of `bwrap`",
    open: () => shell("bwrap", ...BWRAP_OPTIONS.split(" "), "/bin/sh"),
    needs: ["bwrap"],
  },
  scorers: { open: scorers },
  levenshtein: { label: "`fastest-levenshtein`", open: fastestLevenshtein },
};
