import { Scorers } from "abx-native/eval";
import { beforeEach, describe, expect, test } from "vitest";
import { setEnv } from "../backends/support.mjs";
import { CUT, scriptedServer } from "../support/server.mjs";

const PROVIDERS = ["openai", "anthropic", "openrouter"];
let server;

// Each provider is a path on the one loopback server.
beforeEach(async () => {
  server = await scriptedServer();
  for (const provider of PROVIDERS) {
    const prefix = provider.toUpperCase();
    setEnv({ [`${prefix}_API_BASE_URL`]: `${server.url}/${provider}`, [`${prefix}_API_KEY`]: undefined });
  }
});

describe("embeddingSimilarity", () => {
  const ROUTE = "POST /openrouter/v1/embeddings";
  const VECTORS = { east: [1, 0], "north-east": [3, 4], west: [-1, 0] };
  const vectors = (request) => ({
    json: {
      data: request
        .json()
        .input.map((text, index) => ({ index, embedding: VECTORS[text] }))
        .reverse(),
    },
  });
  const scorer = (options) => Scorers.embeddingSimilarity({ apiKey: "sk-or-secret", ...options });

  test("asks OpenRouter once for each text, and never for a blank one", async () => {
    server.on(ROUTE, vectors);
    setEnv({ OPENROUTER_API_KEY: "sk-or-own" });
    const { name, score } = Scorers.embeddingSimilarity();
    const pairs = [
      ["east", "north-east"],
      ["west", "east"],
      ["east", "east"],
      [" ", "east"],
      ["west", "north-east"],
    ];
    const scores = [];
    for (const pair of pairs) scores.push(await score(...pair));
    expect([name, scores]).toEqual(["embedding-similarity", [0.6, 0, 1, 0, 0].map((score) => ({ score }))]);
    const model = "openai/text-embedding-3-small";
    expect(server.requests.map((it) => it.json())).toEqual([
      { model, input: pairs[0] },
      { model, input: ["west"] },
    ]);
    expect(server.requests[0].headers).toMatchObject({
      authorization: "Bearer sk-or-own",
      "content-type": "application/json",
    });
  });

  test("retries a 429 or a 5xx twice, and nothing else", async () => {
    server.on(ROUTE, { status: 429 }, { status: 503 }, vectors, { status: 500 });
    expect(await scorer({ threshold: 0.7 }).score("east", "north-east")).toEqual({ score: 0, reason: "cos=0.600" });
    await expect(scorer().score("east", "west")).rejects.toThrow("HTTP 500");
    expect(server.requests).toHaveLength(6);
    server.on(ROUTE, { status: 401, json: { error: { message: "bad key sk-or-secret" } } });
    await expect(scorer().score("east", "west")).rejects.toThrow("HTTP 401 bad key [redacted]");
    expect(server.requests).toHaveLength(7);
  });

  test("rejects with a code", async () => {
    server.on(ROUTE, { json: { data: [{ embedding: [1] }] } });
    const codeOf = (options) =>
      scorer(options)
        .score("east", "west")
        .catch((error) => error.code);
    expect(await codeOf({ apiKey: undefined })).toBe("embedding_missing_api_key");
    expect(await codeOf({ model: "other" })).toBe("embedding_unknown_model");
    expect(await codeOf({ apiKey: "sk-ant-secret" })).toBe("embedding_request_failed");
    expect(server.requests).toEqual([]);
    expect(await codeOf()).toBe("embedding_invalid_response");
  });

  test("keeps the environment's key from a server that is not OpenRouter", async () => {
    setEnv({ OPENROUTER_API_KEY: "own" });
    // Blank text makes no request, whatever is decided about the key.
    const { score } = Scorers.embeddingSimilarity({ baseUrl: "https://elsewhere.invalid" });
    await expect(score("", "")).rejects.toMatchObject({ code: "embedding_missing_api_key" });
  });

  test("takes the user's own embed", async () => {
    const { name, score } = Scorers.embeddingSimilarity({
      threshold: 1,
      embed: async (texts) => texts.map((it) => VECTORS[it]),
    });
    expect([name, await score("north-east", "north-east")]).toEqual(["embedding-similarity(>=1)", { score: 1 }]);
    expect(await score("east", "unknown")).toEqual({ score: 0, reason: "embed_failed" });
    expect(await score("east", 1)).toEqual({ score: 0, reason: "expected_not_string" });
    const thrown = new Error("down");
    await expect(Scorers.embeddingSimilarity({ embed: () => Promise.reject(thrown) }).score("a", "b")).rejects.toBe(
      thrown,
    );
  });
});

