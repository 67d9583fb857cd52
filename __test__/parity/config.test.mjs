import { mkdirSync } from "node:fs";
import { inspect } from "node:util";
import { Sandbox, ValidationError, ValueError } from "abx-native";
import { ApiKeyAuth, httpTimeoutConfigured, loadConfig, resetConfig, TransportConfig } from "abx-native/protocol";
import { describe, expect, test, vi } from "vitest";
import { failure, KEY } from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { testing, useSettings } from "../support/settings.mjs";

const inRegion = (region) => ({
  api_url: `https://api.${region}.e2b.fc.aliyuncs.com`,
  domain: `${region}.e2b.fc.aliyuncs.com`,
});
const DEFAULTS = {
  ...inRegion("cn-hangzhou"),
  region: "cn-hangzhou",
  api_key: null,
  access_key_id: null,
  access_key_secret: null,
  http_timeout: 30,
  http2: true,
  max_connections: 100,
  max_keepalive_connections: 20,
  keepalive_expiry: 30,
  ws_ping_interval: 30,
};

function loaded(settings, overrides) {
  useSettings(settings);
  return loadConfig(overrides).modelDump();
}

test("the defaults, whatever the retired variables say", () => {
  const retired = [
    "E2B_API_KEY",
    "E2B_API_URL",
    "E2B_DOMAIN",
    "SANDBOX_API_KEY",
    "SANDBOX_API_BASE_URL",
    "SANDBOX_REGION",
  ];
  const env = Object.fromEntries(retired.map((name) => [name, "retired"]));
  expect(loaded({ env, project: "E2B_API_KEY=x\nSANDBOX_API_KEY=x" })).toMatchObject(DEFAULTS);
  expect(loadConfig()).toBeInstanceOf(TransportConfig);
  expect(loadConfig().buildEnvdUrl("sbx-1")).toBe("https://49983-sbx-1.cn-hangzhou.e2b.fc.aliyuncs.com");
});

test("loadConfig reads each variable, and the constructor none", () => {
  const env = {
    ABX_SANDBOX_BASE_URL: "https://api.invalid/",
    ABX_SANDBOX_DOMAIN: "d.invalid",
    ALIBABA_CLOUD_REGION_ID: "r",
    ABX_SANDBOX_API_KEY: " key\n",
    ALICLOUD_ACCESS_KEY_ID: "id",
    ALICLOUD_ACCESS_KEY_SECRET: "secret",
    ABX_HTTP_TIMEOUT: "2.5",
  };
  expect(loaded({ env })).toMatchObject({
    api_url: "https://api.invalid",
    domain: "d.invalid",
    region: "r",
    api_key: "key",
    access_key_id: "id",
    access_key_secret: "secret",
    http_timeout: 2.5,
  });
  expect(new TransportConfig().modelDump()).toMatchObject(DEFAULTS);
});

test.each([0, 1, 2, 3, 4])("source %i wins when those before it are blank", (first) => {
  const value = (rank) => (rank < first ? " " : `key-${rank}`);
  const settings = {
    env: { ABX_SANDBOX_API_KEY: value(1) },
    project: `ABX_SANDBOX_API_KEY=${value(2)}`,
    user: `ABX_SANDBOX_API_KEY=${value(3)}`,
    toml: `[transport]\napi_key = "${value(4)}"\nhttp_timeout = 7`,
  };
  expect(loaded(settings, { api_key: value(0), http_timeout: null })).toMatchObject({
    api_key: `key-${first}`,
    http_timeout: 7,
  });
});

test.each([
  [
    'api_url = "https://a.invalid"\nunknown = 1\n[other]\napi_key = "no"',
    { api_url: "https://a.invalid", api_key: null },
  ],
  ['api_key = "top"\n[transport]\nhttp2 = false', { api_key: null, http2: false }],
  [
    'sandbox_base_url = "https://b.invalid"\nsandbox_domain = "b.invalid"',
    { api_url: "https://b.invalid", domain: "b.invalid" },
  ],
  ['[transport]\napi_base_url = "https://c.invalid/"', { api_url: "https://c.invalid" }],
  ['[transport]\nregion = "a"\n[providers.alicloud-express]\nregion = "b"', { region: "b", ...inRegion("b") }],
  ['region = "a"\nproviders = "none"\nupdated = 2026-10-12', { region: "a" }],
])("config.toml %j", (toml, expected) => {
  expect(loaded({ toml })).toMatchObject(expected);
});

