import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect } from "node:net";
import { ConnectionError_, Sandbox, ValueError } from "abx-native";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { failure } from "../support/target.mjs";
import { secureGateway } from "../support/tls.mjs";

afterEach(() => vi.unstubAllEnvs());

/** A gateway, and a proxy that gives `answer` to each request for a tunnel. Null gives none. */
async function proxied({ secure, answer = "200 OK" } = {}) {
  const [versions, tunnels] = [[], []];
  const { create, trust, identity } = await secureGateway(({ httpVersion }) => versions.push(httpVersion));
  const proxy = (secure ? createSecureServer(identity) : createServer()).on("connect", ({ url, headers }, socket) => {
    tunnels.push({ url, login: headers["proxy-authorization"], agent: headers["user-agent"] });
    const onward = connect(url.split(":")[1], "127.0.0.1", () => answer && socket.write(`HTTP/1.1 ${answer}\r\n\r\n`));
    socket.on("error", () => onward.destroy()).pipe(onward);
    onward.on("error", () => socket.destroy()).pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close());
  trust().stubEnv("NO_PROXY", "").stubEnv("no_proxy", "");
  const use = (prefix) => vi.stubEnv("HTTPS_PROXY", `${prefix}127.0.0.1:${proxy.address().port}`);
  return { create, use, tunnels, versions };
}

test("HTTPS_PROXY carries cloud calls, unless NO_PROXY names the host, and never local ones", async () => {
  const { create, use, tunnels } = await proxied();
  use("http://");
  await (await create()).close();
  await (await Sandbox.create({ provider: "local" })).commands.run("true");
  vi.stubEnv("NO_PROXY", "example.com,127.0.0.1");
  await (await create()).close();
  expect(tunnels).toEqual([
    { url: expect.stringMatching(/^127.0.0.1:/), agent: expect.stringMatching(/^abx-native\//) },
  ]);
});

test.for([
  ["", undefined],
  ["HTTP://", undefined],
  ["https://", undefined],
  ["me:secret@", "me:secret"],
  ["http://me:p%40ss@", "me:p@ss"],
  ["https://me:p@ss wörd@", "me:p@ss wörd"],
])("a proxy's URL may start with %j", async ([prefix, login]) => {
  const { create, use, tunnels, versions } = await proxied({ secure: prefix.startsWith("https") });
  use(prefix);
  await (await create()).close();
  expect(tunnels.map((tunnel) => tunnel.login)).toEqual([login && `Basic ${Buffer.from(login).toString("base64")}`]);
  expect(versions).toEqual(["2.0"]);
});

test.for(["socks5://", "http://[", "ftp://me:secret@"])("%j is no proxy, and nothing is sent", async (prefix) => {
  const { create, use, versions } = await proxied();
  use(prefix);
  const error = await failure(create());
  expect([error.constructor, error.message]).toEqual([ValueError, "HTTPS_PROXY is not an http(s) proxy's URL"]);
  expect(versions).toEqual([]);
});

test.for([
  ["407 Proxy Authentication Required", /proxy authorization required/],
  [null, /timed out|no connection within/],
])("a proxy that answers %j is a failure to connect", async ([answer, message]) => {
  const { create, use, versions } = await proxied({ answer });
  use("http://me:secret@");
  const error = await failure(create({ http_timeout: 1, max_retries: 0 }));
  expect([error.constructor, error.message, versions]).toEqual([ConnectionError_, expect.stringMatching(message), []]);
  expect(error.message).not.toContain("secret");
});
