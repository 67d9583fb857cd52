import { Scorers } from "abx-native/eval";
import { describe, expect, test } from "vitest";
import * as zod4 from "zod";
import * as zod3 from "zod3";

const { exactMatch, containsExpected, regex, levenshtein, numericDiff, jsonShape, embeddingSimilarity } = Scorers;
const scoreOf = (result) => (typeof result === "string" ? { score: 0, reason: result } : { score: result });

test.each([
  [exactMatch(), "exact-match", " a\n", "a ", 1],
  [exactMatch(), "exact-match", "A", "a", "mismatch"],
  [exactMatch(), "exact-match", "", " ", 1],
  [exactMatch(), "exact-match", "", "", "expected_empty"],
  [exactMatch(), "exact-match", "1", 1, "expected_not_string"],
  [exactMatch(), "exact-match", undefined, "a", "output_not_string"],
  [exactMatch({ caseSensitive: false }), "exact-match", "É", "é", 1],
  [containsExpected(), "contains-expected", "In PARIS.", "paris", 1],
  [containsExpected(), "contains-expected", "paris", " paris", "not_found"],
  [containsExpected({ caseSensitive: true }), "contains-expected", "PARIS", "paris", "not_found"],
  [regex(/^\d+$/), "regex(^\\d+$)", "42", undefined, 1],
  [regex(/b/y), "regex(b)", "ab", undefined, "regex_no_match"],
  [levenshtein(), "levenshtein", "Kitten", "sitting", 1 - 3 / 7],
  [levenshtein(), "levenshtein", "", "a", 0],
  [levenshtein(), "levenshtein", "ab".repeat(16), "ba".repeat(16), 1 - 2 / 32],
  [levenshtein(), "levenshtein", "😀", "😁", 0.5],
  [levenshtein({ threshold: 0.75 }), "levenshtein(>=0.75)", "abcd", "abcx", 1],
  [levenshtein({ threshold: 0.7 }), "levenshtein(>=0.7)", "abc", "abx", "sim=0.667"],
  [levenshtein({ threshold: 0 }), "levenshtein(>=0)", "a", "b", 1],
  [numericDiff(), "numeric-diff", " 8 ", 10, 0.8],
  [numericDiff(), "numeric-diff", "-0", "0", 1],
  [numericDiff(), "numeric-diff", "-1e308", 1e308, 0],
  [numericDiff(), "numeric-diff", " ", 0, "output_not_numeric"],
  [numericDiff(), "numeric-diff", "Infinity", null, "output_not_numeric"],
  [numericDiff(), "numeric-diff", "0", "", "expected_not_numeric"],
  [numericDiff(), "numeric-diff", "0", null, "expected_not_numeric"],
  [numericDiff(), "numeric-diff", "0", Object.create(null), "expected_not_numeric"],
  [numericDiff({ tolerance: 0 }), "numeric-diff", "0x10", 16, 1],
  [numericDiff({ tolerance: 0.5 }), "numeric-diff", "2", 1.25, "abs_diff=0.75"],
])("%#: scores by the contract", (scorer, name, output, expected, result) => {
  expect([scorer.name, scorer.score(output, expected)]).toStrictEqual([name, scoreOf(result)]);
});

test("levenshtein compares up to 100,000 units, counted after folding", () => {
  expect(levenshtein().score("a".repeat(100_000), "a".repeat(50_000))).toEqual({ score: 0.5 });
  expect(levenshtein().score("a", "a".repeat(100_001))).toEqual(scoreOf("input_too_large"));
  expect(levenshtein().score("İ".repeat(50_001), "a")).toEqual(scoreOf("input_too_large"));
});

test.each([/a/g, /a/y])("%s remembers nothing between rows, and is left as it was", (pattern) => {
  const scorer = regex(pattern);
  expect([scorer.score("a"), scorer.score("a"), pattern.lastIndex]).toEqual([{ score: 1 }, { score: 1 }, 0]);
});

test("a bad option is named", () => {
  expect(() => levenshtein({ treshold: 1 })).toThrow('Did you mean "threshold"?');
  expect(() => numericDiff({ tolerance: "1" })).toThrow(/^tolerance must be/);
  expect(() => regex("a")).toThrow(/^pattern must be a RegExp/);
  expect(() => jsonShape({ type: "object" })).toThrow(/^schema must be/);
});

