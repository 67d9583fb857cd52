// The tools, through `sandbox.tools()` and through the official MCP client.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Sandbox } from "abx-native";
import { describe, expect, onTestFinished, test } from "vitest";
import { abx, BIN, start, surroundings } from "../support/cli.mjs";
import { expectGone, failure } from "../support/target.mjs";

const provider = "local";
const ACTING = ["run_command", "run_code", "read_file", "write_file", "edit_file", "list_files", "grep"];
const ids = async () => (await Sandbox.list({ provider })).map((info) => info.sandbox_id);

async function inProcess() {
  const tools = (await Sandbox.create({ provider })).tools();
  return { call: (name, input) => tools.find((tool) => tool.name === name).run(input), tools };
}

async function overMcp() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: BIN, args: ["mcp", "--provider", provider], ...surroundings() }),
  );
  onTestFinished(() => client.close());
  async function call(name, input, options) {
    const { content, isError } = await client.callTool({ name, arguments: input }, undefined, options);
    const result = JSON.parse(content[0].text);
    expect(isError).toBe("error" in result);
    return result;
  }
  return { call, client };
}

async function overMcpWithSandbox() {
  const mcp = await overMcp();
  await mcp.call("create_sandbox", {});
  return mcp;
}

describe.for([
  ["sandbox.tools()", inProcess],
  ["MCP", overMcpWithSandbox],
])("through %s", ([, open]) => {
  test("commands and code run, and long output says that it is cut", async () => {
    const { call } = await open();
    expect(await call("run_command", { command: "pwd; echo no >&2; exit 2", cwd: "/tmp" })).toEqual({
      exit_code: 2,
      stdout: "/tmp\n",
      stderr: "no\n",
    });
    for (const result of [
      await call("run_command", { command: "seq 999999" }),
      await call("run_code", { code: "for i in range(1, 1000000): print(i)" }),
    ]) {
      expect(result).toMatchObject({
        truncated: true,
        stdout: expect.stringMatching(/^1\n2\n[^]*truncated[^]*\n999999\n$/),
      });
      expect(result.stdout.length).toBeLessThan(30_100);
    }
  });

  test("a command that never stops printing is still stopped, with its output", async () => {
    const { call } = await open();
    const result = await call("run_command", { command: "while :; do echo tick; sleep 0.05; done", timeout: 0.3 });
    expect(result).toMatchObject({
      error: expect.stringContaining("[E3001]"),
      stdout: expect.stringContaining("tick"),
    });
  });

  test("code gives what a command gives: its output at a timeout, and its signal", async () => {
    const { call } = await open();
    const run = (code, timeout) => call("run_code", { code, language: "shell", timeout });
    expect(await run("for i in {1..600}; do echo tick; sleep 0.05; done", 2)).toMatchObject({
      error: expect.stringContaining("[E3001]"),
      stdout: expect.stringContaining("tick"),
    });
    expect(await run("kill -9 $$")).toMatchObject({ signal: "SIGKILL" });
  });

  test("what cannot be read as text says what to do", async () => {
    const { call } = await open();
    const command = String.raw`head -c 100000 /dev/zero | tee nul; printf 'caf\351' >old; seq -s, 9000 >line`;
    expect(JSON.stringify(await call("run_command", { command })).length).toBeLessThan(30_200);
    const read = (path) => call("read_file", { path });
    expect((await read("nul")).error).toContain("nul is binary");
    expect(await read("old")).toEqual({
      error: expect.stringContaining("old is not utf-8"),
      suggestion: expect.stringContaining('"latin-1"'),
    });
    expect((await read("/tmp")).error).toMatch(/^\[E4000\] [^{]*directory[^{]*$/);
    const [, first, how] = (await read("line")).content.match(/^(.*)\[.*run_command: (.*)\]$/);
    const rest = await call("run_command", { command: how.replace("FILE", "line") });
    expect(first + rest.stdout).toBe(`${Array.from({ length: 9000 }, (_, i) => i + 1)}\n`);
  });

  test("grep takes the patterns and globs that models write, and any encoding", async () => {
    const { call } = await open();
    await call("run_command", {
      command: String.raw`mkdir d; echo foo12 | tee d/a.sh d/b.py d/c; printf 'caf\351\n' >old; echo É >new`,
    });
    const grep = async (pattern, more) => (await call("grep", { pattern, ...more })).matches.toSorted();
    expect(await grep("foo\\d+", { include: "**/*.sh" })).toEqual(["./d/a.sh:1:foo12"]);
    expect(await grep("foo", { include: "*.{sh,py}" })).toEqual(["./d/a.sh:1:foo12", "./d/b.py:1:foo12"]);
    expect(await grep("caf")).toEqual(["./old:1:caf\uFFFD"]);
    expect(await grep("é", { ignore_case: true })).toEqual(["./new:1:É"]);
    expect((await call("grep", { pattern: "foo", include: "d/*.sh" })).suggestion).toContain("folder in path");
  });

  test("a long file is read whole, in parts", async () => {
    const { call } = await open();
    const content = Array.from({ length: 20_000 }, (_, i) => `é ${i}\n`).join("");
    await call("write_file", { path: "a/long", content });
    let [read, offset] = ["", 1];
    while (offset) {
      const part = await call("read_file", { path: "a/long", offset });
      [read, offset] = [read + part.content, part.next_offset];
    }
    expect(read).toBe(content);
    expect(await call("list_files", { path: "a" })).toEqual({
      files: [{ name: "long", path: "/home/user/a/long", type: "file", size: Buffer.byteLength(content) }],
    });
  });

  test("an edit needs one match, keeps line endings, and is safe in parallel", async () => {
    const { call } = await open();
    await call("write_file", { path: "f", content: "one\r\ntwo\r\ntwo\r\nend\r\n" });
    const edit = (old_string, new_string, more) => call("edit_file", { path: "f", old_string, new_string, ...more });
    expect([(await edit("two", "2")).error, (await edit("six", "6")).error]).toEqual([
      expect.stringContaining("more than once"),
      expect.stringContaining("not found"),
    ]);
    await Promise.all([edit("two", "$&", { replace_all: true }), edit("one\n", "1\n1\n"), edit("end", "fin")]);
    expect(await call("read_file", { path: "f" })).toEqual({ content: "1\r\n1\r\n$&\r\n$&\r\nfin\r\n" });
  });

  test("grep finds lines, takes its input as text, and is capped", async () => {
    const { call } = await open();
    await call("run_command", {
      command: "mkdir -p src/.git; echo '-v Hit' | tee src/a.py src/b.txt src/.git/c.py; seq 99999 > many",
    });
    expect(await call("grep", { pattern: "-v h(it|at)", path: "~/src", include: "*.py", ignore_case: true })).toEqual({
      matches: ["./src/a.py:1:-v Hit"],
    });
    expect(await call("grep", { pattern: "\\$\\(exit\\)" })).toEqual({ matches: [] });
    expect(await call("grep", { pattern: "." })).toMatchObject({ truncated: true });
    expect((await call("grep", { pattern: "x", path: "nope" })).error).toContain("No such file");
  });

  test("grep stops once its result is full, and cuts long lines", async () => {
    const { call } = await open();
    await call("run_command", {
      command: "mkfifo endless; yes hit >endless 2>&1 & (yes é | head -n 500000 | tr -d '\\n'; echo; echo é) >long",
    });
    const { matches, ...rest } = await call("grep", { pattern: "hit", path: "endless" });
    expect(rest).toEqual({ truncated: true });
    expect(matches.length).toBeGreaterThan(1000);
    expect(matches).toEqual(matches.map((_, n) => `endless:${n + 1}:hit`));
    const searches = () => call("run_command", { command: "cat /proc/[0-9]*/comm" });
    await expect.poll(async () => (await searches()).stdout).not.toContain("grep");
    expect(await call("grep", { pattern: "é", path: "long" })).toEqual({
      matches: [`long:1:${"é".repeat(293)}[... truncated]`, "long:2:é"],
    });
  });

  test("a failure is a result with a code and a suggestion", async () => {
    const { call } = await open();
    expect(await call("read_file", { path: "/nope" })).toEqual({
      error: "[E4001] File or directory not found in the sandbox: /nope",
      suggestion: "Use files.list() to check available files, or files.exists() to verify path.",
    });
    expect((await call("run_command", { cmd: "ls" })).error).toContain('takes no "cmd"');
    expect((await call("write_file", { path: "f", content: 1 })).error).toContain("content must be a string");
  });
});

test("both ways in offer the same tools", async () => {
  const [{ tools }, { client }] = [await inProcess(), await overMcp()];
  const served = (await client.listTools()).tools;
  expect([tools.map(({ name }) => name), served.map(({ name }) => name)]).toEqual([
    ACTING,
    ["create_sandbox", ...ACTING, "kill_sandbox"],
  ]);
  expect(served.slice(1, -1)).toMatchObject(
    tools.map(({ description, input_schema }) => ({ description, inputSchema: input_schema })),
  );
  expect((await failure(client.callTool({ name: "nope" }))).code).toBe(-32602);
});

test("MCP keeps several sandboxes apart, and removes only its own when stdin closes", async () => {
  const other = await Sandbox.create({ provider });
  const [before, { call, client }] = [await ids(), await overMcp()];
  const who = async (sandbox_id) => (await call("run_command", { command: "echo $WHO", sandbox_id })).stdout;
  await Promise.all([who(), who(), who()]);
  expect(await ids()).toHaveLength(before.length + 1);

  const [first, second] = [
    await call("create_sandbox", { envs: { WHO: "1" } }),
    await call("create_sandbox", { envs: { WHO: "2" } }),
  ];
  expect([await who(first.sandbox_id), await who(), await who(other.id)]).toEqual(["1\n", "2\n", "\n"]);
  expect(await call("kill_sandbox", {})).toEqual({ sandbox_id: second.sandbox_id, status: "killed" });
  expect(await who()).toBe("1\n");
  expect((await call("list_files", { sandbox_id: second.sandbox_id })).error).toContain("[E2009]");

  void call("run_command", { command: "sleep 99", sandbox_id: first.sandbox_id }).catch(() => {});
  await client.close();
  await expect.poll(ids).toEqual(before);
});

test("MCP names a sandbox that it makes unasked, and one that was not there to kill", async () => {
  const { call } = await overMcp();
  const { sandbox_id } = await call("list_files", {});
  expect(await call("list_files", {})).not.toHaveProperty("sandbox_id");
  expect(await call("kill_sandbox", {})).toEqual({ sandbox_id, status: "killed" });
  expect(await call("kill_sandbox", { sandbox_id })).toEqual({ sandbox_id, status: "not_found" });
  expect((await call("list_files", { sandbox_id: 5 })).error).toContain("sandbox_id must be");
});

test("mcp refuses a missing mount at its start", async () => {
  expect(await abx(["mcp", "--provider", provider, "--mount", "/nope"])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("/nope"),
  });
});

test("a cancelled MCP call kills its command", async () => {
  const [{ id, commands }, { call }] = [await Sandbox.create({ provider }), await overMcp()];
  const stop = new AbortController();
  const running = failure(call("run_command", { command: "sleep 340", sandbox_id: id }, { signal: stop.signal }));
  await expect.poll(() => commands.list()).toHaveLength(1);
  stop.abort();
  await running;
  await expectGone(commands, "sleep\u0000340");
});

test("mcp answers quick calls when stdin closes, cancels slow ones, and exits", async () => {
  expect(await abx(["mcp", "--provider", provider])).toMatchObject({ code: 0, stdout: "" });
  const [before, { child, done }] = [await ids(), start(["mcp", "--provider", provider])];
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  send({
    id: 1,
    method: "initialize",
    params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "t", version: "1" } },
  });
  send({ method: "notifications/initialized" });
  send({ id: 2, method: "tools/call", params: { name: "run_command", arguments: { command: "sleep 99" } } });
  await expect.poll(ids).toHaveLength(before.length + 1);
  send({ id: 3, method: "tools/call", params: { name: "create_sandbox", arguments: { no: 1 } } });
  child.stdin.end();
  const { code, stdout } = await done;
  expect([code, await ids()]).toEqual([0, before]);
  expect(stdout).toMatch(/"id":3,"result"[^]*"id":2,"error".*cancelled/);
});
