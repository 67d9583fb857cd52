import { StreamReader } from "abx-native";
import { expect, test } from "vitest";

function source(...steps) {
  const log = [];
  async function* frames() {
    try {
      for (const step of steps) {
        if (step instanceof Error) throw step;
        log.push(step);
        yield step;
      }
    } finally {
      log.push("closed");
    }
  }
  return { log, reader: new StreamReader(frames(), (frame) => frame.toUpperCase()) };
}

test("it is lazy, and skips a frame whose transform throws", async () => {
  const { log, reader } = source("a", null, "b");
  expect(reader.start()).toBe(reader);
  await new Promise(setImmediate);
  expect(log).toEqual([]);
  expect([await reader.collect(), await reader.collect()]).toEqual([["A", "B"], []]);
});

test("the source's error surfaces in its turn", async () => {
  const error = new Error("broken");
  const { reader } = source("a", error);
  expect((await reader.next()).value).toBe("A");
  await expect(reader.next()).rejects.toBe(error);
  expect((await reader.next()).done).toBe(true);
});

test("break and cancel close the source", async () => {
  const [broken, cancelled] = [source("a", "b"), source("a", "b")];
  for await (const _ of broken.reader) break;
  await cancelled.reader.next();
  await Promise.all([cancelled.reader.cancel(), cancelled.reader.cancel()]);
  for (const { log, reader } of [broken, cancelled])
    expect([await reader.collect(), log]).toEqual([[], ["a", "closed"]]);
});

test("cancel ends a read that is waiting on a silent source", async () => {
  async function* silent() {
    yield await new Promise(() => {});
  }
  const reader = new StreamReader(silent(), String);
  const collecting = reader.collect();
  await reader.cancel();
  expect(await collecting).toEqual([]);
}, 5000);
