import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Sandbox } from "abx-native";
import * as entry from "abx-native/sandbox";
import { expect, test } from "vitest";
import { runNode, scratch, setEnv, sleeper, startNode } from "./support.mjs";

const { LocalSandbox, RemoteSandbox, SandboxBackend, resolveSandbox } = entry;
const onLinux = test.skipIf(process.platform !== "linux");

const SECRETS = `MY_KEY monkey a_secret GH_TOKEN PASSWORD PASSWD PASSPHRASE CREDENTIALS PRIVATE_X NPM_AUTH MYSQL_PWD
  SENTRY_DSN WEBHOOK COOKIE MY_CONNECTION_STRING connectionstring DATABASE_URL DBURI APP_REDIS_URL MONGODB_URI
  POSTGRESQL_URL KAFKA_CONNECTION ELASTICSEARCH_URL_2`.split(/\s+/);
const HARMLESS = ["API_URL", "PGHOST", "AUTHOR", "TMDB_URL", "DB__URL", "DB_HOST", "CONNECTION_LIMIT"];

async function namesUnder(env) {
  setEnv(Object.fromEntries([...SECRETS, ...HARMLESS].map((name) => [name, "a=b"])));
  const { stdout } = await new LocalSandbox({ env }).execute("env");
  return [...SECRETS, ...HARMLESS, "PATH"].filter((name) => new RegExp(`^${name}=`, "m").test(stdout));
}

test("each policy passes its own variables", async () => {
  expect(await namesUnder(undefined)).toEqual([...HARMLESS, "PATH"]);
  expect(await namesUnder("all")).toEqual([...SECRETS, ...HARMLESS, "PATH"]);
  expect(await namesUnder("core")).toEqual(["PATH"]);
});

test("reads the environment at each call", async () => {
  const backend = new LocalSandbox();
  setEnv({ GREETING: "late\n=沙" });
  expect((await backend.execute('printf %s "$GREETING"')).stdout).toBe("late\n=沙");
});

test("uploads anywhere, and rejects with the file system's error", async () => {
  const folder = scratch();
  const backend = new LocalSandbox({ workDir: join(folder, "work") });
  await backend.uploadFile("../beside", "text");
  expect(readFileSync(join(folder, "beside"), "utf8")).toBe("text");
  await expect(backend.uploadFile(folder, "")).rejects.toMatchObject({ code: "EISDIR" });
});

test("names a bad option", async () => {
  expect(() => new LocalSandbox({ timeout: 5 })).toThrow('Did you mean "timeoutMs"?');
  expect(() => new LocalSandbox({ timeoutMs: -1 })).toThrow(/^timeoutMs must be/);
  expect(() => new LocalSandbox({ env: { A: "1" } })).toThrow(/^env must be one of/);
  expect(() => new RemoteSandbox(Promise.resolve())).toThrow(/^sandbox must be a Sandbox/);
  await expect(new LocalSandbox().execute(["ls"])).rejects.toThrow(TypeError);
  await expect(new LocalSandbox().execute("ls", { cwd: "/" })).rejects.toThrow('Unknown option "cwd"');
});

test("a subclass gets the defaults and its own settings, and its overrides are honoured", async () => {
  const calls = [];
  class Recording extends LocalSandbox {
    execute = async (command) => (calls.push(command), { stdout: "text", stderr: "", exitCode: 0, timedOut: false });
    uploadFile = async (...args) => void calls.push(args);
  }
  const backend = new Recording({ image: "alpine", timeoutMs: null });
  expect(backend).toBeInstanceOf(SandboxBackend);
  expect(backend.config).toEqual({
    image: "alpine",
    workDir: "/tmp",
    timeoutMs: 30_000,
    maxOutputBytes: 5_242_880,
    env: "inherit-scrubbed",
  });
  expect(await backend.readFile("it's")).toBe("text");
  await backend.writeFile("a", "b");
  expect(calls).toEqual(["cat 'it'\\''s'", ["a", "b"]]);
});

onLinux("readFile cannot read this process's descriptors", async () => {
  const file = join(scratch(), "private");
  writeFileSync(file, "secret");
  const descriptor = openSync(file);
  await expect(new LocalSandbox().readFile(`/dev/fd/${descriptor}`)).rejects.toThrow("readFile failed");
  closeSync(descriptor);
});

