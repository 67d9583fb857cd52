// Turns the object that a caller supplies for a layer into Rust's handle on it: ours directly, any other as a stand-in.
import { Headers, type HeadersInit, type Response } from "../http-messages.js";
import { Model } from "../models.js";
import { sync } from "./call.js";
import { asBytes } from "./content.js";
import { type Auth, type Http, type Invoke, type Lifecycle, type Link, native } from "./native.js";

type Methods = Record<string, unknown>;

/** Knows our own objects, for as long as nobody overrides or spies on their methods. */
class Registry<Inner> {
  readonly #entries = new WeakMap<object, { inner: Inner; methods: [string, unknown][] }>();

  add(object: object, inner: Inner, methods: [string, unknown][]): void {
    this.#entries.set(object, { inner, methods });
  }

  get(object: unknown): Inner | undefined {
    return this.#entries.get(object as object)?.inner;
  }

  untouched(object: unknown): Inner | undefined {
    const entry = this.#entries.get(object as object);
    return entry?.methods.every(([name, method]) => (object as Methods)[name] === method) ? entry.inner : undefined;
  }
}

export function methodsOf({ prototype }: { prototype: object }): [string, unknown][] {
  const members = Object.entries(Object.getOwnPropertyDescriptors(prototype));
  return members
    .filter(([name, { value }]) => value && name !== "constructor")
    .map(([name, { value }]) => [name, value]);
}

export const ownAuths = new Registry<Auth>();
export const ownClients = new Registry<Http>();
export const ownProtocols = new Registry<{ client: unknown; unknownIfAbsent?: boolean }>();

function invoke(object: unknown, method: string, args: unknown[]): unknown {
  const found = (object as Methods | null)?.[method];
  if (typeof found !== "function") throw new TypeError(`The object given for this layer has no ${method}() method`);
  return found.apply(object, args);
}

/** The form in which Rust pulls from an iterable: see `Callback::into_items`. */
function puller(items: unknown, convert: (item: unknown) => unknown = plain): (more: boolean) => Promise<unknown> {
  const source = items as Partial<AsyncIterable<unknown> & Iterable<unknown>> | null;
  const iterator = source?.[Symbol.asyncIterator]?.() ?? source?.[Symbol.iterator]?.();
  if (!iterator) throw new TypeError("A stand-in's stream must be an async iterable");
  return async (more) => {
    if (!more) return iterator.return?.();
    const { done, value } = await iterator.next();
    return done ? null : [convert(value)];
  };
}

/** A model keeps its secrets out of its enumerable fields. */
export function plain(value: unknown): unknown {
  return value instanceof Model ? value.modelDump() : value;
}

export async function describeResponse(given: unknown): Promise<object> {
  const response = (given ?? {}) as Partial<Response>;
  const { status_code = 200, headers, chunks } = response;
  const stated = response.content ?? (response.json ? JSON.stringify(await response.json()) : response.text);
  const isIterable = headers && Symbol.iterator in headers;
  return {
    status_code,
    headers: isIterable ? [...new Headers(headers)] : [],
    content: chunks ? puller(chunks, asBytes) : asBytes(stated),
  };
}

export function authLayer(auth: unknown): Auth {
  const getHeaders = async () => [...new Headers((await invoke(auth, "getHeaders", [])) as HeadersInit)];
  const isAkSk = () => (auth as Methods | null)?._native instanceof native.AkSk;
  return ownAuths.untouched(auth) ?? native.Auth.standIn(getHeaders, isAkSk());
}

/** A bare token will do for a token manager. */
export function tokenLayer(token: unknown): Auth {
  if (typeof token === "object" && token !== null) return authLayer(token);
  const manager = new native.TokenManager();
  sync(() => manager.set(token, null));
  return manager.auth();
}

export function httpLayer(client: unknown, envd_token?: unknown): Http {
  const standIn = async (method: string, ...args: unknown[]) => {
    if (method.startsWith("envd")) {
      const { files, ...options } = args.pop() as { files?: [string, unknown][] };
      args.push({ envd_token, ...options, ...(files && { files: Object.fromEntries(files) }) });
    }
    const result = await invoke(client, method, args);
    if (method === "envdStream") return puller(result);
    return method === "platformRequest" || method === "envdHttpRequest" ? describeResponse(result) : result;
  };
  return ownClients.untouched(client) ?? native.Http.standIn(standIn);
}

/** Set while a module calls a stand-in, which may be one of our protocols behind a spy, a subclass or a Proxy. */
export const caller = { isModule: false };

function asModule<T>(work: () => T): T {
  caller.isModule = true;
  try {
    return work();
  } finally {
    caller.isModule = false;
  }
}

function protocolStandIn(protocol: unknown, leading: unknown[]): Invoke {
  return async (method, ...args) => {
    const result = await asModule(() => invoke(protocol, method, [...leading, ...args]));
    if (method === "start" || method === "connectToProcess" || method === "watchDir") return puller(result);
    return method === "read" ? asBytes(result) : plain(result);
  };
}

export interface Envd {
  url: string;
  token: unknown;
  sandboxId?: string;
}

export function directLink(client: unknown, { url, token, sandboxId }: Envd, calledDirectly: boolean): Link {
  return sync(() => new native.Link(httpLayer(client, token), url, tokenLayer(token), calledDirectly, sandboxId));
}

/** `leading` is what each of the protocol's methods takes before its options. */
export function linkLayer(protocol: unknown, envd: Envd, leading: unknown[] = [envd.url, envd.token]): Link {
  const own = ownProtocols.untouched(protocol);
  if (own) return directLink(own.client, envd, false);
  return native.Link.standIn(
    protocolStandIn(protocol, leading),
    typeof (protocol as Methods | null)?.closeStdin === "function",
  );
}

export function lifecycleLayer(protocol: unknown, client: unknown): Lifecycle {
  const own = protocol == null ? { client } : ownProtocols.untouched(protocol);
  if (!own) return native.Lifecycle.standIn(protocolStandIn(protocol, []));
  return new native.Platform(httpLayer(own.client), false, own.unknownIfAbsent ?? false).lifecycle();
}

/** Passed to a public constructor in place of its first argument, to wrap a handle that Rust already made. */
export class Existing<Inner> {
  constructor(readonly inner: Inner) {}
}

export function wrap<T>(Class: new (...args: never[]) => T, inner: unknown): T {
  return new Class(new Existing(inner) as never);
}

export function unwrap<Inner>(argument: unknown): Inner | undefined {
  return argument instanceof Existing ? argument.inner : undefined;
}
