import { Sandbox, ValueError } from "abx-native";
import {
  _setAsyncClientInitHook,
  _setDefaultTransportFactory,
  ConnectError,
  FilesystemProtocol,
  MockTransport,
  ReadError,
  ReadTimeout,
  Request,
  Response,
  setLogHandler,
} from "abx-native/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { captureLog, clientOn, envdOf, failure, ID, KEY, routes, signIn } from "../support/parity.mjs";
import { seamServer, useHandler } from "../support/seam.mjs";
import { frame, scriptedServer } from "../support/server.mjs";

const NOWHERE = { url: "https://sandbox.invalid" };
const [url, envd_token] = envdOf(NOWHERE);

function useInitHook(before) {
  _setAsyncClientInitHook({ before });
  onTestFinished(() => _setAsyncClientInitHook(null));
}

test("with the seam set no socket opens, even for a client that is already connected", async () => {
  const server = (await scriptedServer()).on("POST /a%20b", { body: "socket" });
  const client = clientOn(server);
  const post = async () => (await client.platformRequest("POST", "/a b", { json: { n: 1 }, params: { q: "1" } })).text;
  expect(await post()).toBe("socket");
  const handler = vi.fn((request) => new Response(200, { text: "seam", request }));
  useHandler(handler);
  expect(await post()).toBe("seam");
  _setDefaultTransportFactory(null);
  expect([await post(), routes(server).length]).toEqual(["socket", 2]);

  const [[request]] = handler.mock.calls;
  expect(request).toBeInstanceOf(Request);
  expect([request.method, request.url.toString(), request.url.path]).toEqual([
    "POST",
    `${server.url}/a%20b?q=1`,
    "/a b",
  ]);
  expect([request.headers.get("AUTHORIZATION"), request.headers.get("absent"), request.content]).toEqual([
    `Bearer ${KEY}`,
    null,
    Buffer.from('{"n":1}'),
  ]);
});

test("a body is pulled as the reader asks, and closed when it leaves", async () => {
  const log = [];
  async function* content() {
    try {
      for (let n = 0; ; n++) yield frame({ n: log.push(n) });
    } finally {
      log.push("closed");
    }
  }
  useHandler(async () => new Response(200, { content: content() }));
  for await (const { n } of clientOn(NOWHERE).envdStream(url, "/s/R", { envd_token })) if (n === 2) break;
  expect(log).toEqual([0, 1, "closed"]);
});

test("what no layer maps comes back as itself", async () => {
  for (const thrown of [
    new ReadTimeout("slow"),
    new ReadError("reset"),
    new RangeError("unmatched request"),
    "text",
    undefined,
  ]) {
    useHandler(() => Promise.reject(thrown));
    await expect(clientOn(NOWHERE).platformRequest("GET", "/a")).rejects.toBe(thrown);
    useHandler(
      () => new Response(200, { content: { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(thrown) }) } }),
    );
    await expect(clientOn(NOWHERE).envdRequest(url, "/a", { envd_token })).rejects.toBe(thrown);
  }
  const refused = new ConnectError("refused");
  useHandler(() => Promise.reject(refused));
  expect(
    await clientOn(NOWHERE)
      .platformRequest("GET", "/a")
      .catch((error) => error.cause),
  ).toBe(refused);
});

test("a handler that returns no Response is a TypeError", async () => {
  useHandler(() => {});
  await failure(clientOn(NOWHERE).platformRequest("GET", "/a"), TypeError, {
    message: expect.stringContaining("Response"),
  });
});

test("the init hook sees the timeout, and its transport comes before the factory's", async () => {
  const limits = [];
  useHandler(() => new Response(500));
  useInitHook((options) => {
    limits.push(options.timeout.read);
    options.transport = new MockTransport(() => new Response(200, { content: frame({ a: 1 }) }));
  });
  for (const request_timeout of [undefined, 65]) {
    const stream = clientOn(NOWHERE).envdStream(url, "/s/R", { envd_token, request_timeout });
    expect([(await stream.next()).value, (await stream.next()).done]).toEqual([{ a: 1 }, true]);
  }
  expect(limits).toEqual([30, 65]);
});

test("an init hook that only looks lets the request through", async () => {
  const server = (await scriptedServer()).on("POST /files", {});
  useInitHook(() => {});
  await new FilesystemProtocol(clientOn(server)).write(...envdOf(server), { path: "/a", content: "sent" });
  expect(String(server.requests[0].body)).toContain("sent");
});

test("a log handler gets lines at its level or above, before the call resolves", async () => {
  const server = seamServer().on(`DELETE /sandboxes/${ID}`, { status: 404 });
  const levelsAt = async (level) => {
    const log = captureLog(level);
    await Sandbox.killById(ID, signIn(server));
    return log.map(([level]) => level);
  };
  expect([await levelsAt("error"), await levelsAt(), await levelsAt("debug")]).toEqual([
    [],
    ["warn"],
    ["debug", "warn"],
  ]);
  await failure(() => setLogHandler(() => {}, "loud"), ValueError);
  await failure(() => setLogHandler("console"), TypeError);

  setLogHandler(() => Promise.reject(new Error("a broken logger harms no call")));
  await Sandbox.killById(ID, signIn(server));
});
