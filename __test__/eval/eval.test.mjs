import { assertEval, Eval, EvalAlreadyRunningError, EvalThresholdError, formatRun, Scorers } from "abx-native/eval";
import { expect, onTestFinished, test, vi } from "vitest";
import { runNode } from "../backends/support.mjs";

const entries = (...inputs) => inputs.map((input) => ({ input }));
const asNumber = { name: "number", score: (output) => ({ score: Number(output) }) };
const create = (options) =>
  Eval.create({ name: "test", dataset: entries("1"), scorers: [asNumber], agent: ({ input }) => input, ...options });
const instance = (wait) => ({ agentId: "agent", send: async (input) => ({ wait: async () => wait(input) }) });
const fail = (message) => {
  throw new Error(message);
};

test("scores rows in the dataset's order, and aggregates them", async () => {
  const dataset = [{ input: "1", expected: "1", metadata: { id: 7 } }, ...entries("0.5", "boom", "0.25")];
  const agent = async ({ input }) =>
    input === "boom" ? fail("down") : input === "1" ? new Promise((it) => setImmediate(it, input)) : input;
  const run = await create({ dataset, agent, scorers: [asNumber, () => ({ score: 0.5 })], metadata: { a: 1 } }).run({
    classify: (row) => (row.error ? "bad" : "good"),
  });
  expect(run).toMatchObject({
    id: expect.stringMatching(/^[\da-f-]{36}$/),
    name: "test",
    metadata: { a: 1 },
    durationMs: run.endedAt - run.startedAt,
  });
  const scores = [
    { name: "number", score: 1 },
    { name: "scorer-1", score: 0.5 },
  ];
  const durationMs = expect.any(Number);
  expect(run.rows[0]).toStrictEqual({
    index: 0,
    ...dataset[0],
    output: "1",
    scores,
    meanScore: 0.75,
    durationMs,
    outcome: "good",
  });
  expect(run.rows[2]).toStrictEqual({
    index: 2,
    input: "boom",
    output: "",
    scores: [],
    meanScore: 0,
    durationMs,
    error: "down",
    outcome: "bad",
  });
  const durations = run.rows.map((row) => row.durationMs).sort((a, b) => a - b);
  expect(run.aggregate).toEqual({
    meanScore: 1.625 / 4,
    medianScore: 0.4375,
    passRatio: 0.5,
    totalRows: 4,
    errorRows: 1,
    durationMsP50: durations[1],
    durationMsP95: durations[3],
    tokensInTotal: 0,
    tokensOutTotal: 0,
    perScorer: {
      number: { mean: 1.75 / 3, median: 0.5, min: 0.25, max: 1 },
      "scorer-1": { mean: 0.5, median: 0.5, min: 0.5, max: 0.5 },
    },
  });
});

test("no rows give zeros", async () => {
  const { perScorer, ...numbers } = (await create({ dataset: [] }).run()).aggregate;
  expect([perScorer, new Set(Object.values(numbers))]).toEqual([{}, new Set([0])]);
});

test("takes an instance, or a function that gives one, over any iterable", async () => {
  const outcomes = {
    a: { status: "finished", result: "1" },
    b: { status: "finished" },
    c: { status: "error", error: { message: "quota" } },
    d: { status: "cancelled" },
  };
  const agent = instance((input) => outcomes[input]);
  const all = entries(...Object.keys(outcomes));
  async function* later() {
    yield* all;
  }
  for (const options of [
    { agent, dataset: () => new Set(all) },
    { agent: async () => agent, dataset: later },
  ]) {
    const { rows } = await create(options).run();
    expect(rows.map((row) => row.error ?? row.output)).toEqual(["1", "", "quota", "run cancelled"]);
  }
  expect((await create({ agent: () => 5 }).run()).rows[0].error).toMatch(/^agent must return a string/);
});

test("bounds scores, and survives a scorer that throws", async () => {
  const scorers = [
    ...[NaN, -1, 2].map((score) => () => ({ score })),
    () => ({ score: 2, reason: "own" }),
    () => fail("oops"),
  ];
  const { scores } = (await create({ scorers }).run()).rows[0];
  expect(scores.map(({ score, reason }) => `${score} ${reason}`)).toEqual([
    "0 score_not_finite",
    "0 score_below_zero",
    "1 score_above_one",
    "1 own",
    "0 scorer_threw: oops",
  ]);
});