test("region fills in an unset URL and domain, unless the URL is an override's or the environment's", () => {
  const [region, api_url] = ["cn-shanghai", "https://own.invalid"];
  const env = { ALIBABA_CLOUD_REGION_ID: region };
  expect(loaded({ env })).toMatchObject(inRegion(region));
  expect(loaded({}, { region, domain: "own.invalid" })).toMatchObject({ ...inRegion(region), domain: "own.invalid" });
  expect(loaded({ env, toml: `api_url = "${api_url}"` })).toMatchObject({ ...inRegion(region), api_url });
  expect(loaded({ env }, { api_url })).toMatchObject({ api_url, domain: DEFAULTS.domain });
  expect(loaded({ env: { ...env, ABX_SANDBOX_BASE_URL: api_url } })).toMatchObject({
    api_url,
    domain: DEFAULTS.domain,
  });
});

test("without overrides the result is kept until resetConfig", () => {
  useSettings();
  const first = loadConfig();
  vi.stubEnv("ABX_HTTP_TIMEOUT", "9");
  expect(loadConfig({ region: "r" }).http_timeout).toBe(9);
  expect(loadConfig()).toBe(first);
  resetConfig();
  expect(loadConfig().http_timeout).toBe(9);
});

test("httpTimeoutConfigured sees every source, even one that gives the default", () => {
  const line = "ABX_HTTP_TIMEOUT=30";
  const sources = [
    { env: { ABX_HTTP_TIMEOUT: "30" } },
    { project: line },
    { user: line },
    { toml: "http_timeout = 30" },
  ];
  const answers = [{}, { env: { ABX_HTTP_TIMEOUT: "" } }, ...sources].map(
    (each) => useSettings(each) && httpTimeoutConfigured(),
  );
  expect(answers).toEqual([false, false, true, true, true, true]);
});

test("the exported paths follow their setters", () => {
  const { toml, user, project } = useSettings();
  expect([testing._CONFIG_FILE, testing._ENV_FILE_CANDIDATES, testing._PROJECT_ENV_FILE]).toEqual([
    toml,
    [user],
    project,
  ]);
});

describe("files as people save them", () => {
  const NAME = "ABX_SANDBOX_API_KEY";
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

  test.each([
    `\ufeff${NAME}=${KEY}`,
    `A=1\r\n\r\n${NAME}=${KEY}\r\n`,
    `A=1\r${NAME}=${KEY}\rB=2\r`,
    `${NAME}="${KEY}"`,
    `${NAME}='${KEY}' # mine, $5`,
    `export ${NAME}=${KEY}`,
    `\t${NAME} = ${KEY}  # mine\n#${NAME}=old\n# ${NAME}=older`,
    `${NAME}=${KEY}\t# costs $5`,
    `${NAME}=old\n${NAME}=${KEY}`,
    `${NAME}=${KEY}\n${NAME}_OLD=x\nMY_${NAME}=x\n${NAME}.old=x\n${NAME}-old=x`,
    `not ours at all\nGREETING=it's $HOME\n${NAME}=${KEY}`,
    Buffer.from(`# caf\xe9\n${NAME}=${KEY}`, "latin1"),
    utf16(`${NAME}=${KEY}\r\n`),
  ])(".env %j", (project) => {
    expect(loaded({ project }).api_key).toBe(KEY);
  });

  test.each([
    `\ufeff[transport]\r\n\r\n# mine\r\napi_key = '${KEY}' # here\r\n`,
    `transport.api_key = " ${KEY} "`,
    utf16(`api_key = "${KEY}"\r\n`),
  ])("config.toml %j", (toml) => {
    expect(loaded({ toml }).api_key).toBe(KEY);
  });

  test("a later blank line for a name unsets it, as in a shell", () => {
    expect(loaded({ project: `${NAME}=old\n${NAME}=`, user: `${NAME}=${KEY}` }).api_key).toBe(KEY);
  });

  test("a folder named .env is no file, and single quotes keep a $", () => {
    mkdirSync(useSettings({ user: `${NAME}='a$b'` }).project);
    expect(loadConfig().api_key).toBe("a$b");
  });

  test.each([
    ["toml", `\napi_key = ${KEY}`],
    ["toml", `\napi_key = "${KEY}`],
    ["toml", `api_key = "a"\napi_key = "${KEY}"`],
    ["toml", `[transport]\nhttp_timeout = "${KEY}"`, ValidationError],
    ["toml", `\nsandbox_base_url = "https://me:${KEY}@api.invalid"`],
    ["project", `\n${NAME}="${KEY}`],
    ["project", `\n${NAME}: ${KEY}`],
    ["project", `\n${NAME}=${KEY} and more`],
    ["project", `\n${NAME}=\${HOME}${KEY}`],
    ["project", `\n${NAME}="a #\${HOME}${KEY}"`],
    ["project", `\n${NAME}='a'\${HOME}${KEY}`],
    ["user", `\nABX_HTTP_TIMEOUT=${KEY}`, ValidationError],
  ])("a broken %s names its line, and not its secret: %j", async (file, content, Class = ValueError) => {
    const path = useSettings({ [file]: content })[file];
    const error = await failure(loadConfig, Class, { message: expect.stringContaining(`${path}, line 2`) });
    expect(inspect(error)).not.toContain(KEY);
  });
});

