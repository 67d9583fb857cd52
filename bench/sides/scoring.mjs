// Other ways to score an output.
import { openSync, readFileSync, writeSync } from "node:fs";

async function fastestLevenshtein() {
  const { distance } = await import("fastest-levenshtein");
  return { similarity: (a, b) => 1 - distance(a, b) / Math.max(a.length, b.length) };
}

function loadJsonl(path) {
  const lines = readFileSync(path, "utf8").split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

function cosine(a, b) {
  let [product, squareA, squareB] = [0, 0, 0];
  for (let at = 0; at < a.length; at++) {
    product += a[at] * b[at];
    squareA += a[at] * a[at];
    squareB += b[at] * b[at];
  }
  return product / Math.sqrt(squareA * squareB);
}

/** A loop with the same two scores, and no checks, hooks, trials or statistics but the mean. */
async function loop() {
  const { similarity } = await fastestLevenshtein();
  async function rowOf({ input, expected }, index) {
    const start = performance.now();
    const output = await input;
    const scores = [
      { name: "exact-match", score: Number(output.trim() === expected.trim()) },
      { name: "levenshtein", score: similarity(output.toLowerCase(), expected.toLowerCase()) },
    ];
    const meanScore = (scores[0].score + scores[1].score) / 2;
    return { index, input, expected, output, scores, meanScore, durationMs: Math.round(performance.now() - start) };
  }
  async function evaluate(dataset, { path, resume }) {
    const stored = new Map((resume ? loadJsonl(path) : []).map((row) => [row.index, row]));
    const [file, rows] = [openSync(path, "a"), []];
    for (const [index, entry] of dataset.entries()) {
      rows.push(stored.get(index) ?? (await rowOf(entry, index)));
      if (!stored.has(index)) writeSync(file, `${JSON.stringify(rows[index])}\n`);
    }
    const meanScore = rows.reduce((sum, row) => sum + row.meanScore, 0) / rows.length;
    return { rows, aggregate: { totalRows: rows.length, meanScore } };
  }
  return { loadJsonl, evaluate, cosine: (vectors) => async () => cosine(...(await vectors)) };
}

export const SCORING = {
  levenshtein: { label: "`fastest-levenshtein`", open: fastestLevenshtein },
  loop: { label: "a plain loop", open: loop },
};
