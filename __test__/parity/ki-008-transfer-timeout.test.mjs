import { exitCodeFor, FileOperationError } from "abx-native";
import { ConnectTimeout, PoolTimeout, ReadTimeout, WriteTimeout } from "abx-native/testing";
import { expect, test } from "vitest";
import { failure, filesRpc, onEachWire, withAllCallers } from "../support/parity.mjs";
import { seamServer } from "../support/seam.mjs";
import { SILENCE } from "../support/server.mjs";

async function timesOut(transfer, subject) {
  const error = await failure(transfer, FileOperationError, {
    code: "E4000",
    message: `${subject} timed out; the transfer took longer than the HTTP timeout.`,
    suggestion: "Raise the HTTP timeout (ABX_HTTP_TIMEOUT / http_timeout) or transfer smaller chunks.",
  });
  expect(exitCodeFor(error)).toBe(1);
}

onEachWire((serve) => {
  test("a transfer that stalls, before its reply or within it, is FileOperationError", () =>
    withAllCallers(
      serve,
      async ({ server, files }) => {
        server.on("POST /files", SILENCE).on(filesRpc("Stat"), SILENCE);
        server.on("GET /files", ({ query }) => (query.path === "/half" ? { body: ["abc", SILENCE] } : SILENCE));
        await Promise.all([
          timesOut(files.write("/text", "héllo"), "Upload to /text (6 bytes)"),
          timesOut(files.write("/bytes", new Uint8Array(100_000)), "Upload to /bytes (100000 bytes)"),
          timesOut(files.write("/empty", ""), "Upload to /empty (0 bytes)"),
          timesOut(files.read("/text"), "Download of /text"),
          timesOut(files.readBytes("/half"), "Download of /half"),
          // Only transfers are mapped.
          failure(files.getInfo("/text"), ReadTimeout),
        ]);
      },
      { http_timeout: 1 },
    ));
});

test.each([WriteTimeout, ReadTimeout, ConnectTimeout, PoolTimeout])("%o counts", (Timeout) =>
  withAllCallers(seamServer, async ({ server, files }) => {
    server.on("POST /files", new Timeout("slow")).on("GET /files", new Timeout("slow"));
    await timesOut(files.write("/a", "abc"), "Upload to /a (3 bytes)");
    await timesOut(files.readBytes("/a"), "Download of /a");
  }),
);
