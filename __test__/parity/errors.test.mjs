import { readFileSync } from "node:fs";
import * as abx from "abx-native";
import * as protocol from "abx-native/protocol";
import { expect, test } from "vitest";

const { exitCodeFor, SandboxError } = abx;
const SOME = expect.stringMatching(/\w/);

// Name, parent, code, exit code, suggestion.
const TABLE = [
  ["SandboxError", "Error", "E0000", 1, ""],
  ["AuthenticationError", "SandboxError", "E1000", 3, ""],
  ["SandboxCreationError", "SandboxError", "E2000", 1, ""],
  ["ExecutionError", "SandboxError", "E3000", 1, ""],
  ["FileOperationError", "SandboxError", "E4000", 1, ""],
  ["NetworkError", "SandboxError", "E5000", 1, ""],
  ["SandboxNotFoundError", "SandboxError", "E2009", 4, expect.stringContaining("abx list")],
  [
    "InvalidAPIKeyError",
    "AuthenticationError",
    "E1001",
    3,
    "Check your ABX_SANDBOX_API_KEY environment variable or pass sandbox_api_key.",
  ],
  ["TokenExpiredError", "AuthenticationError", "E1002", 3, expect.stringContaining("auto-refresh")],
  [
    "InvalidCredentialsError",
    "AuthenticationError",
    "E1003",
    3,
    "Check ALICLOUD_ACCESS_KEY_ID and ALICLOUD_ACCESS_KEY_SECRET environment variables.",
  ],
  ["TokenExchangeError", "AuthenticationError", "E1004", 3, SOME],
  ["TemplateNotFoundError", "SandboxCreationError", "E2001", 4, "Run 'abx template list' to see available templates."],
  ["QuotaExceededError", "SandboxCreationError", "E2002", 6, "Destroy idle sandboxes or request a quota increase."],
  ["RegionUnavailableError", "SandboxCreationError", "E2003", 1, SOME],
  ["TemplateParseError", "SandboxCreationError", "E2004", 1, SOME],
  [
    "CommandTimeoutError",
    "ExecutionError",
    "E3001",
    5,
    "Increase the timeout parameter or check if the command is hanging.",
  ],
  ["ProcessError", "ExecutionError", "E3002", 1, SOME],
  ["CodeExecutionError", "ExecutionError", "E3003", 1, SOME],
  ["CapabilityNotSupportedError", "ExecutionError", "E3004", 1, SOME],
  ["CommandNotFoundError", "ExecutionError", "E3005", 1, SOME],
  ["EnvdRpcError", "ExecutionError", "E3006", 1, SOME],
  [
    "FileNotFoundError_",
    "FileOperationError",
    "E4001",
    4,
    "Use files.list() to check available files, or files.exists() to verify path.",
  ],
  ["PermissionDeniedError", "FileOperationError", "E4002", 1, "Check file permissions in the sandbox."],
  ["ConnectionError_", "NetworkError", "E5001", 1, "Check network connectivity and firewall rules."],
];

const manual = readFileSync(new URL("../../docs/errors.md", import.meta.url), "utf8");

test.each(TABLE)("%s", (name, parent, code, exitCode, suggestion) => {
  const Class = abx[name];
  const error = new Class("boom");
  const defaults = { code, suggestion, docs_url: expect.any(String) };
  expect(error).toBeInstanceOf(abx[parent] ?? Error);
  expect({ code: Class.code, suggestion: Class.suggestion, docs_url: Class.docs_url }).toEqual(defaults);
  expect(error.toDict()).toEqual({ ...defaults, message: expect.stringContaining("boom") });
  expect([error.name, error.stack.split(":")[0], exitCodeFor(error)]).toEqual([name, name, exitCode]);
  expect(manual).toMatch(new RegExp(`^\\| ${code} +\\| \`${name}\` +\\| ${exitCode} `, "m"));
});

test("__all__ names each class once", () => {
  expect(abx.__all__.toSorted()).toEqual(TABLE.map(([name]) => name).toSorted());
});

test("options replace the defaults, and the text has a suggestion only if there is one", () => {
  const options = { code: "E9", suggestion: "Do this.", docs_url: "https://example.com/e9" };
  expect(new abx.ProcessError("boom", options).toDict()).toEqual({ ...options, message: "boom" });
  expect(String(new SandboxError("boom", options))).toBe("[E9] boom\n  Suggestion: Do this.");
  expect(String(new SandboxError("boom"))).toBe("[E0000] boom");
  expect(new SandboxError("again").code).toBe("E0000");
});

test("some classes have fields of their own", () => {
  const output = { exit_code: 2, stdout: "o", stderr: "e" };
  expect(new abx.ProcessError("x")).toMatchObject({ exit_code: -1, stdout: "", stderr: "" });
  expect(new abx.ProcessError("x", output)).toMatchObject(output);
  expect(new abx.EnvdRpcError("x")).toMatchObject({ status_code: 0, rpc_path: "", envd_error: null, body_text: "" });
  expect(new abx.CapabilityNotSupportedError("code", { message: "no" })).toMatchObject({
    capability: "code",
    message: "no",
  });
  expect(new abx.CommandNotFoundError("greet", { server_status: "up" })).toMatchObject({
    command_name: "greet",
    server_status: "up",
  });
});

test("a subclass's statics are its defaults, and it keeps its parent's exit code", () => {
  class PluginMissing extends abx.TemplateNotFoundError {
    static code = "E7001";
    static suggestion = "Install it.";
  }
  class Plain extends PluginMissing {}
  expect(new PluginMissing("x")).toMatchObject({ name: "PluginMissing", code: "E7001", suggestion: "Install it." });
  expect(new Plain("x")).toMatchObject({ name: "Plain", code: "E7001" });
  expect([new Plain("x"), new Error("x"), { code: "E1001" }, "x", null].map(exitCodeFor)).toEqual([4, 1, 1, 1, 1]);
});

test("transport exceptions are a family of their own", () => {
  const children = {
    HTTPError: ["HTTPStatusError", "RequestError"],
    RequestError: ["TransportError"],
    TransportError: ["TimeoutException", "NetworkError", "ProtocolError", "ProxyError"],
    TimeoutException: ["ConnectTimeout", "ReadTimeout", "WriteTimeout", "PoolTimeout"],
    NetworkError: ["ConnectError", "ReadError", "WriteError"],
    ProtocolError: ["RemoteProtocolError"],
  };
  const request = new protocol.Request("GET", "https://example.invalid/");
  const response = new protocol.Response(500);
  for (const [parent, names] of Object.entries(children)) {
    for (const name of names) {
      const error = new protocol[name]("boom", { request, response });
      expect(Object.getPrototypeOf(protocol[name])).toBe(protocol[parent]);
      expect([String(error), error.name, error.request, error instanceof SandboxError]).toEqual([
        "boom",
        name,
        request,
        false,
      ]);
    }
  }
  expect(new protocol.HTTPStatusError("x", { request, response }).response).toBe(response);
  expect(new abx.ValueError("x")).toBeInstanceOf(Error);
  expect(new abx.ValueError("x").name).toBe("ValueError");
});
