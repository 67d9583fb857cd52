// Which failures the proxy's faults account for, by the rules in docs/reliability.md. Any other is a wrong result.
import { ConnectionError_, HTTPStatusError, QuotaExceededError, SandboxError } from "abx-native";

/** The first, and `max_retries` more. */
const TRIES = 4;

function reports(error, fault) {
  if (fault.startsWith("cut")) return error instanceof ConnectionError_;
  if (error instanceof HTTPStatusError) return error.response.status_code === Number(fault);
  // Most of these give the status only in their message.
  return error instanceof SandboxError && error.message.includes(`(HTTP ${fault})`);
}

/** A call that must not be sent twice fails with its first fault, unless that is a 429, which is tried again. */
export const once = (error, faults) =>
  faults.some((fault) => reports(error, fault) && (fault !== "429" || faults.length >= TRIES));

/** A call that is harmless to repeat fails only when its tries have run out. */
export const repeated = (error, faults) => faults.length >= TRIES && once(error, faults);

/** As `repeated`, until its reply has begun. */
export const streamed = (error, faults) =>
  repeated(error, faults) || (faults.includes("cut in the reply") && error instanceof ConnectionError_);

/** As `once`, but a 429 with no `Retry-After` means that the account is full. */
export const creating = (error, faults) =>
  once(error, faults) || (faults.includes("429") && error instanceof QuotaExceededError);
