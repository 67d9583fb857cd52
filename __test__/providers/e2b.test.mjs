import { createHash } from "node:crypto";
import {
  CapabilityNotSupportedError,
  ConnectionError_,
  InvalidAPIKeyError,
  Sandbox,
  SandboxNotFoundError,
} from "abx-native";
import { afterEach, describe, expect, test, vi } from "vitest";
import { CUT, frames, scriptedServer, streamOf } from "../support/server.mjs";
import { failure } from "../support/target.mjs";

const STAT = "POST /filesystem.Filesystem/Stat";
const GONE = { status: 502, json: { sandboxId: "i1", message: "The sandbox was not found", code: 502 } };

async function e2b(created = {}) {
  const server = await scriptedServer();
  const json = {
    sandboxID: "i1",
    templateID: "base",
    envdVersion: "0.6.13",
    envdAccessToken: "envd-token",
    ...created,
  };
  server.on("POST /sandboxes", { status: 201, json }).on(STAT, { json: { entry: { name: "x" } } });
  const options = {
    provider: "e2b",
    api_key: "e2b_0123abcd",
    api_url: server.url,
    sandbox_url: server.url,
    retry_base_delay: 0,
  };
  return { server, options, create: (more) => Sandbox.create({ ...options, ...more }) };
}

afterEach(() => vi.unstubAllEnvs());

describe("settings", () => {
  test("come from E2B's variables", async () => {
    const { server } = await e2b();
    const env = {
      ABX_PROVIDER: "e2b",
      E2B_API_KEY: " e2b_env ",
      E2B_API_URL: `${server.url}/`,
      E2B_DOMAIN: "own.example",
    };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    const sandbox = await Sandbox.create();
    expect(server.requests[0].headers).toMatchObject({ "x-api-key": "e2b_env" });
    expect(server.requests[0].headers).not.toHaveProperty("authorization");
    expect([sandbox.provider, sandbox.url]).toEqual(["e2b", "https://49983-i1.own.example"]);
  });

  test("yield to the domain in the reply, and keep the token from ports", async () => {
    const { network } = await (await e2b({ domain: "eu.example" })).create();
    expect([network.getUrl(80), await network.expose(80)]).toEqual([
      "https://80-i1.eu.example",
      "https://80-i1.eu.example",
    ]);
    expect(network.getAccessHeaders()).toEqual({});
  });

  test("without a key name the local provider, and a refused key names E2B's variable", async () => {
    const error = await failure(Sandbox.create({ provider: "e2b" }));
    expect([error.constructor, error.message]).toEqual([
      InvalidAPIKeyError,
      expect.stringContaining('provider: "local"'),
    ]);
    const { server, create } = await e2b();
    server.on("POST /sandboxes", { status: 401, json: { code: 401, message: "Invalid API key" } });
    expect(await failure(create())).toMatchObject({
      code: "E1001",
      suggestion: expect.stringContaining("E2B_API_KEY"),
    });
  });
});

describe("create", () => {
  test("sends E2B's body", async () => {
    const { server, create } = await e2b();
    const sandbox = await create({ template: "t", timeout: 60, envs: { A: "1" }, metadata: { k: "v" } });
    const body = {
      templateID: "t",
      timeout: 60,
      autoPause: false,
      secure: true,
      envVars: { A: "1" },
      metadata: { k: "v" },
    };
    expect(server.requests[0].json()).toEqual(body);
    expect(sandbox.info).toMatchObject({ timeout: 60, metadata: { k: "v" }, region: "" });
  });

  test.for([
    ["none", { allow_internet_access: false }],
    ["host", { allow_internet_access: true }],
    [{ allow: ["*.example.org"] }, { network: { allowOut: ["*.example.org"], denyOut: ["0.0.0.0/0"] } }],
  ])("maps network %j", async ([network, sent]) => {
    const { server, create } = await e2b();
    await create({ network });
    expect(server.requests[0].json()).toMatchObject(sent);
  });

  test.for([
    { cpu: 2 },
    { memory: 512 },
    { disk: 1 },
    { gpu: "a" },
    { region: "x" },
    { mounts: [{ host: "/", path: "/m" }] },
  ])("refuses %j before any request", async (option) => {
    const { server, create } = await e2b();
    expect(await failure(create(option))).toMatchObject({ code: "E3004", capability: Object.keys(option)[0] });
    expect(server.requests).toEqual([]);
  });
});

