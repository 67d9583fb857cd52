import type { Commands } from "./native.js";

/** Rust's handle behind each `CommandsModule`, for an entry point that does not load the class. */
export const commandHandles = new WeakMap<object, Commands>();
