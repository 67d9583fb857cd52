// A loopback proxy that breaks some requests. A URL's first segment names the lane whose request it is.
import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";

const ODDS = 100;
const FAULTS = ["429", "502", "cut before sending", "cut before the reply", "cut in the reply", "delay", "delay"];

export async function startProxy(target, random) {
  const agent = new Agent({ keepAlive: true });
  /** For each lane, the faults that broke its requests, in order. A delay breaks nothing. */
  const broken = [];
  const faults = {};

  async function relay(incoming, response) {
    const [, lane, path] = /^\/(\d+)(.*)/.exec(incoming.url);
    const fault = FAULTS[random.below(ODDS)];
    const inject = () => {
      faults[fault] = (faults[fault] ?? 0) + 1;
      if (fault !== "delay") (broken[lane] ??= []).push(fault);
    };
    const cut = () => {
      inject();
      throw new Error(fault);
    };
    if (fault === "cut before sending") cut();
    if (fault === "429" || fault === "502") {
      await incoming.toArray();
      inject();
      if (fault === "502") return response.writeHead(502).end("upstream prematurely closed connection");
      return response.writeHead(429, random.pick([{}, { "retry-after": "1" }])).end('{"message":"slow down"}');
    }
    if (fault === "delay") await sleep(random.below(500)).then(inject);

    const headers = { ...incoming.headers, host: new URL(target).host };
    const outgoing = request(target + path, { agent, method: incoming.method, headers });
    response.once("close", () => response.writableFinished || outgoing.destroy());
    const [[reply]] = await Promise.all([once(outgoing, "response"), pipeline(incoming, outgoing)]);
    if (fault === "cut before the reply") cut();
    response.writeHead(reply.statusCode, reply.headers).flushHeaders();
    if (fault !== "cut in the reply") return pipeline(reply, response);
    for await (const chunk of reply) {
      const part = chunk.subarray(0, random.below(2 * chunk.length));
      await new Promise((resolve) => response.write(part, resolve));
      if (part.length < chunk.length) cut();
    }
    response.end();
  }

  // With no timeouts of its own, every fault is one that was counted.
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0, headersTimeout: 0 }, (incoming, response) =>
    relay(incoming, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    faults,
    urlOf: (lane) => `http://127.0.0.1:${server.address().port}/${lane}`,
    brokenIn: (lane) => broken[lane] ?? [],
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
