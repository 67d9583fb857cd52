// Runs one body of tests on each caller (Sandbox in both generations, the protocol classes) and each wire.
import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import { Sandbox, SandboxConfig } from "abx-native";
import {
  ApiKeyAuth,
  EnvdTokenManager,
  FilesystemProtocol,
  HttpClient,
  ProcessProtocol,
  SandboxProtocol,
  setLogHandler,
  TransportConfig,
} from "abx-native/protocol";
import { describe, expect, onTestFinished } from "vitest";
import { seamServer } from "./seam.mjs";
import { frames, scriptedServer, streamOf } from "./server.mjs";

export const KEY = "sk-key-0123456789";
export const TOKEN = "envd-token-0123456789";
export const ID = "sbx-ki";

export const fixture = (name) => JSON.parse(readFileSync(new URL(`../../fixtures/${name}.json`, import.meta.url)));
export const processRpc = (name) => `POST /process.Process/${name}`;
export const filesRpc = (name) => `POST /filesystem.Filesystem/${name}`;
export const OK = { json: {} };

/** The stream of a command that prints `stdout` and exits with 0. */
export const printing = (stdout = "") =>
  streamOf(frames.start(7), ...(stdout ? [frames.stdout(stdout)] : []), frames.end(), frames.trailer());

export const bodies = (server, route) => server.received(route).map((request) => request.json());
export const routes = (server) => server.requests.map((request) => request.route);

/** Asserts that `work`, a promise or a function, fails with exactly this class and these fields. Gives the error. */
export async function failure(work, Class, fields = {}) {
  const error = await (async () => (typeof work === "function" ? work() : work))().then(
    (value) => expect.fail(`expected ${Class.name}, got ${inspect(value)}`),
    (thrown) => thrown,
  );
  expect(error.constructor, String(error)).toBe(Class);
  expect(Object.fromEntries(Object.keys(fields).map((key) => [key, error[key]]))).toEqual(fields);
  return error;
}

/** The log's lines, as `[level, message]`, until the test ends. */
export function captureLog(level) {
  const lines = [];
  setLogHandler((...line) => lines.push(line), level);
  onTestFinished(() => setLogHandler(null));
  return lines;
}

export const infoOf = (server, more) => ({ sandboxID: ID, envdAccessToken: TOKEN, envdUrl: server.url, ...more });
/** Without retries, as on the seam: __test__/faults covers those. */
export const signIn = (server, more) => ({ api_key: KEY, api_url: server.url, max_retries: 0, ...more });

/** A `Sandbox` on `server`, whose record of requests then starts afresh. */
export async function sandboxOn(server, info, options) {
  server.on(`GET /sandboxes/${ID}`, { json: infoOf(server, info) });
  const sandbox = await Sandbox.connect(ID, signIn(server, options));
  server.requests.length = 0;
  return sandbox;
}

export function clientOn(server, { auth = new ApiKeyAuth(KEY), ...settings } = {}) {
  return new HttpClient(new TransportConfig({ api_url: server.url, ...settings }), auth);
}

/** What the protocol classes take before their options. */
export const envdOf = (server) => [server.url, new EnvdTokenManager(TOKEN, ID)];

const throughSandbox = (envdVersion) => async (server, options) => {
  const sandbox = await sandboxOn(server, { envdVersion }, options);
  const access = signIn(server, { ...options, ...(options?.auth && { api_key: null }) });
  const { commands, files } = sandbox;
  const statics = {
    create: (more) => Sandbox.create({ ...access, ...more }),
    connect: (id) => Sandbox.connect(id, access),
    list: () => Sandbox.list(access),
    killById: (id) => Sandbox.killById(id, access),
  };
  return { sandbox, commands, files, statics };
};

/** The protocol classes, under `Sandbox`'s names. */
async function throughProtocols(server, options) {
  const [client, envd] = [clientOn(server, options), envdOf(server)];
  const [platform, process, fs] = [SandboxProtocol, ProcessProtocol, FilesystemProtocol].map((P) => new P(client));
  const start = ([cmd, ...args], more) => process.start(...envd, { cmd, args, ...more });
  const onPath = (method) => (path) => fs[method](...envd, { path });
  const onId = (method) => platform[method].bind(platform, ID);
  return {
    sandbox: {
      ...Object.fromEntries(["kill", "setTimeout", "pause", "resume", "isRunning"].map((name) => [name, onId(name)])),
      refreshInfo: onId("getInfo"),
    },
    statics: {
      create: ({ envs } = {}) => platform.create(new SandboxConfig({ env_vars: envs })),
      connect: (id) => platform.connect(id),
      list: () => platform.list(),
      killById: (id) => platform.kill(id),
    },
    commands: {
      start,
      async *stream(argv, more) {
        yield* await start(argv, more);
      },
      run: async (argv, more) => ({ stdout: (await (await start(argv, more)).collect()).map((c) => c.data).join("") }),
      connect: (pid) => process.connectToProcess(...envd, { pid }),
      list: () => process.listProcesses(...envd),
      kill: (pid) => process.kill(...envd, { pid }),
      sendSignal: (pid, signal) => process.sendSignal(...envd, { pid, signal }),
      sendInput: (pid, data) => process.sendInput(...envd, { pid, data }),
      sendStdin: (pid, data) => process.sendStdin(...envd, { pid, data }),
    },
    files: {
      getInfo: onPath("stat"),
      list: onPath("listDir"),
      exists: onPath("exists"),
      makeDir: onPath("makeDir"),
      remove: onPath("remove"),
      read: onPath("readText"),
      readBytes: onPath("downloadFile"),
      watch: onPath("watchDir"),
      write: (path, content) => fs.uploadFile(...envd, { path, content }),
      move: (source, destination) => fs.move(...envd, { source, destination }),
    },
  };
}

export const WIRES = [
  ["through the seam", seamServer],
  ["on a socket", scriptedServer],
];

export const CALLERS = [
  ["Sandbox, generation 1", throughSandbox("0.5.2")],
  ["Sandbox, generation 2", throughSandbox("0.6.0")],
  ["protocol classes", throughProtocols],
];

export async function openWith(serve, call, options) {
  const server = await serve();
  return { server, direct: call === throughProtocols, ...(await call(server, options)) };
}

/** `body(serve)` declares tests, once for each wire. */
export function onEachWire(body) {
  describe.each(WIRES)("%s", (_, serve) => body(serve));
}

/** `body(open)` declares tests, once for each wire and caller. `direct` says that the caller is the protocol classes. */
export function inEachWay(body) {
  onEachWire((serve) => describe.each(CALLERS)("%s", (_, call) => body((options) => openWith(serve, call, options))));
}

/** For a check that waits on a real socket: all callers wait at the same time. */
export function withAllCallers(serve, check, options) {
  return Promise.all(CALLERS.map(async ([, call]) => check(await openWith(serve, call, options))));
}
