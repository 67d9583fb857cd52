/** Settings that a `./.env` pointed elsewhere without giving a key, and so that must not meet the caller's. */
export const refusals = new WeakMap<object, string>();
