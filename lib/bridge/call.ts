// Calls into the addon, and its calls back.
import { fromRejection, fromThrow, meaningOf } from "./failure.js";
import { type Failure, native, type Pending, type Question } from "./native.js";

export interface CallOptions {
  /** Aborting it stops the work, and the call rejects with its `reason`. One that is already aborted sends nothing. */
  signal?: AbortSignal | null;
}

/** How long an aborted call waits for its clean-up, such as a kill, before it rejects and lets that go on. */
const CLEAN_UP_WAIT_MS = 250;

/** @internal */
export function sync<T>(run: () => T): T {
  try {
    return run();
  } catch (thrown) {
    throw fromThrow(thrown);
  }
}

/** @internal */
export async function call<T>(start: () => Pending<T>, options?: CallOptions | null): Promise<T> {
  const signal = signalOf(options);
  const pending = sync(start);
  try {
    return await (signal ? abortable(pending, signal) : pending);
  } catch (failure) {
    throw signal?.aborted ? signal.reason : fromRejection(failure as Failure);
  }
}

/** @internal Throws if the signal is already aborted. */
export function signalOf(options?: CallOptions | null): AbortSignal | undefined {
  const signal = options?.signal ?? undefined;
  if (signal && typeof signal.addEventListener === "function") {
    if (signal.aborted) throw signal.reason;
  } else if (signal !== undefined) {
    throw new TypeError("signal must be an AbortSignal");
  }
  return signal;
}

/** A call that finishes just as it is aborted still resolves, since its result may be a running sandbox. */
function abortable<T>(pending: Pending<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => {
      native.cancel(pending.ticket);
      briefly(pending).then(reject);
    });
    pending.finally(stopListening).then(resolve, reject);
  });
}

/** One listener for each signal, since Node warns of a leak past ten. */
const abortListeners = new WeakMap<AbortSignal, Set<() => void>>();

function notifyAbort(this: AbortSignal): void {
  abortListeners.get(this)?.forEach((listener) => listener());
}

/** @internal Gives the function that removes the listener. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = abortListeners.get(signal) ?? new Set();
  if (signal.aborted) listener();
  else abortListeners.set(signal, listeners.add(listener));
  if (!signal.aborted) signal.addEventListener("abort", notifyAbort, { once: true });
  return () => {
    listeners.delete(listener);
    if (listeners.size === 0) signal.removeEventListener("abort", notifyAbort);
  };
}

/** @internal Resolves when `cleanUp` settles, or soon, whichever is first. */
export function briefly(cleanUp: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const done = () => {
      clearTimeout(timer);
      // A turn later, so that a result that is already on its way comes first.
      setImmediate(resolve);
    };
    const timer = setTimeout(done, CLEAN_UP_WAIT_MS);
    cleanUp.then(done, done);
  });
}

async function answer([id, ask, args]: Question): Promise<void> {
  try {
    const value = await ask(...args);
    sync(() => native.answer(id, value));
  } catch (error) {
    try {
      native.refuse(id, error, meaningOf(error));
    } catch {
      // A hand-made error that lacks its fields. Rust must still hear of it, or the call would hang.
      native.refuse(id, error, undefined);
    }
  }
}

native.init((questions) => questions.forEach(answer));
