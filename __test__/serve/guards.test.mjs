// What a client cannot do.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { Sandbox as Ours } from "abx-native";
import { describe, expect, onTestFinished } from "vitest";
import { scratch } from "../support/target.mjs";
import { allowFlags, LOCAL, mountFlags, routed, serve, test } from "./harness.mjs";

const create = (server, more) => server.api("POST", "/v2/sandboxes", { templateID: "base", ...more });

describe("the key", () => {
  test("is new each time, in the form that the SDKs check, and always needed", async ({ server }) => {
    expect(server.key).toMatch(/^e2b_[0-9a-f]{40}$/);
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    for (const key of [undefined, "", server.key.slice(0, -1), `${server.key}0`, (await serve()).key]) {
      const headers = key === undefined ? {} : { "X-API-Key": key };
      for (const path of ["/v2/sandboxes", "/snapshots", "/health", "/other"]) {
        expect(await server.http(path, { headers })).toMatchObject({ status: 401, json: { code: 401 } });
      }
    }
  });

  test("is printed once, and no token ever", async ({ server, sandbox }) => {
    await server.http("/envs", { headers: routed(sandbox, 49983, "wrong") });
    await sandbox.pause();
    const { lines, stderr } = await server.stop();
    expect(lines).toHaveLength(1);
    for (const secret of [server.key, sandbox.envdAccessToken]) expect(stderr).not.toContain(secret);
  });

  test("opens no sandbox or snapshot that serve did not make", async () => {
    const other = await Ours.create(LOCAL);
    const snapshot = await other.createSnapshot();
    const server = await serve();
    const at = `/sandboxes/${other.id}`;
    const calls = [
      ["GET", at],
      ["DELETE", at],
      ["GET", `${at}/metrics`],
      ...["connect", "resume", "pause", "fork", "snapshots"].map((verb) => ["POST", `${at}/${verb}`, {}]),
      ["POST", `${at}/timeout`, { timeout: 1 }],
      ["POST", "/sandboxes", { templateID: snapshot }],
      ["DELETE", `/templates/${snapshot}`],
    ];
    for (const call of calls) expect([call, (await server.api(...call)).status]).toEqual([call, 404]);
    for (const list of ["/sandboxes", "/v2/sandboxes", "/snapshots"]) {
      expect((await server.api("GET", list)).json).toEqual([]);
    }
    expect((await server.http("/health", { headers: routed({ sandboxId: other.id }) })).status).toBe(502);
    await server.stop();
    expect(await other.isRunning()).toBe(true);
  });
});

test.for([
  { Origin: "http://page.test" },
  { Origin: "null" },
  { "Sec-Fetch-Site": "cross-site" },
  { Host: "page.test" },
  { Host: "127.0.0.1.page.test" },
])("a web page is refused, with every secret: %o", async (page, { server, sandbox }) => {
  await sandbox.files.write("a", "a");
  const signed = (await sandbox.downloadUrl("a")).slice(server.url.length);
  const calls = { "/v2/sandboxes": { "X-API-Key": server.key }, "/envs": routed(sandbox), [signed]: {} };
  for (const [path, headers] of Object.entries(calls)) {
    expect((await server.http(path, { headers })).status).toBe(200);
    expect((await server.http(path, { headers: { ...headers, ...page } })).status).toBe(403);
  }
});

describe("requests", () => {
  test("for what is unsupported or malformed are refused by name, and make nothing", async ({ server }) => {
    const refusals = [
      ["mounts", { mounts: [{ host: scratch(), path: "/mnt" }] }],
      ["volumeMounts", { volumeMounts: [{ name: "data", path: "/mnt" }] }],
      ["mcp", { mcp: { search: {} } }],
      ["iam", { iam: { tokens: { a: {} } } }],
      ["memory", { autoPause: true, autoPauseMemory: false }],
      ["memoryMB", { memoryMB: 1 }],
      ["egressProxy", { network: { egressProxy: { address: "proxy.test:1" } } }],
      ["maskRequestHost", { network: { maskRequestHost: "a.test" } }],
      ["rules", { network: { rules: { "a.test": [] } } }],
      ["timeout", { timeout: 0 }],
      ["-1", { timeout: -1 }],
      ["A=B", { envVars: { "A=B": "c" } }],
    ];
    for (const [name, fields] of refusals) {
      expect((await create(server, fields)).json).toEqual({ code: 400, message: expect.stringContaining(name) });
    }
    for (const query of ["limit=0", "limit=x", "state=dead", "order=up", "nextToken=x", "metadata=a", "offset=1"]) {
      expect([query, (await server.api("GET", `/v2/sandboxes?${query}`)).status]).toEqual([query, 400]);
    }
    expect(await server.ids()).toEqual([]);
    expect((await create(server, { mcp: null, volumeMounts: [], network: { rules: {} } })).status).toBe(201);
  });

  test("about a sandbox are refused rather than half done", async ({ server, sandbox }) => {
    expect((await server.api("POST", `/sandboxes/${sandbox.sandboxId}/snapshots`, { memory: true })).status).toBe(400);
    await expect(sandbox.pause({ keepMemory: false })).rejects.toThrow("does not support");
    await expect(sandbox.connect({ onResume: "reboot" })).rejects.toThrow("does not support");
    await expect(sandbox.updateNetwork({ allowInternetAccess: true })).rejects.toThrow("does not support");
    expect(await sandbox.isRunning()).toBe(true);
  });

  test.for([{}, { "Transfer-Encoding": "chunked" }])("are bounded: %o", async (framing, { server }) => {
    const body = JSON.stringify({ templateID: "base", metadata: { big: "x".repeat(2 << 20) } });
    const headers = { "X-API-Key": server.key, Connection: "keep-alive", ...framing };
    expect((await server.http("/sandboxes", { method: "POST", headers, body })).status).toBe(413);
  });
});

