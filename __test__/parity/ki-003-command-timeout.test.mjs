import { CommandTimeoutError, ConnectionError_, exitCodeFor } from "abx-native";
import {
  _HTTP_TIMEOUT_BUFFER,
  _setAsyncClientInitHook,
  ConnectError,
  ConnectTimeout,
  WriteTimeout,
} from "abx-native/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  bodies,
  CALLERS,
  failure,
  fixture,
  OK,
  onEachWire,
  openWith,
  printing,
  processRpc,
  routes,
  withAllCallers,
} from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { CUT, frames, SILENCE, streamOf } from "../support/server.mjs";

const [START, SIGNAL] = [processRpc("Start"), processRpc("SendSignal")];
const STALLED = streamOf(frames.start(7), frames.stdout("so far"), SILENCE);

onEachWire((serve) => {
  // One test, so that a socket's five seconds pass once.
  test("silence is CommandTimeoutError, after a SIGKILL if there is a pid, however that goes", async () => {
    const check = (stream, signalReply) =>
      withAllCallers(serve, async ({ server, commands }) => {
        server.on(START, stream).on(SIGNAL, signalReply);
        const stopped = signalReply ? "; pid 7 was asked to stop" : "";
        const error = await failure(commands.run(["sleep", "60"], { timeout: 0.5 }), CommandTimeoutError, {
          code: "E3001",
          message: `Command did not finish within 0.5s (no output for 5.5s${stopped}).`,
          suggestion: "Increase the timeout parameter or check if the command is hanging.",
        });
        expect(exitCodeFor(error)).toBe(5);
        expect(bodies(server, SIGNAL)).toEqual(signalReply ? [fixture("envd-requests").kill] : []);
      });
    await Promise.all([
      ...[OK, { status: 404 }, { status: 500, body: "no" }, CUT].map((reply) => check(STALLED, reply)),
      check(streamOf(SILENCE)),
      check(SILENCE),
    ]);
  });

  test("a command that ends is not signalled", () =>
    withAllCallers(serve, async ({ server, commands }) => {
      server.on(START, printing("done"));
      expect((await commands.run(["true"], { timeout: 3 })).stdout).toBe("done");
      expect(routes(server)).toEqual([START]);
    }));
});

describe.each(CALLERS)("failures that only the seam can stage: %s", (_, call) => {
  test("the reader gets the output, then the timeout, even if the kill times out too", async () => {
    const { server, commands } = await openWith(seamServer, call);
    server.on(START, STALLED).on(SIGNAL, new WriteTimeout("slow"));
    const seen = [];
    const read = async () => {
      for await (const { data } of await commands.start(["sleep", "60"], { timeout: 3 })) seen.push(data);
    };
    await failure(read, CommandTimeoutError, {
      message: "Command did not finish within 3s (no output for 8s; pid 7 was asked to stop).",
    });
    expect(seen).toEqual(["", "so far"]);
  });

  test("the stream may stall for timeout + 5 s, and the kill for 10 s", async () => {
    const { server, commands } = await openWith(seamServer, call);
    const limits = [];
    _setAsyncClientInitHook({ before: (options) => limits.push(options.timeout.read) });
    onTestFinished(() => _setAsyncClientInitHook(null));
    server.on(START, printing(), STALLED).on(SIGNAL, OK);
    await commands.run(["true"]);
    await failure(commands.run(["sleep", "999"], { timeout: 300 }), CommandTimeoutError);
    expect([_HTTP_TIMEOUT_BUFFER, ...limits]).toEqual([5, 65, 305, 10]);
  });

  test.each([ConnectTimeout, ConnectError])("%o is ConnectionError_, and nothing is killed", async (Fault) => {
    const { server, commands } = await openWith(seamServer, call);
    server.on(START, new Fault("no route"));
    await failure(commands.run(["true"]), ConnectionError_, {
      code: "E5001",
      message: "Failed to connect to sandbox envd for streaming: no route",
    });
    expect(routes(server)).toEqual([START]);
  });
});
