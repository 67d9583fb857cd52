import { ConnectionError_, EnvdRpcError, TokenExpiredError } from "abx-native";
import { EnvdTokenManager, HTTPStatusError, Response } from "abx-native/protocol";
import { expect, test } from "vitest";
import { clientOn, envdOf, failure, ID, KEY, onEachWire, TOKEN } from "../support/parity.mjs";
import { frame, frames, scriptedServer, SILENCE, streamOf } from "../support/server.mjs";

const ENVD_HEADERS = {
  "x-access-token": TOKEN,
  authorization: "Basic dXNlcjo=",
  "e2b-sandbox-id": ID,
  "e2b-sandbox-port": "49983",
};

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

onEachWire((serve) => {
  async function open(route, ...replies) {
    const server = (await serve()).on(route, ...replies);
    const [url, envd_token] = envdOf(server);
    return { requests: server.requests, client: clientOn(server), url, envd_token };
  }

  test("platformRequest sends JSON and a query, and gives a Response", async () => {
    const { requests, client } = await open("POST /a", { status: 201, json: { b: "é" }, headers: { "x-id": "1" } });
    const response = await client.platformRequest("POST", "/a", {
      json: { a: 1 },
      params: { n: 1, text: "a&b c", yes: true, unset: null },
    });
    expect(response).toBeInstanceOf(Response);
    expect([response.status_code, response.is_success, response.headers.get("X-Id")]).toEqual([201, true, "1"]);
    expect([response.content, response.text, response.json()]).toEqual([
      Buffer.from('{"b":"é"}'),
      '{"b":"é"}',
      { b: "é" },
    ]);
    expect(requests[0].query).toEqual({ n: "1", text: "a&b c", yes: "true" });
    expect(requests[0].headers).toMatchObject({ authorization: `Bearer ${KEY}`, "content-type": "application/json" });
    expect(requests[0].json()).toEqual({ a: 1 });
  });

  test("a hand-made client speaks generation 1", async () => {
    const { requests, client, url, envd_token } = await open(
      "POST /s/R",
      { json: { b: 2 } },
      {},
      streamOf(frame({ c: 3 })),
    );
    expect(await client.envdRequest(url, "/s/R", { envd_token, payload: { a: 1 } })).toEqual({ b: 2 });
    expect(await client.envdRequest(url, "/s/R", { envd_token })).toEqual({});
    expect(await collect(client.envdStream(url, "/s/R", { envd_token, payload: { a: 1 } }))).toEqual([{ c: 3 }]);
    expect(requests.map((request) => String(request.body))).toEqual(['{"a":1}', "{}", '{"a":1}']);
    for (const { headers } of requests)
      expect(headers).toMatchObject({ ...ENVD_HEADERS, "content-type": "application/connect+json" });
  });

  test("the caller's headers win, a status outside 2xx throws, and nothing is retried or followed", async () => {
    const { requests, client, url, envd_token } = await open("POST /a", {
      status: 307,
      headers: { location: "/b" },
      json: { message: "moved" },
    });
    const headers = { AUTHORIZATION: "mine", "Content-Type": "text/mine" };
    for (const call of [
      () => client.platformRequest("POST", "/a", { json: {}, headers }),
      () => client.envdRequest(url, "/a", { envd_token, headers }),
      () => client.envdHttpRequest(url, "POST", "/a", { envd_token, headers, content: "x" }),
    ]) {
      const { request, response } = await failure(call, HTTPStatusError);
      expect([request.method, String(request.url)]).toEqual(["POST", `${url}/a`]);
      expect([response.status_code, response.is_success, response.json()]).toEqual([307, false, { message: "moved" }]);
    }
    await failure(collect(client.envdStream(url, "/a", { envd_token, headers })), EnvdRpcError, {
      message: "envd RPC /a failed (HTTP 307): moved",
    });
    expect(requests.map(({ headers }) => [headers.authorization, headers["content-type"]])).toEqual(
      Array.from({ length: 4 }, () => ["mine", "text/mine"]),
    );
  });

  test("envdStream skips trailers, empty and non-object frames, and a cut-off tail", async () => {
    const split = frame({ b: 2 });
    const { client, url, envd_token } = await open(
      "POST /s/R",
      streamOf(
        frame({ a: 1 }),
        frame(Buffer.alloc(0)),
        frame("text"),
        split.subarray(0, 3),
        split.subarray(3),
        frames.trailer({ error: { code: "internal", message: "late" } }),
        split.subarray(0, 7),
      ),
    );
    expect(await collect(client.envdStream(url, "/s/R", { envd_token }))).toEqual([{ a: 1 }, { b: 2 }]);
  });

  test("envdStream yields each frame on arrival", async () => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    async function* body() {
      yield frame({ a: 1 });
      yield frame({ b: await released });
    }
    const { client, url, envd_token } = await open("POST /s/R", { body: body() });
    const stream = client.envdStream(url, "/s/R", { envd_token });
    expect((await stream.next()).value).toEqual({ a: 1 });
    release(2);
    expect(await collect(stream)).toEqual([{ b: 2 }]);
  });

  test("envdHttpRequest sends bytes, or files as multipart", async () => {
    const { requests, client, url, envd_token } = await open("POST /files", { status: 201, body: "saved" });
    const content = Buffer.from([0, 255, 13, 10]);
    const send = (options) =>
      client.envdHttpRequest(url, "POST", "/files", { envd_token, params: { path: "/a" }, ...options });
    expect((await send({ content })).text).toBe("saved");
    await send({ files: { file: ["a.bin", content] } });
    await send({ files: { file: ["a.bin", content, "application/octet-stream"] } });
    expect(requests[0]).toMatchObject({ body: content, query: { path: "/a" }, headers: ENVD_HEADERS });
    for (const { body, headers } of requests.slice(1)) {
      const file = (await new globalThis.Response(body, { headers }).formData()).get("file");
      expect([file.name, Buffer.from(await file.arrayBuffer())]).toEqual(["a.bin", content]);
    }
  });

  test("close may be repeated, and a later call connects again", async () => {
    const { client } = await open("GET /a", { status: 204 });
    for (let round = 0; round < 2; round++) {
      await Promise.all([client.close(), client.close()]);
      expect((await client.platformRequest("GET", "/a")).status_code).toBe(204);
    }
  });

  test("without an envd token nothing is sent", async () => {
    const { requests, client, url } = await open("POST /a", {});
    await failure(client.envdRequest(url, "/a", { envd_token: new EnvdTokenManager() }), TokenExpiredError);
    expect(requests).toEqual([]);
  });
});

