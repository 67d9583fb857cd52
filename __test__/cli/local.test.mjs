// The command, on real local sandboxes.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { Sandbox } from "abx-native";
import { describe, expect, test } from "vitest";
import { abx, BIN, start, surroundings } from "../support/cli.mjs";
import { expectGone, scratch } from "../support/target.mjs";

const provider = "local";
const local = (args, options) => abx(["--provider", provider, ...args], options);
const count = async () => (await Sandbox.list({ provider })).length;

/** The stdout of a line of sh, with `$ABX` for the command. */
async function sh(line, cwd) {
  const options = surroundings({ cwd, env: { ABX: BIN, ABX_PROVIDER: provider } });
  return (await promisify(execFile)("sh", ["-c", line], options)).stdout;
}

/** Runs a line of sh on a terminal of `cols` columns, with `$ABX` for the command. */
async function onTerminal(line, { cols = 80, input = "", env } = {}) {
  const options = surroundings({
    env: { ABX: BIN, ABX_PROVIDER: provider, TERM: "xterm", SHELL: "/bin/sh", NO_COLOR: undefined, ...env },
  });
  const running = promisify(execFile)("script", ["-qec", `stty cols ${cols} rows 30; ${line}`, "/dev/null"], options);
  running.child.stdin.write(input);
  return (await running).stdout;
}

describe("run", () => {
  test("passes exact bytes and the exit code, and leaves no sandbox", async () => {
    const [before, input] = [await count(), randomBytes(3e6)];
    const { code, bytes, stderr } = await abx(["run", "--", "sh", "-c", "cat; echo err >&2; exit 7"], { input });
    expect([code, bytes.equals(input), stderr, await count()]).toEqual([7, true, "err\n", before]);
  });

  test("takes one word as a line, and reports a signal as a shell does", async () => {
    expect(await abx(["run", "-e", "A=b=c", "echo $A; kill -9 $$"])).toMatchObject({ code: 137, stdout: "b=c\n" });
  });

  test("--json escapes what could drive a terminal, and nothing else", async () => {
    const input = "\u001b\u007f\u0080\u009f¡é‧\u2028\u202e€\u2066\u2069沙😀";
    const { stdout } = await abx(["run", "--json", "cat"], { input });
    expect(stdout).toContain('"\\u001b\\u007f\\u0080\\u009f¡é‧\\u2028\\u202e€\\u2066\\u2069沙😀"');
    expect(JSON.parse(stdout).stdout).toBe(input);
  });

  test("knows the rarer signals", async () => {
    expect([(await abx(["run", "kill -XCPU $$"])).code, (await abx(["run", "kill -SYS $$"])).code]).toEqual([152, 159]);
  });

  test("refuses an argument that is not UTF-8, but takes a real U+FFFD", async () => {
    expect(await sh(String.raw`$ABX run echo "$(printf 'caf\351')" 2>&1; echo $?`)).toMatch(
      /not valid UTF-8[^]*\n2\n$/,
    );
    expect((await abx(["run", "echo", "\uFFFD"])).stdout).toBe("\uFFFD\n");
  });

  test("mounts read-only unless asked, and uploads", async () => {
    const cwd = scratch();
    for (const name of ["ro", "rw", "up"]) mkdirSync(`${cwd}/${name}`);
    writeFileSync(`${cwd}/up/file`, "uploaded");
    const flags = ["--mount", "ro", "--mount", "rw:/work:rw", "-u", "up", "--cwd", "/work"];
    const { code, stderr } = await abx(["run", ...flags, "cp ~/up/file .; touch ~/ro/file"], { cwd });
    expect([code, stderr, readFileSync(`${cwd}/rw/file`, "utf8")]).toEqual([
      1,
      expect.stringContaining("Read-only"),
      "uploaded",
    ]);
  });

  test.for([
    ["SIGINT", { signal: "SIGINT" }],
    ["SIGTERM", { signal: "SIGTERM" }],
    ["SIGQUIT", { code: 131 }],
    ["SIGKILL", { signal: "SIGKILL" }],
  ])("cleans up on %s", async ([signal, end]) => {
    const before = await count();
    const { child, done } = start(["run", "echo ready; sleep 99"]);
    await once(child.stdout, "data");
    child.kill(signal);
    expect([await done, await count()]).toMatchObject([end, before]);
  });

  test("is quiet when its pipe closes, and does not wait for an open stdin", async () => {
    const { child, done } = start(["run", "yes"]);
    await once(child.stdout, "data");
    child.stdout.destroy();
    expect(await done).toMatchObject({ code: 141, stderr: "" });
  });
});

