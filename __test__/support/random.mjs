import { createHash } from "node:crypto";

/** The same choices for the same `seed`. */
export function seeded(seed) {
  let count = 0;
  const below = (limit) => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32BE() % limit;
  const pick = (items) => items[below(items.length)];
  /** Joins one to `most` of `pieces`. */
  const text = (pieces, most) => Array.from({ length: 1 + below(most) }, () => pick(pieces)).join("");
  return { below, pick, text };
}
