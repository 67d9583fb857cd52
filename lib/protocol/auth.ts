import { call, sync } from "../bridge/call.js";
import { methodsOf, ownAuths, plain } from "../bridge/layers.js";
import { type AkSk, type Auth, type HeaderPairs, native, type TokenManager } from "../bridge/native.js";

/** With names as people write them: `X-Access-Token`. */
function toRecord(headers: HeaderPairs): Record<string, string> {
  return Object.fromEntries(headers.map(([name, value]) => [name.replace(/\b[a-z]/g, (c) => c.toUpperCase()), value]));
}

/** Sends `Authorization: Bearer <key>`. */
export class ApiKeyAuth {
  /** @internal */
  readonly _native: Auth;

  /** Throws `InvalidAPIKeyError` for a blank key. */
  constructor(api_key: string) {
    this._native = sync(() => native.Auth.apiKey(api_key));
    ownAuths.add(this, this._native, API_KEY_METHODS);
  }

  async getHeaders(): Promise<Record<string, string>> {
    return toRecord(await call(() => this._native.headers()));
  }

  /** Does nothing: a key does not expire. */
  async refresh(): Promise<void> {}
}

/** Sends a bearer token that the caller's function gets for an access key. It is kept an hour, less five minutes. */
export class AkSkAuth {
  /** @internal */
  readonly _native: AkSk;

  /** Throws `InvalidCredentialsError` if either is empty. */
  constructor(access_key_id: string, access_key_secret: string) {
    this._native = sync(() => new native.AkSk(access_key_id, access_key_secret));
  }

  setExchangeFunc(exchange: (access_key_id: string, access_key_secret: string) => string | Promise<string>): void {
    sync(() => this._native.setExchange(exchange));
  }

  async getHeaders(): Promise<Record<string, string>> {
    return toRecord(await call(() => this._native.headersAt(Date.now(), false)));
  }

  /** Gets a new token now. */
  async refresh(): Promise<void> {
    await call(() => this._native.headersAt(Date.now(), true));
  }
}

export interface Credentials {
  api_key?: string | null;
  access_key_id?: string | null;
  access_key_secret?: string | null;
  region?: string | null;
}

/** Takes the key, else `ABX_SANDBOX_API_KEY`, else the pair. With none of them it throws `InvalidAPIKeyError`. */
export function createAuthProvider(credentials: Credentials = {}): ApiKeyAuth | AkSkAuth {
  const chosen = sync(() => native.chooseCredentials(plain(credentials), process.env.ABX_SANDBOX_API_KEY));
  return chosen.length === 1 ? new ApiKeyAuth(...chosen) : new AkSkAuth(...chosen);
}

/** The headers that let a request through the gateway to one sandbox's envd. */
export class EnvdTokenManager {
  /** @internal */
  readonly _native: TokenManager = new native.TokenManager();

  constructor(token?: string | null, sandbox_id?: string | null) {
    sync(() => this._native.set(token, sandbox_id));
    ownAuths.add(this, this._native.auth(), TOKEN_METHODS);
  }

  get token(): string | null {
    return this._native.get()[0];
  }

  get sandbox_id(): string | null {
    return this._native.get()[1];
  }

  setToken(token: string, sandbox_id?: string | null): void {
    sync(() => this._native.set(token, sandbox_id ?? this.sandbox_id));
  }

  clear(): void {
    this._native.set(null, null);
  }

  /** Throws `TokenExpiredError` without a token. */
  getHeaders(): Record<string, string> {
    return toRecord(sync(() => this._native.headers()));
  }
}

const API_KEY_METHODS = methodsOf(ApiKeyAuth);
const TOKEN_METHODS = methodsOf(EnvdTokenManager);
