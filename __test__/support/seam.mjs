// `scriptedServer`'s twin behind the transport seam: the same scripts and records, and no socket.
import {
  _setDefaultTransportFactory,
  MockTransport,
  ReadTimeout,
  RemoteProtocolError,
  Response,
} from "abx-native/testing";
import { onTestFinished } from "vitest";
import { CUT, SILENCE } from "./server.mjs";

const handlers = new Map();
let count = 0;

/** Sends every request to `handler` until the test ends. */
export function useHandler(handler) {
  _setDefaultTransportFactory(() => new MockTransport(handler));
  onTestFinished(() => _setDefaultTransportFactory(null));
}

/** A reply may also be an error, which is thrown. With `everyHost`, it answers whatever the URL. */
export function seamServer({ everyHost = false } = {}) {
  const host = `server-${++count}.sandbox.invalid`;
  const routes = new Map();
  const requests = [];
  handlers.set(host, async ({ method, url, headers, content: body }) => {
    const request = {
      route: `${method} ${url.pathname}`,
      origin: url.origin,
      url: url.pathname + url.search,
      query: Object.fromEntries(url.searchParams),
      headers: Object.fromEntries(headers),
      body,
      json: () => JSON.parse(body[0] === 0 ? body.subarray(5) : body),
    };
    requests.push(request);
    const replies = routes.get(request.route) ?? [{ status: 599, body: `nothing is scripted for ${request.route}` }];
    const next = replies.length > 1 ? replies.shift() : replies[0];
    return toResponse(orThrow(typeof next === "function" ? await next(request) : next));
  });
  useHandler((request) => handlers.get(everyHost ? host : request.url.host)(request));
  return {
    url: `https://${host}`,
    requests,
    received: (route) => requests.filter((request) => request.route === route),
    on(route, ...replies) {
      routes.set(route, replies);
      return this;
    },
  };
}

function orThrow(step) {
  if (step === SILENCE) throw new ReadTimeout("timed out");
  if (step === CUT) throw new RemoteProtocolError("peer closed the connection");
  if (step instanceof Error) throw step;
  return step;
}

function toResponse({ status = 200, headers, json, body }) {
  const isWhole = body === undefined || typeof body === "string" || Buffer.isBuffer(body);
  return new Response(status, { headers, json, content: isWhole ? body : played(body) });
}

async function* played(chunks) {
  for await (const chunk of chunks) yield orThrow(chunk);
}
