/** A backend works, and refuses a command on policy grounds. For your own backends: ours report a failed command. */
export class SandboxSecurityError extends Error {
  override readonly name = "SandboxSecurityError";
  readonly code = "sandbox_security";
}

/** There is no sandbox to use: this machine cannot confine one, or it has been closed. */
export class SandboxNotAvailableError extends Error {
  override readonly name = "SandboxNotAvailableError";
  readonly code = "sandbox_not_available";
}
