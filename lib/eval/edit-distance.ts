import { native } from "./native.js";

/** Texts this short fit one machine word, and comparing them here costs less than handing them to Rust. */
const WORD_BITS = 32;

/** For each UTF-16 unit, a bit for each place that it has in the longer text. All zeros between calls. */
const places = new Int32Array(1 << 16);

/** The Levenshtein distance, in UTF-16 units. */
export function editDistance(a: string, b: string): number {
  if (a.length > WORD_BITS || b.length > WORD_BITS) return native.editDistance(a, b);
  return a.length < b.length ? withinOneWord(b, a) : withinOneWord(a, b);
}

/** Myers's bit-vector method. `rises` and `falls` mark where a column of the table steps up or down by one. */
function withinOneWord(longer: string, shorter: string): number {
  const { length } = longer;
  for (let at = 0; at < length; at++) places[longer.charCodeAt(at)]! |= 1 << at;
  let rises = -1;
  let falls = 0;
  for (let at = 0; at < shorter.length; at++) {
    const equal = places[shorter.charCodeAt(at)]!;
    const carried = ((equal & rises) + rises) | 0;
    const level = (carried ^ rises) | (equal | falls);
    // The complement of the usual term for a rise along the row, which takes fewer dependent steps.
    const noRiseAcross = ((carried | (rises | equal)) & ~falls) << 1;
    rises = ((rises & level) << 1) | (noRiseAcross & ~level);
    falls = level & ~noRiseAcross;
  }
  for (let at = 0; at < length; at++) places[longer.charCodeAt(at)] = 0;
  const used = length === WORD_BITS ? -1 : ~(-1 << length);
  return shorter.length + countBits(rises & used) - countBits(falls & used);
}

function countBits(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
