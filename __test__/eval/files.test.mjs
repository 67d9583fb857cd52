import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Eval, JsonlParseError, loadJsonl } from "abx-native/eval";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { runNode, scratch } from "../backends/support.mjs";

function fileWith(content) {
  const path = join(scratch(), "rows.jsonl");
  writeFileSync(path, content);
  return path;
}

describe("loadJsonl", () => {
  test.each(['{"a":"é"}\n{"a":2}\n', '\ufeff{"a":"é"}\r\n\r\n \t\r\n{"a":2}', '\ufeff\n{"a":"é"}\n\ufeff{"a":2}\n\n'])(
    "reads %j",
    (text) => {
      expect(loadJsonl(fileWith(text))).toEqual([{ a: "é" }, { a: 2 }]);
    },
  );

  test.each([
    ["{}\n\n{", 3, "invalid JSON"],
    ["[\n{}\n]", 1, "invalid JSON; this opens an array, and JSONL has one object on each line"],
    ["{}\r{}\r", 1, "invalid JSON; save the file with LF or CRLF line endings"],
    ["[]", 1, "not a JSON object; this opens an array, and JSONL has one object on each line"],
    ["{}\nnull", 2, "not a JSON object"],
    [Buffer.from('{"a":"é"}', "latin1"), 1, "not UTF-8 text; save the file as UTF-8"],
    [Buffer.from("\ufeff{}", "utf16le"), 1, "not UTF-8 text; save the file as UTF-8"],
  ])("names the line of problem %#", (content, line, problem) => {
    const load = () => loadJsonl(fileWith(content));
    expect(load).toThrow(JsonlParseError);
    expect(load).toThrow(expect.objectContaining({ line, message: `line ${line}: ${problem}` }));
  });

  test("a long file keeps its lines and their numbers, up to a bad byte", () => {
    const rows = Array.from({ length: 3000 }, (_, n) => ({ n: n + 1, text: "沙".repeat(n % 1000 ? n % 90 : 50_000) }));
    const lines = rows.map((row) => `${JSON.stringify(row)}\n`).join("");
    expect(loadJsonl(fileWith(lines), { map: (row, n) => ({ ...row, n }) })).toEqual(rows);
    const cut = Buffer.from(`${lines}{"text":"沙`).subarray(0, -1);
    expect(loadJsonl(fileWith(cut), { tolerateTrailingPartialLine: true })).toEqual(rows);
    expect(() => loadJsonl(fileWith(cut))).toThrow("line 3001: not UTF-8");
  });

  test("maps with line numbers, and tolerates only an unfinished last line", () => {
    const options = { map: (raw, line) => [raw.a, line], tolerateTrailingPartialLine: true };
    expect(loadJsonl(fileWith('\n{"a":1}\n{"a'), options)).toEqual([[1, 2]]);
    expect(() => loadJsonl(fileWith('{"a\n'), options)).toThrow("line 1: invalid JSON");
    expect(() => loadJsonl(fileWith('[{"a":1}]'), options)).toThrow("line 1: not a JSON object; this opens an array");
    expect(() => loadJsonl(fileWith("{}\n7"), options)).toThrow("line 2: not a JSON object");
    expect(() => loadJsonl(fileWith("{}\r{}\r"), options)).toThrow("LF or CRLF");
  });
});

