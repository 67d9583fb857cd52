import { CommandTimeoutError, ConnectionError_, ProcessError } from "abx-native";
import { expect } from "vitest";
import { failure, localTest, test } from "../support/target.mjs";

const ECHO = `require("http").createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString();
  response.writeHead(Number(request.headers["x-status"] ?? 200), { "set-cookie": ["a=1", "b=2"] });
  response.end(JSON.stringify({ method: request.method, url: request.url, body }));
}).listen(process.argv[1], "127.0.0.1")`;

async function serve({ commands, network }, port) {
  await network.waitForPort(port, { process: await commands.start(["node", "-e", ECHO, `${port}`]) });
}

test("waitForPort resolves once something listens", async ({ sandbox }) => {
  const error = await failure(sandbox.network.waitForPort(18080, { timeout: 0.2 }));
  expect([error.constructor, error.message]).toEqual([
    CommandTimeoutError,
    "Nothing listened on port 18080 within 0.2s.",
  ]);
  await serve(sandbox, 18080);
  expect((await sandbox.commands.run(["node", "-e", "fetch('http://127.0.0.1:18080')"])).exit_code).toBe(0);
});

test("waitForPort fails early, with the output, if the server exits", async ({ sandbox, commands }) => {
  const process = await commands.start("echo starting; echo no such module >&2; exit 3");
  const error = await failure(sandbox.network.waitForPort(18081, { process }));
  expect(error).toBeInstanceOf(ProcessError);
  expect(error).toMatchObject({
    exit_code: 3,
    stdout: "starting\n",
    message: expect.stringContaining("no such module"),
  });
  await expect.poll(() => commands.list()).toEqual([]);
});

localTest("fetch reaches a server inside, and gives any status", async ({ sandbox }) => {
  const { network } = sandbox;
  await serve(sandbox, 3000);
  const response = await network.fetch(3000, "/a b?c=d", { method: "post", body: "héllo" });
  expect(await response.json()).toEqual({ method: "POST", url: "/a%20b?c=d", body: "héllo" });
  expect(response.headers.getSetCookie()).toEqual(["a=1", "b=2"]);
  for (const status of [204, 404, 502]) {
    expect((await network.fetch(3000, "/", { headers: new Headers({ "x-status": status }) })).status).toBe(status);
  }
  expect((await (await network.fetch(3000, "@elsewhere/x")).json()).url).toBe("/@elsewhere/x");
  expect(await failure(network.fetch(3001))).toBeInstanceOf(ConnectionError_);
});

localTest("fetch reads an empty body that is labelled as gzip", async ({ sandbox: { network }, commands }) => {
  const app = `http.createServer((_, reply) => reply.setHeader("content-encoding", "gzip").end()).listen(3002)`;
  await network.waitForPort(3002, { process: await commands.start(["node", "-e", app]) });
  expect(await (await network.fetch(3002)).text()).toBe("");
});

localTest("fetch types a body, decodes gzip, and keeps the server's own 502 whole", async ({ sandbox, commands }) => {
  const app = `require("http").createServer((request, response) => {
    response.writeHead(502, { "content-type": "application/json", "content-encoding": "gzip" });
    response.end(require("zlib").gzipSync(JSON.stringify([request.headers["content-type"], "x".repeat(1e5)]), { level: 0 }));
  }).listen(3000)`;
  await sandbox.network.waitForPort(3000, { process: await commands.start(["node", "-e", app]) });
  for (const body of [
    "text",
    new URLSearchParams("a=1"),
    new Blob(["{}"], { type: "application/json" }),
    new FormData(),
  ]) {
    const [type, filler] = await (await sandbox.network.fetch(3000, "/", { method: "POST", body })).json();
    expect([type.split(";")[0], filler.length]).toEqual([
      new Response(body).headers.get("content-type").split(";")[0],
      1e5,
    ]);
  }
});

test("getMetrics reports cores, memory and disk", async ({ sandbox }) => {
  const { cpu_count, mem_used, mem_total, disk_used, disk_total } = await sandbox.getMetrics();
  expect([cpu_count > 0, 0 < mem_used && mem_used < mem_total, disk_used < disk_total]).toEqual([true, true, true]);
});
