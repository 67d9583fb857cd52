import assert from "node:assert/strict";
import { test } from "node:test";
import { countWords } from "./wordcount.mjs";

test("puts the commonest word first", () => {
  assert.deepEqual(countWords("One fish, two FISH.")[0], ["fish", 2]);
});

test("keeps accents and apostrophes", () => {
  assert.deepEqual(countWords("Café isn't").flat(), ["café", 1, "isn't", 1]);
});

test("finds no words in punctuation", () => {
  assert.deepEqual(countWords(" ... "), []);
});