test.each([
  [undefined, 4],
  [7, 7],
])("with concurrency %s, runs %i rows at once", async (concurrency, wanted) => {
  let [now, most] = [0, 0];
  async function agent() {
    most = Math.max(most, ++now);
    await new Promise(setImmediate);
    now--;
    return "1";
  }
  await create({ agent, concurrency, dataset: entries(..."x".repeat(20)) }).run();
  expect(most).toBe(wanted);
});

test("merges trials, counting a failed one as 0", async () => {
  const seen = [];
  const agent = ({ input, metadata }) =>
    input === "never" || metadata.__evalTrial === 0 ? fail("down") : ["", "1", "0.5"][metadata.__evalTrial];
  const dataset = [{ input: "flaky", metadata: { id: 1 } }, { input: "never" }];
  const hooks = { afterRow: (row, index) => (seen[index] = row.metadata) };
  const { rows } = await create({ dataset, agent, trials: 3, hooks }).run({ classify: () => "x" });
  const down = { source: "agent", reason: "down" };
  const shared = { durationMs: expect.any(Number), trialCount: 3 };
  expect(rows).toStrictEqual([
    {
      index: 0,
      ...dataset[0],
      output: "1",
      scores: [{ name: "number", score: 0.5, reason: "mean of 3 trials" }],
      meanScore: 0.5,
      trialFailures: [down],
      ...shared,
    },
    {
      index: 1,
      input: "never",
      output: "",
      scores: [],
      meanScore: 0,
      error: "down",
      trialFailures: [down, down, down],
      ...shared,
    },
  ]);
  expect([seen.length, seen[1], seen[5]]).toEqual([
    6,
    { id: 1, __evalRowIndex: 0, __evalTrial: 1 },
    { __evalRowIndex: 1, __evalTrial: 2 },
  ]);
});

test("hooks are not awaited, and their failures only warn", async () => {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const hooks = {
    beforeRun: vi.fn(() => fail("sync")),
    afterRow: async () => fail("async"),
    afterRun: vi.fn(() => new Promise(() => {})),
  };
  const run = await create({ hooks }).run();
  expect([hooks.beforeRun.mock.calls, hooks.afterRun.mock.calls]).toEqual([
    [[{ name: "test", totalEstimate: 1 }]],
    [[run]],
  ]);
  expect(warn.mock.calls.flat()).toEqual([
    expect.stringMatching(/beforeRun.*sync/),
    expect.stringMatching(/afterRow.*async/),
  ]);
});

test("an abort lets running rows finish, and starts no more", async () => {
  const controller = new AbortController();
  const agent = async ({ input }) => (input === "0.5" && controller.abort(), input);
  const { rows } = await create({ agent, concurrency: 2, dataset: entries("1", "0.5", "0", "0") }).run({
    signal: controller.signal,
  });
  expect(rows.map((row) => row.meanScore)).toEqual([1, 0.5]);
});

test("a name is taken for as long as its run lasts, however that ends", async () => {
  const [first, second] = await Promise.allSettled([create({ dataset: () => fail("no data") }).run(), create().run()]);
  expect(first.reason.message).toBe("no data");
  expect(second.reason).toBeInstanceOf(EvalAlreadyRunningError);
  expect(second.reason.evalName).toBe("test");
  expect((await create().run()).rows).toHaveLength(1);
});

test.each([
  [{ name: "" }, "name must be"],
  [{ dataset: "file" }, "dataset must be"],
  [{ dataset: [{ input: 1 }] }, "dataset[0].input must be"],
  [{ scorers: [] }, "scorers must be"],
  [{ scorers: [{ name: "a" }] }, "scorers[0].score must be"],
  [{ agent: { model: {} } }, "agent must be"],
  [{ concurrency: 65 }, "concurrency must be"],
  [{ trials: 1.5 }, "trials must be"],
  [{ trails: 2 }, 'Did you mean "trials"?'],
  [{ hooks: { afterRow: 1 } }, "hooks.afterRow must be"],
])("refuses %j", (options, message) => {
  expect(() => create(options)).toThrow(TypeError);
  expect(() => create(options)).toThrow(message);
});

