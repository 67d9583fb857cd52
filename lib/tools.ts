import { call, type CallOptions } from "./bridge/call.js";
import { native, type Sandbox } from "./bridge/native.js";

/** A tool for a model. The first three fields are what model APIs take. */
export interface Tool {
  name: string;
  description: string;
  input_schema: { type: "object"; properties: Record<string, object>; required: string[]; additionalProperties: false };
  /**
   * Takes the model's input, and gives JSON for it to read. A failure, bad input included, does not throw: it gives
   * `{ error, suggestion }`. Text past 30,000 bytes is cut, and then `truncated` is true.
   */
  run(input: unknown, options?: CallOptions | null): Promise<Record<string, unknown>>;
}

/** @internal */
export function toolsOf(sandbox: Sandbox): Tool[] {
  return (native.describeTools() as Omit<Tool, "run">[]).map((tool) => ({
    ...tool,
    run: (input, options) => call(() => native.runTool(sandbox, tool.name, input, options), options),
  }));
}
