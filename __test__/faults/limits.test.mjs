// The rows of docs/limits.md that no other suite covers.
import { spawnSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { FileOperationError, Sandbox, ValueError } from "abx-native";
import { describe, expect } from "vitest";
import { routed, test } from "../serve/harness.mjs";
import { failure, filesRpc, ID, infoOf, processRpc, sandboxOn, signIn } from "../support/parity.mjs";
import { inNewProcess } from "../support/script.mjs";
import { frame, frames, scriptedServer, streamOf } from "../support/server.mjs";
import { readUntil, scratch } from "../support/target.mjs";

const MIB = 1 << 20;
const SLOW = { timeout: 180_000 };
const withinMemory = (mib) => ["sh", "-c", `ulimit -d ${mib << 10} && exec "$@"`, "sh"];
const many = (item, count) => `[${`${item},`.repeat(count)}${item}]`;
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

function* endless(...first) {
  yield* first;
  for (const filler = Buffer.alloc(MIB, " "); ;) yield filler;
}

/** 1 GiB of zeros, as gzip members of 1 MiB. */
const gzipBomb = () => Buffer.concat(Array(1024).fill(gzipSync(Buffer.alloc(MIB))));

describe("a server that sends too much", () => {
  const [START, LIST, STAT, READ] = [processRpc("Start"), filesRpc("ListDir"), filesRpc("Stat"), "GET /files"];
  const CALLS = {
    [START]: ["commands", "run"],
    [LIST]: ["files", "list"],
    [STAT]: ["files", "getInfo"],
    [READ]: ["files", "readBytes"],
  };

  /** How the call for `route` ends, in a process with 1 GiB and a time limit. */
  async function outcomeOf(route, reply) {
    const server = await scriptedServer();
    server.on(`GET /sandboxes/${ID}`, { json: infoOf(server, { envdVersion: "0.6.0" }) }).on(route, reply);
    const call = async ([id, options, module, method]) => {
      const sandbox = await require("abx-native").Sandbox.connect(id, options);
      return sandbox[module][method]("x").then(
        ({ length }) => `length ${length}`,
        (error) => `${error.name}: ${error.message}`,
      );
    };
    return (
      await inNewProcess(call, [ID, signIn(server), ...CALLS[route]], { under: withinMemory(1024), timeout: 60_000 })
    ).result;
  }

  const deepEvent = () => frame(Buffer.from(`{"event":{"end":{"status":${nested(100_000)}}}}`));
  const denseEvent = () => frame(Buffer.from(`{"event":{"start":{"x":${many(0, 16e6)}}}}`));
  const denseProto = () => ({ headers: { "content-type": "application/proto" }, body: Buffer.alloc(32e6, "\n\0") });
  test.for([
    ["a dense event", START, () => streamOf(denseEvent()), /^NetworkError: .*1000000 values/],
    ["a dense reply", STAT, () => ({ body: `{"x":${many(0, 16e6)}}` }), /^NetworkError: .*1000000 values/],
    ["a dense listing", LIST, () => ({ body: `{"entries":${many("{}", 6e6)}}` }), /^NetworkError: .*600000 entries/],
    ["a dense protobuf listing", LIST, denseProto, /^NetworkError: .*600000 entries/],
    ["a frame", START, () => ({ body: endless(Buffer.from([0, 4, 0, 0, 1])) }), /^NetworkError: .*limit of 67108864/],
    ["a compressed frame", START, () => streamOf(frame(gzipBomb(), 1)), /^NetworkError: .*compressed/],
    ["an error body", START, () => ({ status: 400, body: endless("no") }), /^EnvdRpcError: .*HTTP 400\): no$/],
    ["an error body under 200", START, () => ({ body: endless('{"error":"no"}') }), /^EnvdRpcError: .*: no$/],
    ["a listing", LIST, () => ({ body: endless('{"entries":[') }), /^NetworkError: .*limit of 256 MiB/],
    ["a file of no stated size", READ, () => ({ body: endless() }), /^FileOperationError: .*256 MiB.*readStream/],
    ["a deep event", START, () => streamOf(frames.start(7), deepEvent()), /^NetworkError: .*recursion limit/],
    ["a deep listing", LIST, () => ({ body: `{"entries":[{"size":${nested(100_000)}}]}` }), /^NetworkError: /],
  ])("is refused: %s", SLOW, async ([, route, reply, refusal]) => {
    expect(await outcomeOf(route, reply())).toMatch(refusal);
  });

  test("gets no reply decompressed", async () => {
    const body = gzipBomb();
    expect(await outcomeOf(READ, { headers: { "content-encoding": "gzip" }, body })).toBe(`length ${body.length}`);
  });
});

test("an argument nests at most 64 deep", async () => {
  const sandbox = await sandboxOn(await scriptedServer());
  const error = await failure(() => sandbox.runCommand("a", { deep: JSON.parse(nested(65)) }), ValueError);
  expect(error.message).toContain("more than 64 deep");
});

