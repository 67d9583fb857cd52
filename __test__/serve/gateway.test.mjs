import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { describe, expect } from "vitest";
import { eventually, routed, send, serve, startApp, test } from "./harness.mjs";

describe("tokens", () => {
  test("envd takes its own sandbox's token and no other, even with secure off", async ({ server, sandbox }) => {
    const { json } = await server.api("POST", "/sandboxes", { templateID: "base", secure: false });
    const target = { sandboxId: json.sandboxID };
    const status = async (token, path = "/envs") =>
      (await server.http(path, { headers: routed(target, 49983, token) })).status;
    expect(await status(json.envdAccessToken)).toBe(200);
    for (const token of [null, "x", sandbox.envdAccessToken, json.trafficAccessToken, server.key]) {
      expect([await status(token), await status(token, "/files?path=/etc/hosts")]).toEqual([401, 401]);
    }
    expect(await status(null, "/health")).toBe(204);
  });

  test("a request with no token wakes nothing", async ({ server }) => {
    const sandbox = await server.create({ lifecycle: { onTimeout: "pause", autoResume: true } });
    await sandbox.pause();
    for (const path of ["/health", "/envs"]) await server.http(path, { headers: routed(sandbox, 49983, null) });
    expect((await sandbox.getInfo()).state).toBe("paused");
  });

  test("a paused or dead sandbox is E2B's 502", async ({ server, sandbox }) => {
    const gone = { code: 502, message: "The sandbox was not found", sandboxId: sandbox.sandboxId };
    for (const end of ["pause", "kill"]) {
      await sandbox[end]();
      expect(await server.http("/envs", { headers: routed(sandbox) })).toMatchObject({ status: 502, json: gone });
      const upload = { method: "POST", headers: { ...routed(sandbox), Connection: "keep-alive" } };
      expect((await server.http("/files?path=a", { ...upload, body: Buffer.alloc(32 << 20) })).json).toEqual(gone);
    }
  });
});

describe("signed URLs", () => {
  test("each finds its own sandbox, with no id", async ({ server }) => {
    const sandboxes = [await server.create(), await server.create()];
    for (const [i, sandbox] of sandboxes.entries()) {
      const body = new FormData();
      body.append("file", `number ${i}`);
      expect((await fetch(await sandbox.uploadUrl("a +é&.txt"), { method: "POST", body })).status).toBe(200);
    }
    for (const [i, sandbox] of sandboxes.entries()) {
      const url = await sandbox.downloadUrl("a +é&.txt", { useSignatureExpiration: 60 });
      expect(url).not.toContain(sandbox.sandboxId);
      expect(await send(url)).toMatchObject({ text: `number ${i}`, headers: { "content-security-policy": "sandbox" } });
    }
  });

  test("grant one operation on one path, until they expire", async ({ server, sandbox }) => {
    await sandbox.files.write(["a", "b"].map((path) => ({ path, data: path })));
    const url = await sandbox.downloadUrl("a", { useSignatureExpiration: 60 });
    const refused = [
      await send(url.replace("path=a", "path=b")),
      await send(url.replace("?", "?path=b&")),
      await send(url.replace(/signature_expiration=\d/, "signature_expiration=9")),
      await send(url.replace(/&signature_expiration=\d+/, "")),
      await send(url, { method: "POST", headers: { "Content-Type": "application/octet-stream" }, body: "new" }),
      await send(url.replace("/files", "/envs"), { headers: routed(sandbox, 49983, null) }),
      await send(url, { headers: routed(await server.create(), 49983, null) }),
      await server.http("/files?path=a"),
    ];
    expect(refused.map(({ status }) => status)).toEqual(refused.map(() => 401));
    expect((await send(`${url}&path=b`)).text).toBe("a");
    const expired = await send(await sandbox.downloadUrl("a", { useSignatureExpiration: -10 }));
    expect(expired.json).toEqual({ code: 401, message: "signature is already expired" });
  });
});

describe("ports", () => {
  test("getHost leads to the port, and only with its secret part", async ({ server, sandbox }) => {
    await startApp(sandbox);
    const host = sandbox.getHost(3000);
    expect(host).toMatch(new RegExp(`^3000-${sandbox.sandboxId}\\.\\w{32}\\.localhost:${new URL(server.url).port}$`));
    const get = (Host, more) => server.http("/", { headers: { Host, ...more } });
    expect(JSON.parse((await get(host, { Origin: `http://${host}` })).text).host).toBe(host);
    expect((await get(host.replace(/\.\w{32}\./, ".guess."))).status).toBe(403);
    expect((await get(sandbox.getHost(3001))).json).toMatchObject({ code: 502, port: 3001 });
    // The name opens nothing of envd, whatever the headers say.
    expect((await get(sandbox.getHost(49983))).status).toBe(401);
    const misled = await server.http("/envs", { headers: { Host: host, ...routed(sandbox, 49983, null) } });
    expect(JSON.parse(misled.text).host).toBe(host);
  });

  test("a private port needs a token, which the server inside never sees", async ({ server }) => {
    const sandbox = await server.create({ network: { allowPublicTraffic: false } });
    await startApp(sandbox);
    const get = (headers) => server.http("/", { headers });
    const Host = sandbox.getHost(3000);
    expect([(await get({ Host })).status, (await get(routed(sandbox, 3000, null))).status]).toEqual([403, 403]);
    for (const headers of [{ Host, "e2b-traffic-access-token": sandbox.trafficAccessToken }, routed(sandbox, 3000)]) {
      const { status, text } = await get({ ...headers, "X-API-Key": server.key });
      expect(status).toBe(200);
      expect(text).not.toMatch(/token|api-key/);
    }
  });

  test("carries an upgraded connection", async ({ server, sandbox }) => {
    await startApp(sandbox);
    const headers = { Host: sandbox.getHost(3000), Connection: "Upgrade", Upgrade: "echo" };
    const [, socket] = await once(request(server.url, { headers }).end(), "upgrade");
    socket.write("ping");
    expect(String((await once(socket, "data"))[0])).toBe("ping");
    socket.destroy();
  });

  test("does not forward to itself on the host's network", async () => {
    const server = await serve("--network", "host");
    const Host = (await server.create()).getHost(Number(new URL(server.url).port));
    expect((await server.http("/", { headers: { Host } })).status).toBe(400);
  });
});

describe("streams", () => {
  const MIB = 1 << 20;
  const peakMemory = (pid) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) * 1024;

  test("a large file passes both ways without being held", async ({ server, sandbox }) => {
    const [before, size] = [peakMemory(server.pid), 128 * MIB];
    const headers = { ...routed(sandbox), "Content-Type": "application/octet-stream" };
    expect((await server.http("/files?path=big", { method: "POST", headers, body: Buffer.alloc(size) })).status).toBe(
      200,
    );
    const [download] = await once(request(`${server.url}/files?path=big`, { headers }).end(), "response");
    // While nobody reads, other calls still pass.
    await sandbox.commands.run("sha256sum big");
    let received = 0;
    for await (const chunk of download) received += chunk.length;
    expect(received).toBe(size);
    expect(peakMemory(server.pid) - before).toBeLessThan(32 * MIB);
  });

  test("a client that hangs up leaves no connection behind", async ({ server, sandbox }) => {
    const open = () => readdirSync(`/proc/${server.pid}/fd`).length;
    await sandbox.commands.run("truncate -s 1G sparse");
    const before = open();
    const download = request(`${server.url}/files?path=sparse`, { headers: routed(sandbox), agent: false }).end();
    const [response] = await once(download, "response");
    response.destroy();
    await eventually(open).toBeLessThanOrEqual(before);
  });
});
