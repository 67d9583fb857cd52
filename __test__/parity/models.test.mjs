import * as abx from "abx-native";
import { TransportConfig } from "abx-native/protocol";
import { expect, test } from "vitest";
import { failure } from "../support/parity.mjs";

const { FileInfo, ProcessChunk, ProcessInfo, ProcessResult, SandboxConfig, SandboxInfo, WatchEvent } = abx;
const OUTCOME = { stdout: "", stderr: "", exit_code: 0, execution_time: 0 };

const INFO = [
  ["sandbox_id", "sandboxID", "sbx-1"],
  ["template", "templateID", "python"],
  ["status", "state", "paused"],
  ["alias_name", "alias", "py"],
  ["envd_access_token", "envdAccessToken", "token"],
  ["envd_version", "envdVersion", "0.5.2"],
  ["envd_url", "envdUrl", "https://envd.invalid"],
  ["client_id", "clientID", "c"],
  ["account_id", "accountID", "a"],
  ["user_id", "userID", "u"],
  ["started_at", "startedAt", new Date("2026-10-12T12:01:49Z")],
  ["end_at", "endAt", new Date("2026-10-12T12:06:49.123Z")],
  ["cpu_count", "cpuCount", 2],
  ["memory_mb", "memoryMB", 512],
  ["disk_size_mb", "diskSizeMB", 1024],
];
const [byField, byWire] = [0, 1].map((side) => Object.fromEntries(INFO.map((row) => [row[side], row[2]])));
const INFO_DEFAULTS = { lifecycle: null, metadata: {}, timeout: 300, region: "cn-hangzhou" };
const UNSET_INFO = { ...Object.fromEntries(INFO.map(([field]) => [field, null])), template: "", status: "running" };

test.each([
  [ProcessResult, {}, OUTCOME],
  [abx.CodeResult, {}, { ...OUTCOME, text: "", output_files: [] }],
  [abx.CommandResult, {}, { ...OUTCOME, value: null }],
  [ProcessChunk, { type: "exit" }, { data: "", exit_code: null, pid: null, timestamp: null }],
  [ProcessInfo, { pid: 1 }, { command: "", status: "running" }],
  [ProcessInfo, { pid: "web" }, { command: "", status: "running" }],
  [FileInfo, { name: "a", path: "/a" }, { type: "file", size: 0, modified: null }],
  [WatchEvent, { type: "created", path: "a" }, { old_path: null, timestamp: null }],
  [SandboxInfo, { sandbox_id: "sbx-1" }, { ...UNSET_INFO, ...INFO_DEFAULTS }],
])("%o has its defaults, and drops unknown keys", (Model, required, defaults) => {
  for (const model of [new Model({ ...required, other: 1 }), Model.modelValidate(required)]) {
    expect(model).toBeInstanceOf(Model);
    expect(model.modelDump()).toStrictEqual({ ...defaults, ...required });
    expect(Model.modelValidate(model.modelDump({ by_alias: true })).modelDump()).toStrictEqual(model.modelDump());
    if (Model !== SandboxInfo) expect(model.modelDump({ by_alias: true })).toStrictEqual(model.modelDump());
  }
});

test("SandboxInfo reads both spellings, and the wire's wins", () => {
  const expected = { ...byField, ...INFO_DEFAULTS };
  const wire = JSON.parse(JSON.stringify(byWire));
  for (const given of [byField, wire, { ...wire, sandbox_id: "other", status: "error" }, new SandboxInfo(wire)]) {
    expect(new SandboxInfo(given).modelDump()).toStrictEqual(expected);
  }
  expect(new SandboxInfo(byField).modelDump({ by_alias: true })).toStrictEqual({ ...byWire, ...INFO_DEFAULTS });
  expect(new SandboxInfo({ sandboxID: "s" }).modelDump({ by_alias: true, exclude_none: true })).toStrictEqual({
    sandboxID: "s",
    templateID: "",
    state: "running",
    metadata: {},
    timeout: 300,
    region: "cn-hangzhou",
  });
});