test("a sandbox is created, used, listed and killed", async () => {
  const id = (await local(["create", "-e", "WHO=me", "-m", "k=v", "-t", "99"])).stdout.trim();
  expect((await local(["--json", "list"])).json()).toContainEqual(
    expect.objectContaining({ sandbox_id: id, timeout: 99, metadata: { k: "v" } }),
  );
  expect((await local(["list"])).stdout).toMatch(
    new RegExp(`^ID +Template +Status +Region\n${id} +base +running +local$`, "m"),
  );

  const exec = await local(["exec", id, "echo $WHO $X; pwd; exit 3", "--cwd", "/tmp", "-e", "X=x", "--json"]);
  expect([exec.code, exec.json()]).toMatchObject([3, { stdout: "me x\n/tmp\n", exit_code: 3 }]);
  const lines = (await local(["--json", "exec", id, "--stream", "echo", "$X"])).stdout
    .trim()
    .split("\n")
    .map(JSON.parse);
  expect(lines.slice(1)).toMatchObject([
    { type: "stdout", data: "$X\n" },
    { type: "exit", exit_code: 0 },
  ]);

  const pid = (await local(["exec", id, "--background", "sleep 330"])).stdout.trim();
  expect((await local(["sandbox", "process", "list", id])).stdout).toMatch(
    new RegExp(`^PID +Command +Status\n${pid} +sleep 330 +running`),
  );
  expect((await local(["sandbox", "process", "signal", id, pid])).code).toBe(0);
  await expectGone((await Sandbox.connect(id, { provider })).commands, "sleep\u0000330");

  expect(await local(["kill", id], { input: "n\n" })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--yes"),
  });
  expect((await local(["kill", id], { input: "y\n" })).code).toBe(0);
  expect(await local(["exec", id, "true"])).toMatchObject({ code: 4, stderr: expect.stringContaining("[E2009]") });
});

test("an interrupted exec kills its command", async () => {
  const { id, commands } = await Sandbox.create({ provider });
  const { child, done } = start(["--provider", provider, "exec", id, "echo ready; sleep 331"]);
  await once(child.stdout, "data");
  child.kill("SIGINT");
  await done;
  await expectGone(commands, "sleep\u0000331");
});

test("files are made, listed, found, moved and removed", async () => {
  const { id, files } = await Sandbox.create({ provider });
  const run = (verb, ...args) => local(["sandbox", "files", verb, id, ...args]);
  await run("mkdir", "-p", "/home/user/a/b");
  await files.write("a/b/x.py", "123");
  expect((await run("list")).stdout).toMatch(/^Name +Type +Size\na +directory +\d+\n$/);
  expect((await run("list", "-r", "--json")).json().map(({ name }) => name)).toEqual(["a", "b", "x.py"]);
  expect((await run("search", "-p", "~", "--pattern", "*.py")).stdout).toMatch(
    /\n\/home\/user\/a\/b\/x.py +file +3\n$/,
  );
  expect((await run("search", "-p", "~", "--pattern", "*.py", "--max-depth", "2", "--json")).json()).toEqual([]);
  expect((await run("search", "-p", "~", "--pattern", "b/*", "--json")).json()).toMatchObject([{ name: "x.py" }]);
  expect((await run("rm", "-p", "nope", "-y")).stdout).toBe("Nothing to remove: nope was not found.\n");
  await run("mv", "-s", "a/b/x.py", "-d", "y.py");
  expect((await run("stat", "-p", "y.py")).stdout).toBe("Name: y.py\nPath: /home/user/y.py\nType: file\nSize: 3\n");
  expect([(await run("rm", "-p", "y.py")).code, await files.exists("y.py")]).toEqual([1, true]);
  expect([(await run("rm", "-p", "y.py", "-y")).code, await files.exists("y.py")]).toEqual([0, false]);
});

