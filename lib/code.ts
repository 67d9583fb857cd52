import { call, type CallOptions } from "./bridge/call.js";
import { type Envd, linkLayer, unwrap } from "./bridge/layers.js";
import { type Code, type Link, native } from "./bridge/native.js";
import type { EnvdToken, Layer } from "./layer-types.js";
import { adopt, CodeResult } from "./models.js";

export interface ContextOptions extends CallOptions {
  /** `python` (the default), `javascript`, `typescript`, `shell` or `r`. */
  language?: string | null;
}

export interface CodeOptions extends ContextOptions {
  /** As a command's `timeout`. Default: 30. */
  timeout?: number | null;
  /** From `createContext`, where the sandbox has a code interpreter. */
  context_id?: string | null;
  envs?: Record<string, string | undefined> | null;
  /** Called once with all of stdout, if there is any, before the call resolves. */
  on_stdout?: ((stdout: string) => unknown) | null;
  on_stderr?: ((stderr: string) => unknown) | null;
  on_result?: ((result: CodeResult) => unknown) | null;
}

/** @internal A code protocol's methods take the sandbox's id first. */
export function codeLink(protocol: unknown, envd: Envd): Link {
  return linkLayer(protocol, envd, [envd.sandboxId, envd.url, envd.token]);
}

/** Runs snippets of code: in the sandbox's code interpreter if it has one, else as a process. */
export class CodeContextModule {
  readonly #native: Code;

  constructor(
    sandbox_id: string,
    envd_url: string,
    envd_token: EnvdToken,
    code_protocol: Layer,
    capabilities?: Iterable<string> | null,
    process_protocol?: Layer | null,
  ) {
    const envd = { url: envd_url, token: envd_token, sandboxId: sandbox_id };
    const allowed = !capabilities || new Set(capabilities).has("code");
    this.#native =
      unwrap(sandbox_id) ??
      new native.Code(
        codeLink(code_protocol, envd),
        allowed,
        process_protocol ? linkLayer(process_protocol, envd) : undefined,
      );
  }

  /** Code that fails does not throw; on `e2b` and `local` a missing interpreter does, as `CodeExecutionError`. */
  async run(code: string, options?: CodeOptions | null): Promise<CodeResult> {
    const result = adopt(CodeResult, await call(() => this.#native.run(code, options), options));
    if (result.stdout) await options?.on_stdout?.(result.stdout);
    if (result.stderr) await options?.on_stderr?.(result.stderr);
    await options?.on_result?.(result);
    return result;
  }

  /** Makes the next `run` ask for the code interpreter again, after a 404 said there was none. */
  resetCiAvailability(): void {
    this.#native.resetAvailability();
  }

  createContext(options?: ContextOptions | null): Promise<Record<string, unknown>> {
    return call(() => this.#native.createContext(options), options);
  }

  listContexts(options?: CallOptions | null): Promise<Record<string, unknown>[]> {
    return call(() => this.#native.listContexts(options), options);
  }

  restartContext(context_id: string, options?: CallOptions | null): Promise<Record<string, unknown>> {
    return call(() => this.#native.restartContext(context_id, options), options);
  }

  removeContext(context_id: string, options?: CallOptions | null): Promise<void> {
    return call(() => this.#native.removeContext(context_id, options), options);
  }
}