test("numeric strings become numbers, and success follows the exit code", () => {
  expect(new ProcessResult({ exit_code: "2", execution_time: "1.5" })).toMatchObject({
    exit_code: 2,
    execution_time: 1.5,
    success: false,
  });
  expect(new SandboxInfo({ sandboxID: "s", cpuCount: "2", timeout: "60" })).toMatchObject({
    cpu_count: 2,
    timeout: 60,
  });
  expect([ProcessResult, abx.CodeResult, abx.CommandResult].map((Model) => new Model().success)).toEqual([
    true,
    true,
    true,
  ]);
});

test.each([
  [SandboxInfo, {}, "sandbox_id"],
  [SandboxInfo, { sandboxID: "s", state: "asleep" }, "status"],
  [SandboxInfo, { sandboxID: "s", startedAt: "soon" }, "started_at"],
  [SandboxInfo, null, "object"],
  [SandboxInfo, "text", "object"],
  [FileInfo, { name: "a" }, "path"],
  [FileInfo, { name: "a", path: "/a", size: "big" }, "size"],
  [FileInfo, { name: "a", path: "/a", type: "pipe" }, "type"],
  [ProcessChunk, { type: "stdin" }, "type"],
  [ProcessInfo, {}, "pid"],
  [ProcessResult, { exit_code: 1.5 }, "exit_code"],
  [ProcessResult, { stdout: 5 }, "stdout"],
  ...[0, -1, 86401, 1.5, "soon", NaN, Infinity].map((timeout) => [SandboxConfig, { timeout }, "timeout"]),
  ...["http_timeout", "max_connections", "max_keepalive_connections", "keepalive_expiry", "ws_ping_interval"].map(
    (key) => [TransportConfig, { [key]: 0.5 }, key],
  ),
])("%o refuses %o", async (Model, given, field) => {
  await failure(() => Model.modelValidate(given), abx.ValidationError, { message: expect.stringContaining(field) });
});

test("the create payload has its resources only when they are set", () => {
  const always = { templateID: "base", timeout: 300, autoPause: false, metadata: {}, envVars: {} };
  expect(new SandboxConfig().toCreatePayload()).toStrictEqual(always);
  expect(new SandboxConfig()).toMatchObject({ secure: true, provider_options: {}, cpu: null, gpu: null });
  const config = new SandboxConfig({
    template: "t",
    timeout: 86400,
    auto_pause: true,
    metadata: { a: "1" },
    env_vars: { B: "2" },
    cpu: 2,
    memory: 512,
    disk: 1024,
    gpu: "A10",
    secure: false,
    provider_options: { x: 1 },
  });
  const full = {
    templateID: "t",
    timeout: 86400,
    autoPause: true,
    metadata: { a: "1" },
    envVars: { B: "2" },
    cpuCount: 2,
    memoryMB: 512,
    diskSizeMB: 1024,
    gpu: "A10",
  };
  expect(config.toCreatePayload()).toStrictEqual(full);
  config.timeout = 1;
  expect(config.toCreatePayload()).toStrictEqual({ ...full, timeout: 1 });
});

test("a subclass keeps its class", () => {
  class PluginInfo extends SandboxInfo {}
  expect(PluginInfo.modelValidate({ sandboxID: "s" })).toBeInstanceOf(PluginInfo);
});

test("enums map upper-case keys to lower-case strings", () => {
  const words = {
    ProcessChunkType: "stdout stderr exit",
    FileType: "file directory",
    WatchEventType: "created modified deleted renamed",
    SandboxStatus: "creating running paused stopping stopped error",
  };
  for (const [name, values] of Object.entries(words)) {
    expect(abx[name]).toEqual(Object.fromEntries(values.split(" ").map((value) => [value.toUpperCase(), value])));
  }
});