describe.each([
  ["Zod 3", zod3],
  ["Zod 4", zod4],
])("jsonShape with %s", (_, { z }) => {
  const schema = z.object({ n: z.number().min(1, "too small") });

  test("is synchronous, with a reason for each failure", () => {
    const outputs = ['{"n":1}', '{"n":0}', "{", `"${"x".repeat(999_999)}"`];
    const results = [1, "schema_invalid", "invalid_json", "output_too_large"];
    expect(outputs.map(jsonShape(schema).score)).toStrictEqual(results.map(scoreOf));
    expect(jsonShape(schema, { strict: true }).score('{"n":0}')).toEqual(scoreOf("schema_invalid: too small"));
  });

  test("waits for an asynchronous schema, and survives one that throws", async () => {
    const { score } = jsonShape(z.number().refine(async (n) => n > 0));
    expect([await score("1"), await score("0")]).toEqual([1, "schema_invalid"].map(scoreOf));
    expect(await jsonShape(z.string().transform(BigInt)).score('"x"')).toEqual(scoreOf("schema_invalid"));
  });
});

test("jsonShape takes any Standard Schema, or a bare safeParse", () => {
  const validate = (value) => (value === null ? { value } : { issues: [{ message: "not null" }] });
  const { score } = jsonShape(
    Object.assign(() => {}, { "~standard": { validate } }),
    { strict: true },
  );
  expect([score("null"), score("1")]).toEqual([1, "schema_invalid: not null"].map(scoreOf));
  expect(jsonShape({ safeParse: () => ({ success: false }) }, { strict: true }).score("1")).toEqual(
    scoreOf("schema_invalid: ?"),
  );
});

describe("agrees with plain JS on seeded input", () => {
  let state = 20_240_229;
  const below = (limit) => Math.floor(((state = (state * 48_271) % 2_147_483_647) / 2_147_483_647) * limit);
  const textOf = (pieces, most) => Array.from({ length: below(most + 1) }, () => pieces[below(pieces.length)]).join("");
  const LETTERS = [..."aAbİıßẞΣςσK😀沙 \n\0\u0085\u00a0\ufeff\u180e", "\ud83d", "\ude00", "\ufffd"];

  function distance(a, b) {
    let row = Array.from({ length: b.length + 1 }, (_, at) => at);
    for (let i = 0; i < a.length; i++) {
      const next = [i + 1];
      for (let j = 0; j < b.length; j++)
        next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + Number(a[i] !== b[j])));
      row = next;
    }
    return row[b.length];
  }

  test("for edits, folding and trimming", () => {
    for (let round = 0; round < 1500; round++) {
      const [most, caseSensitive] = [[2, 20, 34, 70, 300][round % 5], below(2) === 0];
      const output = textOf(LETTERS, most);
      const expected = (below(2) ? textOf(LETTERS, most) : output.toUpperCase().slice(below(2))) || "a";
      const [a, b] = [output, expected].map((text) => (caseSensitive ? text : text.toLowerCase()));
      const scores = [levenshtein, exactMatch, containsExpected].map(
        (make) => make({ caseSensitive }).score(output, expected).score,
      );
      const wanted = [1 - distance(a, b) / Math.max(a.length, b.length), +(a.trim() === b.trim()), +a.includes(b)];
      expect(scores, JSON.stringify([output, expected])).toEqual(wanted);
    }
  });

  test("for numbers and patterns", () => {
    const pattern = /(?<=\d)e|^\s*$|\p{Nd}{3}/giu;
    const scorer = regex(pattern);
    for (let round = 0; round < 3000; round++) {
      const text = textOf([..."0011799.-+eExb_, \ufeff٣", "Infinity"], 4);
      const number = text.trim() ? Number(text) : NaN;
      const wanted = !Number.isFinite(number)
        ? "output_not_numeric"
        : number === 0
          ? 1
          : `abs_diff=${Math.abs(number)}`;
      expect(numericDiff({ tolerance: 0 }).score(text, 0), text).toEqual(scoreOf(wanted));
      expect(scorer.score(text).score, text).toBe(+(text.search(pattern) >= 0));
    }
  });

  test("for cosines", async () => {
    for (let round = 0; round < 300; round++) {
      const vectors = [0, 1].map(() => Array.from({ length: below(8) }, () => below(9) - 3));
      const [a, b] = vectors.map((vector) => vector.slice(0, Math.min(...vectors.map(({ length }) => length))));
      const cosine = a.reduce((sum, x, at) => sum + x * b[at], 0) / (Math.hypot(...a) * Math.hypot(...b)) || 0;
      const { score } = await embeddingSimilarity({ embed: async () => vectors }).score("a", "b");
      expect(score).toBeCloseTo(Math.max(0, cosine), 12);
    }
  });
});
