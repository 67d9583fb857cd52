// The typings of what `src/backends/` exports.
import { type Commands, native as addon, type Pending } from "../bridge/native.js";
import type { ExecuteResult } from "./backend.js";

export type Job = [command: string, workDir: string, timeoutMs: number, maxOutputBytes: number];

export interface Confinement {
  execute(job: Job): Pending<ExecuteResult>;
  upload(path: string, content: unknown): Pending;
  onceArguments(): string[];
  close(): Pending;
}

export const native = addon as unknown as {
  executeOnHost(job: Job, variables: string, policy: string): Pending<ExecuteResult>;
  /** Null for what is not an ordinary file within the cap. */
  readOnHost(path: string, cap: number): Pending<string | null>;
  executeInSandbox(job: Job, commands: Commands): Pending<ExecuteResult>;
  truncateOutput(text: string, cap: number): string;
  Confinement: {
    new (hostEnv: NodeJS.ProcessEnv, executable: string, workspace: object): Confinement;
    probe(hostEnv: NodeJS.ProcessEnv, executable: string): string | null;
  };
};
