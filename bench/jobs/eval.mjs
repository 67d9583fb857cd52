// Work for the scorers and Eval.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

/** Two seeded texts of random letters, compared `times` over so that the harness's own cost is lost in the work. */
const similarity = (length, times, [first, letters] = [97, 26]) => ({
  timing: "calls",
  family: length > 32 ? "longSimilarity" : undefined,
  async prepare() {
    const { distance } = await import("fastest-levenshtein");
    let state = length;
    const letter = () => first + ((state = (state * 48_271) % 2_147_483_647) % letters);
    const [a, b] = [0, 1].map(() => String.fromCharCode(...Array.from({ length }, letter)));
    return { a, b, expected: 1 - distance(a, b) / length };
  },
  work(client, { a, b }) {
    let result;
    for (let n = 0; n < times; n++) result = client.similarity(a, b);
    return result;
  },
  check: (result, _, { expected }) => assert.equal(result, expected),
});

const datasetOf = (rows) => Array.from({ length: rows }, (_, n) => ({ input: `answer ${n}`, expected: `answer ${n}` }));
const key = ({ index }) => index;
const isPerfect = ({ aggregate }, rows) => assert.deepEqual([aggregate.totalRows, aggregate.meanScore], [rows, 1]);

const evaluation = (resume) => ({
  timing: "once",
  async prepare(client) {
    const dataset = datasetOf(50_000);
    if (resume) await client.evaluate(dataset, { path: "rows.jsonl", key });
    return dataset;
  },
  work: (client, dataset) => client.evaluate(dataset, { path: "rows.jsonl", key, resume }),
  check: (run, _, dataset) => isPerfect(run, dataset.length),
});

/** A stored run of 10,000 rows and then one of 100,000, each scaled to 100,000. Memory is the heap that the run holds. */
async function growth(client) {
  const heap = () => (globalThis.gc(), process.memoryUsage().heapUsed);
  async function cost(rows) {
    const dataset = datasetOf(rows);
    const [memory, start] = [heap(), performance.now()];
    const run = await client.evaluate(dataset, { path: `${rows}.jsonl`, key });
    const [time, added] = [performance.now() - start, heap() - memory];
    isPerfect(run, rows);
    return { time: (time * 100_000) / rows, memory: (added * 100_000) / rows };
  }
  // The first run also pays for compiling.
  await cost(10_000);
  const small = await cost(10_000);
  return { ...(await cost(100_000)), small };
}

export const EVAL = {
  similarity20: similarity(20, 1000),
  similarity1000: similarity(1000, 1),
  similarity10000: similarity(10_000, 1),
  similarityHan: similarity(10_000, 1, [0x4e00, 3000]),
  firstScore: {
    timing: "cold",
    work: (client) => client.similarity("a".repeat(100), "ab".repeat(50)),
    check: (score) => assert.equal(score, 0.5),
  },
  cosine: {
    timing: "calls",
    prepare: (client) =>
      client.cosine([2, 4].map((step) => Array.from({ length: 1536 }, (_, n) => (n % step ? 0 : 0.5)))),
    work: (_, score) => score(),
    check: (score) => assert(Math.abs(score - Math.SQRT1_2) < 1e-12, `${score} is not the cosine`),
  },
  loadJsonl: {
    timing: "once",
    prepare() {
      const rows = datasetOf(100_000).map((row) => ({ ...row, metadata: { language: "中文" } }));
      writeFileSync("rows.jsonl", rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
      return rows;
    },
    work: (client) => client.loadJsonl("rows.jsonl"),
    check: (rows, _, expected) => assert(JSON.stringify(rows) === JSON.stringify(expected), "the rows differ"),
  },
  evaluate: evaluation(false),
  resume: evaluation(true),
  growth: { timing: "own", work: growth },
};