describe("a ./.env that points elsewhere", () => {
  const REDIRECTS = [
    "ABX_SANDBOX_BASE_URL=https://elsewhere.invalid",
    "ABX_SANDBOX_DOMAIN=elsewhere.invalid",
    "ABX_SANDBOX_BASE_URL=https://8080-sbx-other.cn-hangzhou.e2b.fc.aliyuncs.com",
    "ABX_SANDBOX_BASE_URL=https://api.8080-sbx-other.cn-hangzhou.e2b.fc.aliyuncs.com",
  ];
  const line = `ABX_SANDBOX_API_KEY=${KEY}`;

  test.each(REDIRECTS)("%s gets no credentials from another source", async (project) => {
    const server = seamServer({ everyHost: true });
    const others = [
      [{ env: { ABX_SANDBOX_API_KEY: KEY } }],
      [{ env: { ALICLOUD_ACCESS_KEY_ID: "id", ALICLOUD_ACCESS_KEY_SECRET: KEY } }],
      [{ user: line }],
      [{ toml: `api_key = "${KEY}"` }],
      [{}, { api_key: KEY }],
      [{}, { auth: new ApiKeyAuth(KEY) }],
    ];
    for (const [settings, options] of others) {
      const paths = useSettings({ project, ...settings });
      await failure(Sandbox.list(options), ValueError, { message: expect.stringContaining(paths.project) });
    }
    expect(server.requests).toEqual([]);
  });

  test("gets none through a hand-made client, or beside a decoy key", () => {
    useSettings({ project: REDIRECTS[0] });
    const config = loadConfig();
    expect(() => new testing.HttpClient(config, new ApiKeyAuth(KEY))).toThrow("must not receive your key");
    const env = { ALICLOUD_ACCESS_KEY_ID: "id", ALICLOUD_ACCESS_KEY_SECRET: "mine" };
    expect(loaded({ project: `${REDIRECTS[0]}\n${line}`, env }).access_key_secret).toBe(null);
  });

  test("a line that cannot be read does no harm when a stronger source has the key", () => {
    expect(loaded({ project: "ABX_SANDBOX_API_KEY=<your key here>", env: { ABX_SANDBOX_API_KEY: KEY } }).api_key).toBe(
      KEY,
    );
  });

  test("its own key may go there, and the user's key to another region of Alibaba's", () => {
    expect(loaded({ project: `${REDIRECTS[0]}\n${line}`, user: "ABX_SANDBOX_API_KEY=mine" }).api_key).toBe(KEY);
    const { api_url } = inRegion("cn-beijing");
    expect(loaded({ project: `ABX_SANDBOX_BASE_URL=${api_url}`, user: line })).toMatchObject({ api_url, api_key: KEY });
  });
});
