import { inspect } from "node:util";
import { exitCodeFor, HTTPStatusError, InvalidAPIKeyError, InvalidCredentialsError } from "abx-native";
import { AkSkAuth } from "abx-native/protocol";
import { expect, test } from "vitest";
import { failure, ID, inEachWay, KEY } from "../support/parity.mjs";

const CALLS = [
  ["GET /sandboxes", ({ statics }) => statics.list()],
  ["POST /sandboxes", ({ statics }) => statics.create()],
  [`GET /sandboxes/${ID}`, ({ statics }) => statics.connect(ID)],
  [`DELETE /sandboxes/${ID}`, ({ statics }) => statics.killById(ID)],
  [`POST /sandboxes/${ID}/pause`, ({ sandbox }) => sandbox.pause()],
];

async function expectRejected(caller, Class, code, message) {
  const { server } = caller;
  for (const [route, call] of CALLS) {
    server.on(route, { status: 401, json: { message: `${KEY} is no good at ${server.url}` } });
    const error = await failure(call(caller), Class, { code, message: message(route.split(" ")[1]) });
    expect(exitCodeFor(error)).toBe(3);
    for (const hidden of [KEY, server.url]) expect(inspect(error, { showHidden: true })).not.toContain(hidden);
  }
  expect(server.requests.map((request) => request.headers.authorization)).toEqual(CALLS.map(() => `Bearer ${KEY}`));
}

class FixedAkSk extends AkSkAuth {
  async getHeaders() {
    return { Authorization: `Bearer ${KEY}` };
  }
}

function exchanging() {
  const auth = new AkSkAuth("id", "secret");
  auth.setExchangeFunc(async () => KEY);
  return auth;
}

inEachWay((open) => {
  test.each([
    ["a key", () => undefined],
    ["any other auth", () => ({ getHeaders: async () => ({ Authorization: `Bearer ${KEY}` }) })],
  ])("401 for %s is InvalidAPIKeyError", async (_, auth) => {
    const message = (path) =>
      `The Platform API rejected the API key (HTTP 401) for ${path}: it is invalid, revoked or for another region.`;
    await expectRejected(await open({ auth: auth() }), InvalidAPIKeyError, "E1001", message);
  });

  test.each([
    ["AkSkAuth", exchanging],
    ["its subclass", () => new FixedAkSk("id", "secret")],
    ["a Proxy of its subclass", () => new Proxy(new FixedAkSk("id", "secret"), {})],
  ])("401 for %s is InvalidCredentialsError", async (_, auth) => {
    const message = (path) => `The Platform API rejected the AK/SK credentials (HTTP 401) for ${path}.`;
    await expectRejected(await open({ auth: auth() }), InvalidCredentialsError, "E1003", message);
  });

  test("other statuses stay raw", async () => {
    const { server, statics } = await open();
    for (const status of [403, 404, 429, 500, 503]) {
      server.on("GET /sandboxes", { status });
      expect((await failure(statics.list(), HTTPStatusError)).response.status_code).toBe(status);
    }
    expect(server.requests).toHaveLength(5);
  });
});