describe("the network", () => {
  const only = (...allowOut) => ({ network: { allowOut, denyOut: ["0.0.0.0/0"] } });

  /** A server of this test's, on the host's loopback. */
  async function listener() {
    const server = createServer((_, reply) => reply.end("reached")).listen(0, "127.0.0.1");
    onTestFinished(() => server.close());
    await once(server, "listening");
    return `127.0.0.1:${server.address().port}`;
  }

  async function reaches(sandbox, address) {
    const { stdout } = await sandbox.commands.run(`no_proxy= NO_PROXY= curl -s -m 10 http://${address}/; true`);
    return stdout === "reached";
  }

  test("is none by default, whatever is asked", async ({ server }) => {
    const address = await listener();
    expect(await reaches(await server.create({ allowInternetAccess: true }), address)).toBe(false);
    await expect(server.create(only(address))).rejects.toThrow("beyond the --network");
    await expect(server.create({ network: { allowOut: [address] } })).rejects.toThrow("beyond the --network");
  });

  test.for(["host", "a list"])("can be narrowed from %s, and a fork keeps that", async (granted) => {
    const [a, b] = [await listener(), await listener()];
    const server = await serve(...(granted === "host" ? ["--network", "host"] : allowFlags(a, b)));
    const reach = async (sandbox) => [await reaches(sandbox, a), await reaches(sandbox, b)];
    expect(await reach(await server.create())).toEqual([true, true]);
    expect(await reach(await server.create({ allowInternetAccess: false }))).toEqual([false, false]);
    const narrowed = await server.create(only(a));
    expect(await reach(narrowed)).toEqual([true, false]);
    expect(await reach((await narrowed.fork())[0])).toEqual([true, false]);
    await expect(server.create({ network: { denyOut: ["127.0.0.1"] } })).rejects.toThrow("does not support denying");
  });

  test("a list cannot be widened", async () => {
    const server = await serve(...allowFlags("*.a.test", "b.test:443", "192.0.2.1", "2001:db8::1"));
    const accepted = ["x.a.test", "*.x.a.test", "X.A.test:80", "b.test:443", "192.0.2.1/32", "[2001:db8::1]:80"];
    expect((await create(server, only(...accepted))).status).toBe(201);
    const wider = ["a.test", "xa.test", "*.test", "b.test", "b.test:80", "*.b.test:443", "2001:db8::1:80"];
    for (const entry of [...wider, "192.0.2.0/24", "0.0.0.0/0"]) {
      expect([entry, (await create(server, only("x.a.test", entry))).status]).toEqual([entry, 400]);
    }
  });
});

test("the flags' mounts are in every sandbox, read-only unless they say otherwise", async () => {
  const folder = scratch();
  writeFileSync(`${folder}/data`, "from the host");
  const { files } = await (await serve(...mountFlags(folder, "/data"))).create();
  expect(await files.read("/data/data")).toBe("from the host");
  await expect(files.write("/data/new", "x")).rejects.toThrow("read-only");
});

test("the flags' limits hold in every sandbox, and are reported", async () => {
  const sandbox = await (await serve("--memory", "256", "--cpu", "1")).create();
  expect((await sandbox.commands.run("nproc")).stdout).toBe("1\n");
  expect(await sandbox.getInfo()).toMatchObject({ cpuCount: 1, memoryMB: 256 });
  expect(await sandbox.getMetrics()).toMatchObject([{ cpuCount: 1, memTotal: 256 << 20 }]);
});