describe("a local sandbox", () => {
  const create = () => Sandbox.create({ provider: "local" });

  test("lists at most 256 levels", async () => {
    const { files } = await create();
    await files.makeDir("d/".repeat(257));
    expect(await files.list("d/d", { depth: 999 })).toHaveLength(255);
    await expect(files.list("d", { depth: 999 })).rejects.toThrow("256 levels");
  });

  test("lists at most 500,000 entries", SLOW, async () => {
    const { commands, files } = await create();
    await commands.run("cd /dev/shm && seq 500001 | xargs touch", { deadline: 150 });
    expect((await failure(files.list("/dev/shm"), FileOperationError)).message).toContain("500000 entries");
  });

  test("reads at most 16 MiB of a file that has no size", async ({ skip }) => {
    const { commands, files } = await create();
    skip((await commands.run("python3 -V")).exit_code !== 0, "there is no python3");
    const script = "import mmap; held = [mmap.mmap(-1, 1) for _ in range(60000)]; print(flush=True); input()";
    const mapper = await commands.start(["python3", "-c", script]);
    await readUntil(mapper, "\n");
    const size = files.readBytes(`/proc/${mapper.pid}/smaps`).then(({ length }) => length);
    await expect(size).rejects.toThrow("over 16777216 bytes");
  });

  test("takes at most 100,000 files in one upload", SLOW, async ({ server, sandbox }) => {
    const part = (_, name) => `--b\r\nContent-Disposition: form-data; name=file; filename=/dev/shm/${name}\r\n\r\n\r\n`;
    const headers = { ...routed(sandbox), "Content-Type": "multipart/form-data; boundary=b" };
    const body = `${Array.from({ length: 100_001 }, part).join("")}--b--`;
    expect((await server.http("/files", { method: "POST", headers, body })).text).toContain("at most 100000 files");
  });

  test("keeps at most 100,000 events for a watcher", SLOW, async ({ server, sandbox }) => {
    const headers = { ...routed(sandbox), "Content-Type": "application/json" };
    const rpc = async (name, json) =>
      (await server.http(`/filesystem.Filesystem/${name}`, { method: "POST", headers, body: JSON.stringify(json) }))
        .json;
    const watcher = await rpc("CreateWatcher", { path: "/dev/shm" });
    // Two events a file, which passes the limit even if the kernel's queue still holds the last of them.
    await sandbox.commands.run("cd /dev/shm && seq 100000 | xargs touch", { timeoutMs: 0 });
    expect(await rpc("GetWatcherEvents", watcher)).toMatchObject({ code: "resource_exhausted" });
  });

  test("decompresses an upload straight to disk", SLOW, async ({ server, sandbox }) => {
    const headers = { ...routed(sandbox), "Content-Type": "application/octet-stream", "Content-Encoding": "gzip" };
    await server.http("/files?path=zeros", { method: "POST", headers, body: gzipSync(Buffer.alloc(128 * MIB)) });
    const { stdout } = await sandbox.commands.run("stat -c %s zeros; grep VmHWM /proc/1/status");
    const [size, peakKib] = stdout.match(/\d+/g).map(Number);
    expect(size).toBe(128 * MIB);
    expect(peakKib >> 10).toBeLessThan(64);
  });
});

describe("a full disk", () => {
  const unshare = ["unshare", process.getuid() === 0 ? "-m" : "-rm"];
  const canMount = spawnSync(unshare[0], [unshare[1], "true"]).status === 0;

  test.skipIf(!canMount)(
    "that fills while a folder is unpacked keeps the old file, and no part of a new one",
    async () => {
      const small = scratch();
      const under = [...unshare, "sh", "-c", 'mount -t tmpfs -o size=5m small "$0" && exec "$@"', small];
      const fill = async (small) => {
        const fs = require("node:fs");
        const sandbox = await require("abx-native").Sandbox.create({ provider: "local", timeout: 20 });
        const { files } = sandbox;
        await files.write("folder/big", Buffer.alloc(3e6, 1));
        const attempt = () => files.downloadDir("folder", small).catch((error) => [error.name, fs.readdirSync(small)]);
        const fresh = await attempt();
        fs.writeFileSync(`${small}/big`, "old");
        const result = [fresh, await attempt(), fs.readFileSync(`${small}/big`, "utf8")];
        await sandbox.kill();
        return result;
      };
      const { result } = await inNewProcess(fill, small, { under });
      expect(result).toEqual([["FileOperationError", []], ["FileOperationError", ["big"]], "old"]);
    },
  );

  test.skipIf(!canMount)("is a typed error on either side, and loses nothing", async () => {
    const [small, large] = [scratch(), scratch()];
    const under = [...unshare, "sh", "-c", 'mount -t tmpfs -o size=1m small "$0" && exec "$@"', small];
    const fill = async ({ small, large }) => {
      const fs = require("node:fs");
      const { Sandbox } = require("abx-native");
      process.env.ABX_STATE_DIR = `${small}/state`;
      const cramped = await Sandbox.create({ provider: "local" });
      process.env.ABX_STATE_DIR = `${large}/state`;
      const roomy = await Sandbox.create({ provider: "local" });
      try {
        const big = Buffer.alloc(4 << 20, 1);
        await Promise.all([roomy.files.write("folder/big", big), cramped.files.write("kept", "old")]);
        fs.mkdirSync(`${large}/folder`);
        fs.writeFileSync(`${large}/folder/big`, big);
        fs.writeFileSync(`${small}/kept`, "old");
        const errors = [];
        for (const call of [
          () => cramped.files.write("kept", big),
          () => cramped.files.upload(`${large}/folder/big`, "kept"),
          () => cramped.files.uploadDir(`${large}/folder`, "folder"),
          () => roomy.files.download("folder/big", `${small}/kept`),
          () => roomy.files.downloadDir("folder", `${small}/folder`),
        ]) {
          errors.push(await call().catch((error) => `${error.name}: ${error.message}`));
        }
        const kept = [await cramped.files.read("kept"), fs.readFileSync(`${small}/kept`, "utf8")];
        return {
          errors,
          kept,
          hidden: fs.readdirSync(small, { recursive: true }).filter((path) => /(^|\/)\.abx/.test(path)),
        };
      } finally {
        await Promise.all([cramped.kill(), roomy.kill()]);
      }
    };
    expect((await inNewProcess(fill, { small, large }, { under })).result).toEqual({
      errors: Array(5).fill(expect.stringMatching(/^FileOperationError: .*(no space left|not enough disk space)/i)),
      kept: ["old", "old"],
      hidden: [],
    });
  });
});