test("a refused connection is ConnectionError_", async () => {
  const nobody = { url: "http://127.0.0.1:9" };
  const [client, [url, envd_token]] = [clientOn(nobody), envdOf(nobody)];
  const refused = (work, peer) =>
    failure(work, ConnectionError_, { message: expect.stringMatching(`^Failed to connect to ${peer}: .`) });
  await refused(client.platformRequest("GET", "/a"), "Platform API");
  await refused(client.envdRequest(url, "/a", { envd_token }), "sandbox envd");
  await refused(client.envdHttpRequest(url, "GET", "/a", { envd_token }), "sandbox envd");
  await refused(collect(client.envdStream(url, "/a", { envd_token })), "sandbox envd for streaming");
});

test("a timeout limits each read, and not the total", async () => {
  async function* trickle() {
    for (let i = 0; i < 15; i++) yield await new Promise((resolve) => setTimeout(resolve, 100, "x"));
  }
  const server = (await scriptedServer()).on("GET /slow", { body: trickle() });
  expect((await clientOn(server).platformRequest("GET", "/slow", { request_timeout: 1 })).text).toHaveLength(15);
});

test("a stream has its own connection, which leaving the loop closes", async () => {
  const server = (await scriptedServer())
    .on("POST /s/R", streamOf(frame({ a: 1 }), SILENCE))
    .on("POST /s/U", { json: { b: 2 } });
  const [client, [url, envd_token]] = [clientOn(server, { max_connections: 1 }), envdOf(server)];
  for await (const _ of client.envdStream(url, "/s/R", { envd_token })) {
    expect(await client.envdRequest(url, "/s/U", { envd_token })).toEqual({ b: 2 });
    break;
  }
  await server.requests[0].closed;
});
