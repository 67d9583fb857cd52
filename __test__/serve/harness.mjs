// Starts `abx-native serve`, and points E2B's SDK, our client and plain HTTP at it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { createInterface } from "node:readline";
import { buffer, text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Sandbox as Ours } from "abx-native";
import { Sandbox } from "e2b";
import { test as base, beforeEach, expect, onTestFinished } from "vitest";

const executable = fileURLToPath(new URL("../../dist/abx-native", import.meta.url));

export const LOCAL = { provider: "local" };

// A server takes over what earlier ones left.
beforeEach(async () => {
  for (const { sandbox_id } of await Ours.list(LOCAL)) await Ours.killById(sandbox_id, LOCAL);
  for (const { snapshot_id } of await Ours.listSnapshots(LOCAL)) await Ours.deleteSnapshot(snapshot_id, LOCAL);
});

export const mountFlags = (host, path, writable) => ["--mount", `${host}:${path}${writable ? ":rw" : ""}`];
export const allowFlags = (...hosts) => hosts.flatMap((host) => ["--allow", host]);

/** Rejects with what it said, if it exits before it listens. It is stopped when the test ends. */
export async function serve(...flags) {
  const port = flags.includes("--port") ? [] : ["--port", "0"];
  const child = spawn(executable, ["serve", "--json", ...port, ...flags], { stdio: ["ignore", "pipe", "pipe"] });
  const [stderr, closed] = [text(child.stderr), once(child, "close")];
  const lines = [];
  const reader = createInterface(child.stdout).on("line", (line) => lines.push(line));
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    await closed;
    return { lines, stderr: await stderr };
  };
  onTestFinished(() => stop());
  await Promise.race([once(reader, "line"), closed]);
  const { url, api_key: key } = JSON.parse(lines[0] ?? "{}");
  if (!url) throw new Error(`${await stderr}${lines.join("\n")}`);

  const sdk = { apiUrl: url, sandboxUrl: url, apiKey: key, domain: "localhost" };
  const http = (path, options) => send(url + path, options);
  return {
    url,
    key,
    sdk,
    stop,
    http,
    pid: child.pid,
    ours: { provider: "e2b", api_url: url, sandbox_url: url, api_key: key },
    create: ({ template = "base", ...options } = {}) => Sandbox.create(template, { ...sdk, ...options }),
    connect: (id, options) => Sandbox.connect(id, { ...sdk, ...options }),
    ids: async (options) => (await Sandbox.list({ ...sdk, ...options }).nextItems()).map((each) => each.sandboxId),
    api: (method, path, json) => http(path, { method, headers: { "X-API-Key": key }, body: JSON.stringify(json) }),
  };
}

/** Unlike `fetch`, this sends any header, `Host` included. */
export async function send(url, { body, ...options } = {}) {
  const sent = request(url, { agent: false, ...options }).end(body);
  const [[response]] = await Promise.all([once(sent, "response"), once(sent, "finish")]);
  const said = String(await buffer(response));
  const json = response.headers["content-type"] === "application/json" && said ? JSON.parse(said) : undefined;
  return { status: response.statusCode, headers: response.headers, text: said, json };
}

/** The headers that lead to a sandbox's port, with its token. */
export const routed = (sandbox, port = 49983, token = sandbox.envdAccessToken) => ({
  "E2b-Sandbox-Id": sandbox.sandboxId,
  "E2b-Sandbox-Port": port,
  ...(token && { "X-Access-Token": token }),
});

/** Starts a server on port 3000 that answers with the request's headers, and echoes after an upgrade. */
export async function startApp(sandbox) {
  const app = `require("http").createServer((request, reply) => reply.end(JSON.stringify(request.headers)))
    .on("upgrade", (_, socket) => {
      socket.write("HTTP/1.1 101 Switching Protocols\\r\\nConnection: Upgrade\\r\\nUpgrade: echo\\r\\n\\r\\n");
      socket.pipe(socket);
    })
    .listen(3000, "127.0.0.1", () => console.log("listening"))`;
  await sandbox.files.write("app.js", app);
  const handle = await sandbox.commands.run("node app.js", { background: true });
  await eventually(() => handle.stdout).toContain("listening");
  await handle.disconnect();
}

export const eventually = (look) => expect.poll(look, { timeout: 15_000 });

/** Gives each test its own `server`, and a `sandbox` of E2B's SDK on it. */
export const test = base.extend({
  // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern
  server: async ({}, use) => use(await serve()),
  sandbox: async ({ server }, use) => use(await server.create()),
});