test("cp follows the rules of cp -r, in both directions", async () => {
  const [{ id, files }, cwd] = [await Sandbox.create({ provider }), scratch()];
  mkdirSync(`${cwd}/src`);
  for (const name of ["kept", "x.log"]) writeFileSync(`${cwd}/src/${name}`, name);
  const cp = async (...args) => expect((await local(["cp", ...args], { cwd })).code).toBe(0);
  await cp("src", `${id}:`, "--exclude", "*.log");
  await cp("src", `${id}:renamed`);
  await cp("src/.", `${id}:/tmp`);
  await cp("src/kept", `${id}:new/`);
  const paths = ["src/kept", "src/x.log", "renamed/kept", "/tmp/kept", "new/kept"];
  expect(await Promise.all(paths.map((path) => files.exists(path)))).toEqual([true, false, true, true, true]);
  await cp(`${id}:renamed`, ".");
  await cp(`${id}:new/kept`, "single");
  expect([readdirSync(`${cwd}/renamed`), readFileSync(`${cwd}/single`, "utf8")]).toEqual([["kept", "x.log"], "kept"]);
  expect([(await local(["cp", `${id}:nope`, "."], { cwd })).code, (await local(["cp", "a", "b"])).code]).toEqual([
    4, 1,
  ]);
});

test("cp gives a new file its source's mode, and leaves an old one's", async () => {
  const [{ id, commands }, cwd] = [await Sandbox.create({ provider }), scratch()];
  await sh(
    `umask 022; echo a >script; echo b >key; echo c >old; chmod 755 script; chmod 600 key
    $ABX cp script ${id}:; $ABX cp key ${id}:~/key; $ABX cp old ${id}:; $ABX cp key ${id}:old
    $ABX cp ${id}:script script2; $ABX cp ${id}:key key2; $ABX cp ${id}:key old`,
    cwd,
  );
  expect((await commands.run("stat -c %a script key old")).stdout).toBe("755\n600\n644\n");
  expect(["script2", "key2", "old"].map((name) => statSync(`${cwd}/${name}`).mode & 0o777)).toEqual([
    0o755, 0o600, 0o644,
  ]);
  expect(await sh(`$ABX cp ${id}:key /dev/stdout >>script; cat script; $ABX cp ${id}:key /dev/stdout`, cwd)).toBe(
    "a\nb\nb\n",
  );
});

test("a sandbox whose id cannot be printed is removed", async () => {
  const before = await count();
  for (const flag of ["", "--json"]) {
    expect(await sh(`$ABX create ${flag} 2>&1 >/dev/full; echo $?`)).toMatch(/Cannot write the output[^]*\n1\n$/);
  }
  expect(await count()).toBe(before);
});

test("a signal ends a command whose stdout nobody reads", async () => {
  const { id, commands } = await Sandbox.create({ provider });
  await commands.run("seq -f %0200g 9000 | xargs touch");
  const { child } = start(["--provider", provider, "sandbox", "files", "list", id]);
  await once(child.stdout, "data");
  child.stdout.pause();
  child.kill("SIGINT");
  expect(await once(child, "exit")).toEqual([null, "SIGINT"]);
});

test("kill says when there was nothing to kill, and list when it may be cut", async () => {
  expect(await local(["kill", "nope", "-y"])).toMatchObject({
    code: 0,
    stdout: "Nothing to kill.\n",
    stderr: expect.stringContaining("Sandbox nope not found"),
  });
  await Promise.all([1, 2].map(() => Sandbox.create({ provider })));
  expect([(await local(["list", "-l", "1"])).stderr, (await local(["list", "-l", "999"])).stderr]).toEqual([
    expect.stringContaining("--limit"),
    "",
  ]);
});

test("serve's lines survive a shell", async () => {
  const { child } = start(["serve", "--port", "0", "--api-key", "a;b$c'"]);
  const [lines] = await once(child.stdout, "data");
  expect(await sh(`${lines}printf %s "$E2B_API_KEY"`)).toBe("a;b$c'");
});

