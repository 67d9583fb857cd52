import { sync } from "./bridge/call.js";
import { asBytes } from "./bridge/content.js";
import { native } from "./bridge/native.js";

/** Throws `UnicodeDecodeError` for bytes outside the encoding, and `LookupError` for an unknown encoding. */
export function decodeBytes(bytes: Uint8Array, encoding = "utf-8"): string {
  return sync(() => native.decodeBytes(asBytes(bytes), encoding));
}