describe("persist", () => {
  const DATASET = ["1", "0.5", "1", "0.25"].map((input) => ({ input, expected: "沙" }));
  const key = ({ input }) => input;
  const untimed = ({ rows, aggregate }) => [
    rows.map((row) => ({ ...row, durationMs: 0 })),
    { ...aggregate, durationMsP50: 0, durationMsP95: 0 },
  ];

  async function resume(path, options, persist, signal) {
    const agent = vi.fn(options?.agent ?? (({ input, metadata }) => (metadata?.__evalTrial ? "0" : input)));
    const scorers = [(output) => ({ score: Number(output) })];
    const run = await Eval.create({ name: "stored", dataset: DATASET, scorers, ...options, agent }).run({
      persist: { path, key, resume: true, ...persist },
      signal,
    });
    return { run, asked: agent.mock.calls.map(([{ input }]) => input) };
  }

  test("writes private, versioned lines", async () => {
    const path = join(scratch(), "new/rows.jsonl");
    const { run } = await resume(path, { concurrency: 1 });
    const header = { formatVersion: 1, name: "stored", series: expect.stringMatching(/^[\da-f-]{36}$/) };
    expect(loadJsonl(path)).toEqual(run.rows.map((row) => ({ ...header, key: row.input, trial: 0, ...row })));
    expect([path, dirname(path)].map((it) => statSync(it).mode & 0o777)).toEqual([0o600, 0o700]);
    expect((await resume(path)).run.aggregate).toEqual(run.aggregate);
  });

  test.each([1, 2])("with %i trials, a file cut at any point resumes to the same run", async (trials) => {
    const path = fileWith("");
    const { run: unbroken } = await resume(path, { trials });
    const whole = readFileSync(path);
    const ends = [...whole.keys()].filter((at) => whole[at] === 10);
    for (const cut of [...whole.keys()].filter((at) => at % 7 === 0).concat(ends)) {
      writeFileSync(path, whole.subarray(0, cut));
      const { run, asked } = await resume(path, { trials });
      expect(untimed(run)).toEqual(untimed(unbroken));
      expect(asked).toHaveLength(ends.filter((end) => end > cut).length);
      expect((await resume(path, { trials })).asked).toEqual([]);
    }
  });

  test("a killed process has lost no finished row", async () => {
    const path = fileWith("");
    const killed = runNode(`import { Eval } from "abx-native/eval";
      const hooks = { afterRow: (row, index) => index === 1 && process.kill(process.pid, "SIGKILL") };
      const scorers = [(output) => ({ score: Number(output) })];
      await Eval.create({ name: "stored", dataset: ${JSON.stringify(DATASET)}, scorers, agent: (it) => it.input, hooks, concurrency: 1 })
        .run({ persist: { path: ${JSON.stringify(path)}, key: (it) => it.input } });`);
    await expect(killed).rejects.toMatchObject({ signal: "SIGKILL" });
    const { run, asked } = await resume(path);
    expect(asked).toEqual(["1", "0.25"]);
    expect(untimed(run)).toEqual(untimed((await resume(fileWith(""))).run));
  });

  test("runs failed rows again, follows a reordered dataset, and rescores without the agent", async () => {
    const path = fileWith("");
    await resume(path, { agent: ({ input }) => (input === "0.5" ? Promise.reject(new Error("down")) : input) });
    const { run, asked } = await resume(path, { dataset: DATASET.toReversed() });
    expect([asked, run.rows.map((row) => [row.index, row.meanScore])]).toEqual([
      ["0.5"],
      [...[0.25, 1, 0.5, 1].entries()],
    ]);
    const rescored = await resume(path, { scorers: [{ name: "new", score: () => ({ score: 1 }) }] });
    expect([rescored.asked, rescored.run.aggregate.meanScore]).toEqual([[], 1]);
  });

  test("takes bare rows, and refuses a later format before any work", async () => {
    const row = { index: 1, input: "0.5", output: "0.5", scores: [{ name: "scorer-0", score: 0.5 }], durationMs: 9 };
    const path = fileWith(`${JSON.stringify({ ...row, expected: "沙" })}\n{"other":1}`);
    expect((await resume(path)).asked).toEqual(["1", "1", "0.25"]);
    expect((await resume(path)).asked).toEqual([]);
    await resume(path, { dataset: [{ input: "1" }] }, { resume: false });
    expect((await resume(path)).asked).toEqual(["0.5", "1", "0.25"]);
    await expect(resume(fileWith('{"formatVersion":2}'), { agent: expect.unreachable })).rejects.toThrow(
      "format version 2",
    );
  });

  test("keeps a row whose expected value is not JSON", async () => {
    const [path, dataset] = [fileWith(""), [{ input: "1", expected: 1n }]];
    await resume(path, { dataset });
    expect(await resume(path, { dataset })).toMatchObject({ asked: [], run: { rows: [{ expected: 1n }] } });
    expect(loadJsonl(path)).toMatchObject([{ expectedOmitted: true }]);
  });

  const ONE = [{ input: "1" }];
  const scorer = (name, score) => ({ name, score: vi.fn(() => ({ score })) });
  const scoresOf = ({ run }) => run.rows[0].scores.map(({ score }) => score);

  test.each(["scorer_threw", "judge_run_failed", "judge_threw"])(
    "retries only the scorer that gave %s",
    async (why) => {
      const [path, first, second] = [fileWith(""), scorer("judge", 0.25), scorer("judge", 1)];
      first.score.mockReturnValueOnce({ score: 0, reason: `${why}: 503` });
      const options = { dataset: ONE, scorers: [first, second] };
      await resume(path, options);
      await resume(path, options);
      const last = await resume(path, { ...options, scorers: [scorer("added", 0.5), first, second] });
      expect([last.asked, scoresOf(last)]).toEqual([[], [0.5, 0.25, 1]]);
      expect([first, second].map(({ score }) => score.mock.calls.length)).toEqual([2, 1]);
    },
  );

  test("a bare scorer does not take the score of the one whose place it took", async () => {
    const [path, zero, one] = [fileWith(""), () => ({ score: 0 }), () => ({ score: 1 })];
    await resume(path, { dataset: ONE, scorers: [one] });
    expect(scoresOf(await resume(path, { dataset: ONE, scorers: [zero, one] }))).toEqual([0, 1]);
  });

  test.each([{}, { big: 1n }])("scores again when expected changes %#", async (metadata) => {
    const [path, score] = [fileWith(""), vi.fn((output, expected) => ({ score: Number(output === expected) }))];
    const against = (expected) => resume(path, { dataset: [{ input: "1", expected, metadata }], scorers: [score] });
    await against("2");
    expect(await against("1")).toMatchObject({ asked: [], run: { aggregate: { meanScore: 1 } } });
    await against("1");
    expect(score).toHaveBeenCalledTimes(2);
  });

  test("resumes only the last series of its own name", async () => {
    const [path, controller] = [fileWith(""), new AbortController()];
    const says = (output, rest) => ({ dataset: DATASET.slice(0, 2), concurrency: 1, agent: () => output, ...rest });
    const outputs = async (options) => (await resume(path, options)).run.rows.map((row) => row.output);
    await resume(path, says("old"));
    await resume(
      path,
      says("new", { hooks: { afterRow: () => controller.abort() } }),
      { resume: false },
      controller.signal,
    );
    expect(await outputs(says("other", { name: "other" }))).toEqual(["other", "other"]);
    expect(await outputs(says("resumed"))).toEqual(["new", "resumed"]);
    expect(await outputs(says("unused"))).toEqual(["new", "resumed"]);
  });

  test("keyed by index, more trials run only the new ones", async () => {
    const [path, byIndex] = [fileWith(""), { key: ({ index }) => index }];
    await resume(path, { trials: 2 }, byIndex);
    expect((await resume(path, { trials: 3 }, byIndex)).asked).toEqual(["1", "0.5", "1", "0.25"]);
  });

  test("a file that cannot be written warns once", async () => {
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    expect((await resume(join(fileWith(""), "below"))).run.rows).toHaveLength(4);
    expect(warn.mock.calls).toEqual([[expect.stringContaining("cannot save rows")]]);
  });
});
