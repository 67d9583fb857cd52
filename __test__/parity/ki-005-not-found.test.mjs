import {
  EnvdRpcError,
  exitCodeFor,
  FileNotFoundError_,
  FileOperationError,
  HTTPStatusError,
  PermissionDeniedError,
  SandboxCreationError,
  SandboxNotFoundError,
} from "abx-native";
import { expect, test, vi } from "vitest";
import { captureLog, failure, filesRpc, ID, inEachWay } from "../support/parity.mjs";

const SANDBOX_CALLS = [
  [`GET /sandboxes/${ID}`, ({ statics }) => statics.connect(ID)],
  [`GET /sandboxes/${ID}`, ({ sandbox }) => sandbox.refreshInfo()],
  [`POST /sandboxes/${ID}/timeout`, ({ sandbox }) => sandbox.setTimeout(60)],
  [`POST /sandboxes/${ID}/pause`, ({ sandbox }) => sandbox.pause()],
  [`POST /sandboxes/${ID}/resume`, ({ sandbox }) => sandbox.resume()],
];

const FILE_CALLS = [
  ["getInfo", filesRpc("Stat")],
  ["list", filesRpc("ListDir")],
  ["makeDir", filesRpc("MakeDir")],
  ["remove", filesRpc("Remove")],
  ["move", filesRpc("Move"), "/destination"],
  ["write", "POST /files", "content"],
  ["read", "GET /files"],
  ["readBytes", "GET /files"],
];

inEachWay((open) => {
  test("404 for a sandbox is SandboxNotFoundError, and other statuses stay raw", async () => {
    const caller = await open();
    for (const [route, call] of SANDBOX_CALLS) {
      caller.server.on(route, { status: 404, json: { message: "gone" } });
      const error = await failure(call(caller), SandboxNotFoundError, {
        code: "E2009",
        message: "Sandbox 'sbx-ki' was not found.",
        suggestion: "Run 'abx list' to see the running sandboxes; a killed or expired sandbox cannot be reconnected.",
      });
      expect([error instanceof SandboxCreationError, exitCodeFor(error)]).toEqual([false, 4]);
      for (const status of [403, 429, 500]) {
        caller.server.on(route, { status });
        expect((await failure(call(caller), HTTPStatusError)).response.status_code).toBe(status);
      }
    }
  });

  test("for a sandbox that is gone, isRunning is false and kill only warns", async () => {
    const { server, sandbox, statics } = await open();
    const log = captureLog();
    server.on(`GET /sandboxes/${ID}`, { status: 404 }).on(`DELETE /sandboxes/${ID}`, { status: 500 }, { status: 404 });
    expect(await sandbox.isRunning()).toBe(false);
    await failure(sandbox.kill(), HTTPStatusError);
    await sandbox.kill();
    await statics.killById(ID);
    const warning = ["warn", "Sandbox sbx-ki not found (already killed?)"];
    await vi.waitFor(() => expect(log).toEqual([warning, warning]));
  });

  test.each(FILE_CALLS)("files.%s maps each status", async (method, route, ...rest) => {
    const { server, files } = await open();
    const failed = (status) => `envd file operation failed (HTTP ${status}) for /a b`;
    const cases = [
      [{ status: 404 }, FileNotFoundError_, "E4001", "File or directory not found in the sandbox: /a b"],
      [{ status: 403, body: "no" }, PermissionDeniedError, "E4002", "Permission denied in the sandbox: /a b"],
      [{ status: 401 }, FileOperationError, "E4000", failed(401)],
      [{ status: 400, json: { code: 400 } }, FileOperationError, "E4000", `${failed(400)}: {"code":400}`],
      [{ status: 500, body: "é".repeat(300) }, FileOperationError, "E4000", `${failed(500)}: ${"é".repeat(200)}`],
    ];
    for (const [reply, Class, code, message] of cases) {
      server.on(route, reply);
      const error = await failure(files[method]("/a b", ...rest), Class, { code, message });
      expect(exitCodeFor(error)).toBe(reply.status === 404 ? 4 : 1);
    }
  });

  test("exists is false for a missing or forbidden path", async () => {
    const { server, files } = await open();
    server.on(filesRpc("Stat"), { json: { entry: { path: "/a" } } }, { status: 404 }, { status: 403 }, { status: 400 });
    for (const expected of [true, false, false, false]) expect(await files.exists("/a")).toBe(expected);
  });

  test("a refused watch stays EnvdRpcError", async () => {
    const { server, files } = await open();
    server.on(filesRpc("WatchDir"), { status: 404 });
    await failure(async () => (await files.watch("/a")).collect(), EnvdRpcError, {
      message: "envd RPC /filesystem.Filesystem/WatchDir failed (HTTP 404)",
    });
  });
});