describe("on a terminal", () => {
  const ESC = "\u001b";

  test("a table fits, follows NO_COLOR, and shows no control character raw", async () => {
    const { id, files } = await Sandbox.create({ provider });
    await files.writeMany([`${ESC}[2Jevil\u009b`, "漢".repeat(60)].map((path) => ({ path, content: "" })));
    const list = `$ABX sandbox files list ${id}`;
    const plain = await onTerminal(list, { cols: 40, env: { NO_COLOR: "1" } });
    expect(plain).toContain(String.raw`\u{1b}[2Jevil\u{9b}`);
    expect([plain.includes(ESC), plain.split("\r\n").filter((row) => row.replaceAll("漢", "xx").length > 40)]).toEqual([
      false,
      [],
    ]);
    expect(await onTerminal(list)).toContain(`${ESC}[1mName`);
    for (const line of [`${list} --json`, `$ABX sandbox files stat ${id} -p "$(printf '\\033]x')" || true`]) {
      expect(
        [...(await onTerminal(line, { env: { NO_COLOR: "1" } }))].filter((c) => c === ESC || c === "\u009b"),
      ).toEqual([]);
    }
  });

  test("a background run does not read the terminal, and shell refuses --json", async () => {
    expect(
      await onTerminal(`set -m; $ABX run 'cat; echo ended' & wait $!; echo code=$?`, { input: "typed\n" }),
    ).toMatch(/ended\r\n[^]*code=0/);
    expect(await onTerminal(`$ABX shell --json; echo code=$?`)).toMatch(/no JSON form[^]*code=1/);
  });

  test("shell is a PTY of the same size, and the terminal is restored", async () => {
    const before = await count();
    const screen = await onTerminal(`$ABX shell; echo code=$?; stty -a | grep -o ' icanon'`, {
      cols: 91,
      input: "stty size; exit 4\n",
    });
    expect([screen, await count()]).toEqual([expect.stringMatching(/30 91[^]*code=4\r\n icanon/), before]);
  });
});

test("shell runs a piped script as it is written", async () => {
  expect(await abx(["shell"], { input: 'echo "a\tb!c"\nexit 3' })).toMatchObject({
    code: 3,
    stdout: "a\tb!c\n",
    stderr: "",
  });
});

test("doctor tries the launchers, and says where each setting came from without showing keys", async () => {
  const cwd = scratch();
  writeFileSync(`${cwd}/.env`, "# mine\nABX_HTTP_TIMEOUT=7\n");
  const options = { cwd, env: { ABX_SANDBOX_API_KEY: "very-secret-key" } };
  const [json, text] = [await abx(["doctor", "--json"], options), await abx(["doctor"], options)];
  const { launchers, clouds, settings } = json.json();
  expect(launchers.some(({ ok }) => ok)).toBe(true);
  expect(clouds).toMatchObject([{ ok: true }, { ok: false, remedy: expect.stringContaining("E2B_API_KEY") }]);
  expect(settings).toContainEqual({
    provider: "alicloud-express",
    name: "http_timeout",
    value: 7,
    source: `${cwd}/.env, line 2`,
  });
  expect(text.stdout).toMatch(/api_key +\(hidden\) +ABX_SANDBOX_API_KEY/);
  expect(text.stdout).toContain("--provider local");
  expect(json.stdout + text.stdout).not.toContain("very-secret-key");
  expect((await abx(["doctor", "--provider", "e2b"])).code).toBe(1);
  const misspelt = await abx(["doctor", "--provider", "local"], { env: { ABX_LAUNCHER: "bwrap" } });
  expect(misspelt).toMatchObject({ code: 1, stdout: expect.stringContaining("must be builtin or bubblewrap") });
});

test("kill --all ends every sandbox", async () => {
  await Promise.all([1, 2].map(() => Sandbox.create({ provider })));
  const { killed } = (await local(["kill", "--all", "-y", "--json"])).json();
  expect([killed.length >= 2, await count()]).toEqual([true, 0]);
});