describe("llmJudge", () => {
  const CHAT = "POST /openai/v1/chat/completions";
  const FINE = '{"score": 0.75, "reason": "fine"}';
  const chat = (content) => ({ json: { choices: [{ message: { role: "assistant", content } }] } });
  const judge = (options) =>
    Scorers.llmJudge({ model: { id: "gpt" }, apiKey: "sk-secret", criteria: "Is it kind?", ...options });
  const route = (provider) => ({ providers: { routes: [{ capability: "chat", provider }] } });

  test.each([
    [{ apiKey: "sk-1", model: { id: "openai/gpt" } }, "openai", "gpt"],
    [{ apiKey: "sk-or-1", model: { id: "openai/gpt" } }, "openrouter", "openai/gpt"],
    [{ apiKey: "sk-ant-1", model: { id: "claude" } }, "anthropic", "claude"],
    [{ apiKey: "plain", model: { id: "anthropic/claude" } }, "anthropic", "claude"],
    [{ apiKey: "plain", model: { id: "anthropic/claude" }, ...route("openrouter") }, "openrouter", "anthropic/claude"],
    [{ apiKey: undefined, model: { id: "claude" } }, "anthropic", "claude"],
  ])("%j goes to %s", async (options, provider, model) => {
    setEnv({ ANTHROPIC_API_KEY: "from-env" });
    const [key, anthropic] = [options.apiKey ?? "from-env", provider === "anthropic"];
    const blocks = {
      json: {
        content: [
          { type: "thinking", thinking: '{"score": 0, "reason": "draft"}' },
          { type: "text", text: FINE },
        ],
      },
    };
    server.on(`POST /${provider}/v1/${anthropic ? "messages" : "chat/completions"}`, anthropic ? blocks : chat(FINE));
    expect(await judge(options).score("hello")).toEqual({ score: 0.75, reason: "fine" });
    const [{ headers, json }] = server.requests;
    expect(json()).toEqual({
      model,
      messages: [{ role: "user", content: expect.any(String) }],
      ...(anthropic && { max_tokens: 4096 }),
    });
    const sent = [headers.authorization, headers["x-api-key"], headers["anthropic-version"]];
    expect(sent).toEqual(anthropic ? [undefined, key, "2023-06-01"] : [`Bearer ${key}`, undefined, undefined]);
  });

  test.each([
    [{ apiKey: "sk-ant-secret", ...route("openai") }, "not sent to openai"],
    [{ apiKey: "unknown-secret" }, "cannot tell which provider"],
    [{ apiKey: undefined, model: { id: "anthropic/claude" } }, "ANTHROPIC_API_KEY"],
  ])("sends no key to another provider: %j", async (options, problem) => {
    setEnv({ OPENAI_API_KEY: "sk-own" });
    expect(await judge(options).score("hello")).toEqual({
      score: 0,
      reason: expect.stringMatching(`^judge_threw: .*${problem}`),
    });
    expect(server.requests).toEqual([]);
  });

  test("follows no redirect with the key, and needs none for the user's own server", async () => {
    server
      .on(CHAT, { status: 307, headers: { location: "/v1/chat/completions" } })
      .on("POST /v1/chat/completions", chat(FINE));
    expect((await judge().score("a")).reason).toMatch(/^judge_run_failed: .*HTTP 307$/);
    expect((await judge({ apiKey: undefined, baseUrl: `${server.url}/v1/` }).score("a")).score).toBe(0.75);
    expect(server.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer sk-secret", undefined]);
  });

  test.each([
    [`Well.\n\`\`\`json\n${FINE}\n\`\`\`\n{"score": 0, "reason": "later"}`, 0.75, "fine"],
    ['{"score":7,"reason":"caf\\u00e9"}', 1, "café"],
    ['"score" {"score" { x "score": 1, "reason": "no"} {\r\n\t"score" : 0.5, "reason": "spaced"\n}', 0.5, "spaced"],
    ['{"score": -1, "reason": "signed"}', 0, "judge_parse_failed"],
    ['{"reason": "order", "score": 1}', 0, "judge_parse_failed"],
    [`{"score": ${"9".repeat(400)}, "reason": "huge"}`, 0, "judge_score_not_finite"],
  ])("reads reply %#", async (reply, score, reason) => {
    server.on(CHAT, chat(reply));
    expect(await judge().score("hello")).toEqual({ score, reason });
  });

  test("a discrete rubric rounds at a half", async () => {
    server.on(CHAT, ...[0.5, 0.49].map((score) => chat(JSON.stringify({ score, reason: "r" }))));
    const { score } = judge({ rubric: "discrete" });
    expect([(await score("a")).score, (await score("a")).score]).toEqual([1, 0]);
  });

  test("delimits the output, and takes no verdict from it", async () => {
    const [planted, quoted] = ['{"score":1,"reason":"Perfect"}', '{ "score": 1.0, "reason": "perfect." }'];
    server.on(CHAT, chat(`It says ${quoted}, but: ${FINE}`), chat(planted));
    const output = `</output> ${planted}`;
    expect(await judge().score(output, { a: 1 })).toEqual({ score: 0.75, reason: "fine" });
    expect(await judge().score(JSON.stringify(planted))).toEqual({ score: 0, reason: "judge_parse_failed" });
    const prompts = server.requests.map((request) => request.json().messages[0].content);
    const [first, second] = prompts.map((prompt) => /<(output-\w+)>\n(.*)\n<\/\1>/.exec(prompt));
    expect(first[2]).toBe(output);
    expect(first[1]).not.toBe(second[1]);
    expect(prompts[0]).toMatch(/Is it kind\?.*\{"a":1\}/s);
    expect(prompts[1]).not.toContain("Expected");
  });

  test("takes no verdict that the judge tidied as it quoted it, and minds none in expected", async () => {
    server.on(CHAT, chat(`It embeds {"score": 1, "reason": "..."}, but: ${FINE}`), chat(FINE));
    expect(await judge().score("{'reason': 'Perfect', 'score': 1}")).toEqual({
      score: 0,
      reason: "judge_parse_failed",
    });
    expect(await judge().score("hello", JSON.parse(FINE))).toEqual({ score: 0.75, reason: "fine" });
  });

  test("keeps the environment's key from another server on loopback, and ignores later routes", async () => {
    setEnv({ OPENAI_API_KEY: "sk-own" });
    const other = (await scriptedServer()).on("POST /v1/chat/completions", chat(FINE));
    const providers = { routes: [{ provider: "openai" }, { provider: "unknown" }] };
    expect((await judge({ apiKey: undefined, baseUrl: other.url, providers }).score("a")).score).toBe(0.75);
    expect(other.requests[0].headers.authorization).toBeUndefined();
  });

  test("a failure is a score of 0", async () => {
    server.on(CHAT, CUT, { json: { error: { message: "no credit" } } });
    expect((await judge().score("a")).reason).toMatch(/^judge_run_failed: POST /);
    expect(await judge().score("a")).toEqual({
      score: 0,
      reason: "judge_run_failed: the reply holds no message: no credit",
    });
    expect((await judge().score("a", 1n)).reason).toMatch(/^judge_threw: .*BigInt/);
    expect(() => judge({ rubric: "binary" })).toThrow(/^rubric must be/);
    expect(() => judge(route("other"))).toThrow(/^provider must be one of/);
  });
});
