// A scripted loopback server, which stands for a platform and an envd at once.
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** One Connect frame. `payload` is bytes, or a value to write as JSON. */
export function frame(payload, flag = 0) {
  const bytes = Buffer.isBuffer(payload) ? payload : Buffer.from(JSON.stringify(payload));
  const header = Buffer.from([flag, 0, 0, 0, 0]);
  header.writeUInt32BE(bytes.length, 1);
  return Buffer.concat([header, bytes]);
}

export const frames = {
  start: (pid) => frame({ event: { start: { pid } } }),
  stdout: (data) => frame({ event: { data: { stdout: Buffer.from(data).toString("base64") } } }),
  stderr: (data) => frame({ event: { data: { stderr: Buffer.from(data).toString("base64") } } }),
  keepalive: () => frame({ event: { keepalive: {} } }),
  end: (end = { exited: true, status: "exit status 0" }) => frame({ event: { end } }),
  trailer: (trailer = {}) => frame(trailer, 2),
};

/** A reply of these frames. */
export const streamOf = (...chunks) => ({ headers: { "content-type": "application/connect+json" }, body: chunks });

/** As a reply, or as a chunk of one: sends nothing more, and keeps the connection open. */
export const SILENCE = Symbol("silence");
/** As a reply, or as a chunk of one: breaks the connection. */
export const CUT = Symbol("cut");

/**
 * `on("POST /path", ...replies)` scripts a route. Replies are used in order and the last repeats; an unscripted route
 * answers 599. A reply is `{ status, headers, json }` or `{ status, headers, body }`, where `body` may be an iterable of
 * chunks, or a function of the request that gives one. The server closes when the test ends.
 */
export async function scriptedServer() {
  const routes = new Map();
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const url = new URL(incoming.url, "http://loopback");
    const body = await incoming.toArray().then(Buffer.concat, () => null);
    if (!body) return;
    const request = {
      route: `${incoming.method} ${url.pathname}`,
      url: incoming.url,
      query: Object.fromEntries(url.searchParams),
      headers: incoming.headers,
      body,
      /** The JSON body, bare or in one frame. */
      json: () => JSON.parse(body[0] === 0 ? body.subarray(5) : body),
      closed: once(response, "close"),
    };
    requests.push(request);
    server.emit(request.route, request);
    const replies = routes.get(request.route) ?? [{ status: 599, body: `nothing is scripted for ${request.route}` }];
    const next = replies.length > 1 ? replies.shift() : replies[0];
    await send(response, typeof next === "function" ? await next(request) : next);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const received = (route) => requests.filter((request) => request.route === route);
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    received,
    /** The first request to `route`, once it has come. */
    arrival: async (route) => received(route)[0] ?? (await once(server, route))[0],
    on(route, ...replies) {
      routes.set(route, replies);
      return this;
    },
  };
}

async function send(response, reply) {
  if (reply === SILENCE) return;
  if (reply === CUT) return response.destroy();
  const { status = 200, headers, json, body = json === undefined ? "" : JSON.stringify(json) } = reply;
  response.writeHead(status, { ...(json !== undefined && { "content-type": "application/json" }), ...headers });
  if (typeof body === "string" || Buffer.isBuffer(body)) return response.end(body);
  response.flushHeaders();
  for await (const chunk of body) {
    if (chunk === SILENCE || response.destroyed) return;
    if (chunk === CUT) return response.destroy();
    await new Promise((resolve) => response.write(chunk, resolve));
  }
  response.end();
}