describe("envd", () => {
  test("is reached through the gateway's headers, without the API key", async () => {
    const { server, create } = await e2b();
    await (await create()).files.getInfo("x");
    const { headers } = server.received(STAT)[0];
    expect(headers).toMatchObject({
      "x-access-token": "envd-token",
      "e2b-sandbox-id": "i1",
      "e2b-sandbox-port": "49983",
    });
    expect([headers["x-api-key"], headers.authorization]).toEqual([undefined, undefined]);
  });

  test("that is old gets a user and multipart, and lacks the newer features", async () => {
    const { server, create } = await e2b({ envdVersion: "0.1.2" });
    const sandbox = await create();
    const { files, commands } = sandbox;
    server.on("POST /files", { json: [] });
    await files.write("/a", "x");
    const { query, headers } = server.requests[1];
    expect([query.username, headers.authorization]).toEqual(["user", "Basic dXNlcjo="]);
    expect(headers["content-type"]).toContain("multipart/form-data");
    const newer = [files.list("/", { depth: 2 }), files.watch("/", { recursive: true }), sandbox.getMetrics()];
    for (const error of await Promise.all(
      [...newer, commands.run("cat", { stdin: "x" }), commands.closeStdin(1)].map(failure),
    )) {
      expect([error.constructor, error.message]).toEqual([
        CapabilityNotSupportedError,
        expect.stringContaining("has 0.1.2"),
      ]);
    }
    expect(server.requests).toHaveLength(2);
  });

  test("that is gone, a missing file and a lost connection are three errors", async () => {
    const { server, create } = await e2b();
    const { files } = await create();
    server.on(STAT, GONE, { status: 404, json: { code: "not_found" } }, CUT);
    const codes = [];
    for (let i = 0; i < 3; i++) codes.push((await failure(files.getInfo("x"))).code);
    expect(codes).toEqual(["E2009", "E4001", "E5001"]);
  });

  test("that cuts a stream is asked whether the sandbox ended", async () => {
    const { server, create } = await e2b();
    const { commands } = await create();
    server.on("POST /process.Process/Start", streamOf(frames.start(1), frames.stdout("so far"), CUT));
    server.on("POST /process.Process/Connect", GONE, { status: 404 });
    for (const Class of [SandboxNotFoundError, ConnectionError_]) {
      const error = await failure(commands.run("x"));
      expect([error.constructor, error.stdout]).toEqual([Class, "so far"]);
    }
  });

  test("routes fetch by header, and signs file URLs", async () => {
    const { server, create } = await e2b();
    const { network, files } = await create();
    server.on("GET /hello", { body: "hi" });
    expect(await (await network.fetch(8080, "/hello")).text()).toBe("hi");
    expect(server.requests[1].headers).toMatchObject({ "e2b-sandbox-id": "i1", "e2b-sandbox-port": "8080" });
    expect(server.requests[1].headers).not.toHaveProperty("x-access-token");

    const sign = (text) => `v1_${createHash("sha256").update(text).digest("base64").replace(/=+$/, "")}`;
    const query = (url) => Object.fromEntries(new URL(url).searchParams);
    expect(query(await files.downloadUrl("/a b+c"))).toEqual({
      path: "/a b+c",
      signature: sign("/a b+c:read::envd-token"),
    });
    const { signature, signature_expiration: expiry } = query(await files.uploadUrl("/a", { expires_in: 60 }));
    expect(signature).toBe(sign(`/a:write::envd-token:${expiry}`));
    expect(Math.abs(expiry - Date.now() / 1000 - 60)).toBeLessThan(10);
  });
});

describe("the life cycle", () => {
  test("list follows the cursor, and encodes metadata as the server decodes it", async () => {
    const { server, options } = await e2b();
    const page = (ids, cursor) => ({
      json: ids.map((sandboxID) => ({ sandboxID })),
      headers: cursor && { "x-next-token": cursor },
    });
    server.on("GET /v2/sandboxes", page(["a", "b"], "next+1="), page(["c"]));
    const metadata = { "k &=": "50% é+" };
    const infos = await Sandbox.list({ ...options, metadata, status: "paused", offset: 1 });
    expect(infos.map((info) => info.sandbox_id)).toEqual(["b", "c"]);
    const { query } = server.requests[1];
    expect(query).toMatchObject({ nextToken: "next+1=", state: "paused" });
    expect([decodeURIComponent(query.metadata).split("=").map(decodeURIComponent)]).toEqual(Object.entries(metadata));

    server.on("GET /v2/sandboxes", page(["a"], "again"));
    expect((await failure(Sandbox.list(options))).message).toContain("circle");
  });

  test("connect only reads, so it cannot shorten a lifetime", async () => {
    const { server, options } = await e2b();
    server.on("GET /sandboxes/i1", { json: { sandboxID: "i1", state: "paused" } });
    expect((await Sandbox.connect("i1", options)).status).toBe("paused");
    expect(server.requests.map(({ route }) => route)).toEqual(["GET /sandboxes/i1"]);
  });

  test("pause and resume can be repeated", async () => {
    const { server, create } = await e2b();
    const sandbox = await create();
    server.on("POST /sandboxes/i1/pause", { status: 204 }, { status: 409, json: { code: 409 } });
    server.on("POST /sandboxes/i1/connect", { status: 201, json: {} }, { json: {} });
    const statuses = [];
    for (const method of ["pause", "pause", "resume", "resume"])
      statuses.push(await sandbox[method]().then(() => sandbox.status));
    expect(statuses).toEqual(["paused", "paused", "running", "running"]);
  });

  test("snapshots are made, listed and deleted", async () => {
    const { server, create, options } = await e2b();
    const snapshot = { snapshotID: "team/snap:default", names: [] };
    server
      .on("POST /sandboxes/i1/snapshots", { status: 201, json: snapshot })
      .on("GET /snapshots", { json: [snapshot] });
    server.on("DELETE /templates/team%2Fsnap%3Adefault", { status: 204 }, { status: 404, json: {} });
    const id = await (await create()).createSnapshot();
    expect(await Sandbox.listSnapshots(options)).toEqual([{ snapshot_id: id, sandbox_id: null, created_at: null }]);
    await Sandbox.deleteSnapshot(id, options);
    expect((await failure(Sandbox.deleteSnapshot(id, options))).code).toBe("E2001");
  });

  test.for([
    ["DELETE /templates/snap", (_, options) => Sandbox.deleteSnapshot("snap", options)],
    ["POST /process.Process/CloseStdin", ({ commands }) => commands.closeStdin(7)],
    ["POST /process.Process/SendSignal", ({ commands }) => commands.kill(7)],
  ])("%s that finds nothing has succeeded if an earlier try may have", async ([route, call]) => {
    const { server, create, options } = await e2b();
    const [sandbox, missing] = [await create(), { status: 404, json: { code: "not_found" } }];
    server.on(route, { status: 502, json: {} }, missing, { status: 429, json: {} }, missing);
    await call(sandbox, options);
    expect((await failure(call(sandbox, options))).code).toMatch(/E2001|E3006/);
  });
});