onLinux("listDir gives what ls gives in the C locale, and keeps to the cap", async () => {
  const workDir = scratch();
  const backend = new LocalSandbox({ workDir });
  const { stdout } = await backend.execute("touch b é B .hidden 'a b' 10 9; mkdir a; LC_ALL=C ls -1");
  expect(await backend.listDir(".")).toEqual(stdout.trimEnd().split("\n"));
  expect([await backend.listDir("a"), await backend.listDir("b")]).toEqual([[], ["b"]]);
  await expect(new LocalSandbox({ workDir, maxOutputBytes: 9 }).listDir(".")).rejects.toThrow("maxOutputBytes");
});

onLinux("readFile gives what cat gives", async () => {
  const backend = new LocalSandbox({ workDir: scratch(), timeoutMs: 1000 });
  await backend.execute(
    String.raw`mkdir -p a/b; ln -s a/b link; printf '\357\273\277é\351\r\n' >a/f; echo no >f; mkfifo pipe`,
  );
  expect(await backend.readFile("link/../f")).toBe("\uFEFFé\uFFFD\r\n");
  expect((await backend.execute("cat link/../f")).stdout).toBe("\uFEFFé\uFFFD\r\n");
  expect(await backend.readFile("/proc/self/comm")).toBe("cat\n");
  await expect(backend.readFile("pipe")).rejects.toThrow("timed out");
  await expect(backend.readFile("a")).rejects.toThrow(/^readFile failed: .*directory/);

  backend.execute = async () => ({ stdout: "", stderr: "refused", exitCode: 1, timedOut: false });
  await expect(backend.readFile("f")).rejects.toThrow("refused");
});

test("resolves a backend or a function that makes one", async () => {
  const backend = new LocalSandbox();
  expect(await resolveSandbox(backend, {})).toBe(backend);
  expect(await resolveSandbox(async (context) => context.backend, { backend })).toBe(backend);
});

test.each([
  ["SandboxSecurityError", "sandbox_security"],
  ["SandboxNotAvailableError", "sandbox_not_available"],
])("%s has its code", (name, code) => {
  expect(new entry[name]("why")).toBeInstanceOf(Error);
  expect(new entry[name]("why")).toMatchObject({ name, code, message: "why" });
});

onLinux.each(["SIGKILL", "SIGINT"])("commands end when Node dies of %s", async (signal) => {
  const sleepers = [sleeper(), sleeper()];
  const child = startNode(`import { LocalSandbox } from "abx-native/sandbox";
    for (const line of ${JSON.stringify(sleepers.map(({ command }, n) => `${n ? "timeout 60 " : ""}${command} & wait`))}) new LocalSandbox().execute(line);`);
  for (const { running } of sleepers) await running();
  child.kill(signal);
  for (const { gone } of sleepers) await gone();
});

onLinux("a worker's commands end with it", async () => {
  const { command, running, gone } = sleeper();
  const work = `new (require("abx-native/sandbox").LocalSandbox)().execute("${command}")`;
  const child = startNode(`import { Worker } from "node:worker_threads";
    const worker = new Worker(${JSON.stringify(work)}, { eval: true, execArgv: [] });
    process.stdin.on("data", () => worker.terminate());`);
  await running();
  child.stdin.write("now");
  await gone();
  expect(child.exitCode).toBe(null);
});

test("import and require give the same classes, and neither entry loads the client's", async () => {
  const { stdout } = await runNode(`import { createRequire } from "node:module";
    import { LocalSandbox } from "abx-native/sandbox";
    const require = createRequire(process.cwd() + "/");
    const loaded = (text) => Object.keys(require.cache).some((file) => file.endsWith(".js") && require("node:fs").readFileSync(file, "utf8").includes(text));
    await new LocalSandbox().execute("true");
    console.log(LocalSandbox === require("abx-native/sandbox").LocalSandbox, loaded("class LocalSandbox"), loaded("class Eval "));
    require("abx-native/eval");
    console.log(loaded("class Eval "), loaded("class CommandsModule"));`);
  expect(stdout).toBe("true true false\ntrue false\n");
});

onLinux("a RemoteSandbox has its sandbox's variables, and reports its end", async () => {
  setEnv({ ONLY_HERE: "1" });
  const sandbox = await Sandbox.create({ provider: "local", envs: { ONLY_THERE: "2" } });
  const backend = new RemoteSandbox(sandbox);
  expect((await backend.execute("echo $ONLY_HERE $ONLY_THERE; pwd")).stdout).toBe("2\n/home/user\n");
  await Sandbox.killById(sandbox.id, { provider: "local" });
  expect(await backend.execute("true")).toMatchObject({
    exitCode: 1,
    rawExitCode: null,
    stderr: expect.stringContaining("not found"),
  });
  await expect(backend.grep("x")).rejects.toThrow("not found");
});
