/** Anything that supplies a request's credentials, such as `ApiKeyAuth`, `AkSkAuth` or `EnvdTokenManager`. */
export interface AuthProvider {
  getHeaders(): Record<string, string> | Promise<Record<string, string>>;
}

/** An `EnvdTokenManager`, anything else with `getHeaders`, or the bare token. */
export type EnvdToken = AuthProvider | string | null;

/** A class from `abx-native/protocol`, or any object with those of its methods that get called. */
export type Layer = object;
