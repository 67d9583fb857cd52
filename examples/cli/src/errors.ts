import { SandboxError } from "abx-native";

// Re-exported, never copied, so that `instanceof` holds for what the package throws.
export { exitCodeFor, FileNotFoundError_, SandboxError } from "abx-native";

export class UsageError extends SandboxError {
  static override code = "E9001";
  static override suggestion = "The commands are: create, exec ID LINE, cat ID PATH, kill ID, templates.";
}