test("runs 100,000 rows", async () => {
  const dataset = Array.from({ length: 100_000 }, (_, n) => ({ input: String(n % 2) }));
  expect((await create({ dataset }).run()).aggregate).toMatchObject({
    totalRows: 100_000,
    meanScore: 0.5,
    medianScore: 0.5,
  });
});

test("assertEval has inclusive bounds, and lists every miss", async () => {
  const run = await create({
    dataset: entries("1", "boom"),
    agent: ({ input }) => (input === "1" ? input : fail("")),
  }).run();
  assertEval(run, { minMeanScore: 0.5, minPassRatio: 0.5, maxErrorRatio: 0.5, perScorer: { number: 1 } });
  const strict = () =>
    assertEval(run, { perScorer: { absent: 0 }, maxErrorRatio: 0, minPassRatio: 1, minMeanScore: 0.6 });
  const failures = [
    ["meanScore", 0.6, 0.5],
    ["passRatio", 1, 0.5],
    ["errorRatio", 0, 0.5],
    ["perScorer.absent", 0, NaN],
  ].map(([metric, threshold, actual]) => ({ metric, threshold, actual }));
  expect(strict).toThrow(EvalThresholdError);
  expect(strict).toThrow(expect.objectContaining({ evalName: "test", failures }));
  expect(() => assertEval(run, { minMean: 1 })).toThrow('Did you mean "minMeanScore"?');
});

test("rounding does not miss a bound", async () => {
  const run = await create({ dataset: entries(...Array(10).fill("0.8")) }).run();
  assertEval(run, { minMeanScore: 0.8, perScorer: { number: 0.8 } });
  expect(() => assertEval(run, { minMeanScore: 0.800001 })).toThrow(EvalThresholdError);
  expect(formatRun(await create({ dataset: entries(String(0.7 - 0.2)) }).run())).not.toContain("failures");
});

test("formatRun counts the failures of trials", async () => {
  const agent = ({ input, metadata }) => (input === "1" ? input : metadata.__evalTrial ? "0" : fail("down"));
  const run = await create({ dataset: entries("1", "flaky"), agent, trials: 3 }).run();
  expect(run.rows[0]).not.toHaveProperty("trialFailures");
  expect(formatRun(run)).toContain("0 errors, 1 failed trial\n");
  expect(formatRun(run).split("\n").slice(-2)).toEqual([
    "2         number  1     scored below 0.5",
    "1         agent   1     down",
  ]);
});

test("formatRun shows the scorers and the commonest failures", async () => {
  const dataset = entries("boom", "abcd", "abxx", "axxx").map((entry) => ({ ...entry, expected: "abcd" }));
  const agent = ({ input }) => (input === "boom" ? fail("\x1b[31mrate\nlimit") : input);
  const run = await create({ dataset, agent, scorers: [Scorers.levenshtein({ threshold: 1 })] }).run();
  expect(formatRun({ ...run, durationMs: 1500, aggregate: { ...run.aggregate, durationMsP50: 1, durationMsP95: 2 } }))
    .toBe(`test: 4 rows in 1.5 s, 1 error
mean 0.250, median 0.000, 25.0% passed
agent time p50 1 ms, p95 2 ms

scorer            mean   median  min    max
levenshtein(>=1)  0.333  0.000   0.000  1.000

failures  from              rows  reason
2         levenshtein(>=1)  2, 3  sim=…
1         agent             0     rate limit`);
});

test.each([true, false])("shows progress only on a terminal: %s", async (terminal) => {
  // The second row waits for the first to be drawn.
  const { stderr } = await runNode(`import { Eval } from "abx-native/eval";
    process.stderr.isTTY = ${terminal};
    const write = process.stderr.write.bind(process.stderr);
    const drawn = new Promise((resolve) => (process.stderr.write = (text) => (text.includes("1/2") && resolve(), write(text))));
    const agent = async ({ input }) => (input === "b" && ${terminal} && (await drawn), input);
    await Eval.create({ name: "demo", dataset: [{ input: "a" }, { input: "b" }], scorers: [() => ({ score: 1 })], agent }).run();`);
  expect(stderr.split("\r\x1b[K")).toEqual(terminal ? ["", "demo: 0/2", "demo: 1/2, mean 1.000", ""] : [""]);
});
