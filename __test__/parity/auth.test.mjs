import { InvalidAPIKeyError, InvalidCredentialsError, TokenExchangeError, TokenExpiredError } from "abx-native";
import { AkSkAuth, ApiKeyAuth, createAuthProvider, EnvdTokenManager } from "abx-native/protocol";
import { expect, onTestFinished, test, vi } from "vitest";
import { clientOn, failure } from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { useSettings } from "../support/settings.mjs";

const bearer = (token) => ({ Authorization: `Bearer ${token}` });

function counting() {
  const auth = new AkSkAuth("id", "secret");
  const exchange = vi.fn(async () => `token-${exchange.mock.calls.length}`);
  auth.setExchangeFunc(exchange);
  return { auth, exchange };
}

test("ApiKeyAuth sends the trimmed key, and refuses a blank one", async () => {
  const auth = new ApiKeyAuth("  key\n");
  expect(await auth.refresh()).toBeUndefined();
  expect(await auth.getHeaders()).toEqual(bearer("key"));
  for (const key of ["", " \t", null, undefined, "a\nb", "clé"])
    await failure(() => new ApiKeyAuth(key), InvalidAPIKeyError);
});

test("AkSkAuth needs both halves, and an exchange function that gives a token", async () => {
  for (const pair of [["", "secret"], ["id", ""], []])
    await failure(() => new AkSkAuth(...pair), InvalidCredentialsError);
  const auth = new AkSkAuth("id", "secret");
  await failure(auth.getHeaders(), InvalidCredentialsError, {
    message: expect.stringMatching(/exchange function not configured$/),
  });
  auth.setExchangeFunc(async () => "");
  await failure(auth.getHeaders(), TokenExchangeError);
  const own = new RangeError("mine");
  auth.setExchangeFunc(() => Promise.reject(own));
  await expect(auth.getHeaders()).rejects.toBe(own);
});

test("a token is shared, kept 3600 s less 300, and renewed by refresh", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const { auth, exchange } = counting();
  const after = (seconds) => vi.setSystemTime(Date.now() + seconds * 1000) && auth.getHeaders();
  expect(await Promise.all([auth.getHeaders(), auth.getHeaders()])).toEqual([bearer("token-1"), bearer("token-1")]);
  expect(await after(3299)).toEqual(bearer("token-1"));
  expect(await after(2)).toEqual(bearer("token-2"));
  await auth.refresh();
  expect(await auth.getHeaders()).toEqual(bearer("token-3"));
  expect(exchange).toHaveBeenLastCalledWith("id", "secret");
});

test("a client uses the token that its auth holds now", async () => {
  const server = seamServer().on("GET /a", {});
  const { auth } = counting();
  const client = clientOn(server, { auth });
  await client.platformRequest("GET", "/a");
  await auth.refresh();
  await client.platformRequest("GET", "/a");
  expect(server.requests.map((request) => request.headers.authorization)).toEqual(["Bearer token-1", "Bearer token-2"]);
});

test("createAuthProvider tries the key, the variable, then the pair", async () => {
  const pair = { access_key_id: "id", access_key_secret: "secret", region: "cn-beijing" };
  useSettings({ env: { ABX_SANDBOX_API_KEY: "variable" } });
  expect(await createAuthProvider({ api_key: "key", ...pair }).getHeaders()).toEqual(bearer("key"));
  expect(await createAuthProvider(pair).getHeaders()).toEqual(bearer("variable"));
  useSettings({ env: { E2B_API_KEY: "retired", SANDBOX_API_KEY: "retired" } });
  expect(createAuthProvider({ api_key: null, ...pair })).toBeInstanceOf(AkSkAuth);
  for (const given of [undefined, { access_key_id: "id" }]) {
    await failure(() => createAuthProvider(given), InvalidAPIKeyError, {
      message: expect.stringMatching(/^No authentication credentials provided/),
    });
  }
});

test("EnvdTokenManager", async () => {
  const headers = (token) => ({
    "X-Access-Token": token,
    Authorization: "Basic dXNlcjo=",
    "E2b-Sandbox-Port": "49983",
  });
  const manager = new EnvdTokenManager();
  expect([manager.token, manager.sandbox_id]).toEqual([null, null]);
  await failure(() => manager.getHeaders(), TokenExpiredError);
  manager.setToken("a");
  expect(manager.getHeaders()).toEqual(headers("a"));
  manager.setToken("b", "sbx-1");
  manager.setToken("c");
  expect(manager.getHeaders()).toEqual({ ...headers("c"), "E2b-Sandbox-Id": "sbx-1" });
  manager.clear();
  expect(manager.token).toBeNull();
  await failure(() => manager.getHeaders(), TokenExpiredError);
});
