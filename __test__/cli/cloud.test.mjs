// The command's exit codes and errors, against a scripted Alibaba.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { abx, start } from "../support/cli.mjs";
import { frames, scriptedServer, SILENCE, streamOf } from "../support/server.mjs";
import { scratch } from "../support/target.mjs";

const LIST_DIR = "POST /filesystem.Filesystem/ListDir";

async function cloud() {
  const server = await scriptedServer();
  const json = { sandboxID: "sbx-1", envdUrl: server.url, envdVersion: "0.5.2", envdAccessToken: "secret-token" };
  server.on("GET /sandboxes/sbx-1", { json }).on("POST /sandboxes", { json });
  const env = { ABX_SANDBOX_BASE_URL: server.url, ABX_SANDBOX_API_KEY: "secret-key" };
  return { server, env, run: (...args) => abx(args, { env }) };
}

test.for([
  [401, 3, "E1001"],
  [404, 4, "E2001"],
  [429, 6, "E2002"],
  [500, 1, "E2000"],
])("create that gets HTTP %i exits with %i", async ([status, code, name]) => {
  const { server, run } = await cloud();
  server.on("POST /sandboxes", { status, json: { message: "no" } });
  expect(await run("create")).toMatchObject({ code, stdout: "", stderr: expect.stringContaining(`Error: [${name}] `) });
  const { json, ...rest } = await run("--json", "create");
  expect([rest.code, json()]).toEqual([
    code,
    { error: expect.stringContaining(`[${name}] `), code: name, suggestion: expect.any(String) },
  ]);
});

test("create sends its flags, and prints no token", async () => {
  const { server, run } = await cloud();
  const { stdout, json } = await run("create", "--json", "-T", "py", "-t", "60", "-e", "A=1", "-m", "k=v");
  expect(server.requests[0].json()).toEqual({
    templateID: "py",
    timeout: 60,
    autoPause: false,
    envVars: { A: "1" },
    metadata: { k: "v" },
  });
  expect([json().sandbox_id, stdout.includes("secret-token")]).toEqual(["sbx-1", false]);
});

test("a create whose upload fails leaves no sandbox", async () => {
  const { server, run } = await cloud();
  server.on("DELETE /sandboxes/sbx-1", { status: 204 });
  expect([(await run("create", "-u", "missing")).code, server.received("DELETE /sandboxes/sbx-1").length]).toEqual([
    4, 1,
  ]);
});

test("list asks for 20, and without a key names the local provider", async () => {
  const { server, run } = await cloud();
  server.on("GET /sandboxes", { json: [] });
  await run("list", "-s", "paused");
  expect(server.requests[0].query).toEqual({ limit: "20", offset: "0", status: "paused" });
  expect(await abx(["list"])).toMatchObject({ code: 3, stderr: expect.stringContaining("local") });
});

test("a silent command exits with 5, after its output", async () => {
  const { server, run } = await cloud();
  server.on("POST /process.Process/Start", streamOf(frames.start(3), frames.stdout("so far"), SILENCE));
  expect(await run("exec", "sbx-1", "sleep 60", "-t", "0.1")).toMatchObject({
    code: 5,
    stdout: "so far",
    stderr: expect.stringContaining(
      "[E3001] Command did not finish within 0.1s (no output for 5.1s; pid 3 was asked to stop).",
    ),
  });
  expect(server.requests[1].json()).toEqual({ process: { cmd: "sleep", args: ["60"] }, stdin: false });
});

test("files list walks folders itself, and a missing one exits with 4", async () => {
  const { server, run } = await cloud();
  const tree = { "/d": [{ path: "/d/sub", type: 2 }], "/d/sub": [{ path: "/d/sub/f", type: 1, size: "5" }] };
  server.on(LIST_DIR, (request) => ({ json: { entries: tree[request.json().path] ?? [] } }));
  server.on("POST /filesystem.Filesystem/Stat", { status: 404 });
  const list = (...args) => run("sandbox", "files", "list", "sbx-1", ...args);
  expect((await list("-p", "/d", "-r")).stdout).toBe(
    "Name      Type       Size\n/d/sub    directory  0\n/d/sub/f  file       5\n",
  );
  expect(await list("--path", "/nope")).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("File or directory not found in the sandbox: /nope"),
  });
});

test("signal offers only 9 and 15, and refuses another before any request", async () => {
  const { server, run } = await cloud();
  expect((await run("sandbox", "process", "signal", "--help")).stdout).toContain("15 (SIGTERM) or 9 (SIGKILL)");
  const { code, stderr } = await run("sandbox", "process", "signal", "sbx-1", "7", "-s", "2");
  expect([code, stderr, server.requests]).toEqual([1, expect.stringContaining("to a process; got 2"), []]);
});

test("a usage error is JSON under --json", async () => {
  const { code, json } = await abx(["--json", "create", "-e", "NOVALUE"]);
  expect([code, json().error]).toEqual([2, expect.stringContaining("KEY=VALUE")]);
  expect((await abx(["--json", "sandbox"])).json().error).toContain("subcommand");
});

test("kill --all names what it killed when one fails", async () => {
  const { server, run } = await cloud();
  server.on("GET /sandboxes", { json: [{ sandboxID: "a" }, { sandboxID: "b" }] });
  server.on("DELETE /sandboxes/a", { status: 400 }).on("DELETE /sandboxes/b", { status: 204 });
  expect(await run("kill", "--all", "-y")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Killed b, but not a: "),
  });
});

test("run waits longer than http_timeout for its sandbox", async () => {
  const { server, env } = await cloud();
  server.on("POST /sandboxes", () => new Promise((resolve) => setTimeout(resolve, 1500, { status: 429 })));
  const options = { env: { ...env, ABX_HTTP_TIMEOUT: "1" } };
  expect((await abx(["run", "--provider", "alicloud-express", "true"], options)).code).toBe(6);
});

test("a slow clean-up says so, and a second signal cuts it short", async () => {
  const { server, env } = await cloud();
  server.on("POST /sandboxes", () => new Promise(() => {}));
  const { child, done } = start(["create"], { env });
  await expect.poll(() => server.requests, { timeout: 20_000 }).toHaveLength(1);
  child.kill("SIGINT");
  expect(`${await once(child.stderr, "data")}`).toContain("Still cleaning up");
  child.kill("SIGINT");
  expect((await done).signal).toBe("SIGINT");
});

test("an interrupted download leaves no file", async () => {
  const [{ server, env }, cwd] = [await cloud(), scratch()];
  server.on("POST /filesystem.Filesystem/Stat", { json: { entry: { path: "/f", type: 1 } } });
  server.on("GET /files", streamOf(Buffer.from("part"), SILENCE));
  const { child, done } = start(["cp", "sbx-1:/f", "."], { env, cwd });
  await expect.poll(() => readdirSync(cwd), { timeout: 20_000 }).toHaveLength(1);
  child.kill("SIGINT");
  expect([(await done).signal, readdirSync(cwd)]).toEqual(["SIGINT", []]);
});

test("the completions are a script that bash takes", async () => {
  const input = `${(await abx(["completions", "bash"])).stdout}\ncomplete -p abx-native`;
  expect(execFileSync("bash", { input, encoding: "utf8" })).toContain("abx-native");
});
