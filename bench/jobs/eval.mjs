// Work for the scorers and Eval.
import assert from "node:assert/strict";

/** Two seeded texts of random letters, compared `times` over so that the harness's own cost is lost in the work. */
const similarity = (length, times) => ({
  timing: "calls",
  family: length > 32 ? "longSimilarity" : undefined,
  async prepare() {
    const { distance } = await import("fastest-levenshtein");
    let state = length;
    const letter = () => 97 + ((state = (state * 48_271) % 2_147_483_647) % 26);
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

/** A stored run of 10,000 rows and then one of 100,000, each scaled to 100,000. Memory is the heap that the run holds. */
async function growth(client) {
  const heap = () => (globalThis.gc(), process.memoryUsage().heapUsed);
  async function cost(rows) {
    const dataset = Array.from({ length: rows }, (_, n) => ({ input: `answer ${n}`, expected: `answer ${n}` }));
    const [memory, start] = [heap(), performance.now()];
    const run = await client.evaluate(dataset, { path: `${rows}.jsonl`, key: ({ index }) => index });
    const [time, added] = [performance.now() - start, heap() - memory];
    assert.deepEqual([run.aggregate.totalRows, run.aggregate.meanScore], [rows, 1]);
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
  growth: { timing: "own", work: growth },
};
