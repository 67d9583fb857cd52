// The layers keep their state in `_fields`: a `#field` cannot be read through the Proxies that plugins wrap them in.
export { LookupError, UnicodeDecodeError, ValidationError, ValueError } from "../errors.js";
export { Headers, type HeadersInit, Request, Response, type ResponseInit } from "../http-messages.js";
export type * from "../layer-types.js";
export * from "../logging.js";
export * from "../text.js";
export * from "../transport-errors.js";
export * from "./auth.js";
export * from "./code.js";
export * from "./codec.js";
export * from "./config.js";
export * from "./filesystem.js";
export * from "./http-client.js";
export * from "./platform.js";
export * from "./process.js";
