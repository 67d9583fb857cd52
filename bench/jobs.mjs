// The work that is measured. A job has:
//   timing   how it is measured: one of the functions in worker.mjs
//   daemon   whether envd is a real daemon, and not the canned server
//   prepare  untimed; its result is `input`
//   work     (client, input), which is timed
//   check    (result, client, input), untimed; it throws if the result is wrong
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const MIB = 1 << 20;
const BULK = 128 * MIB;
const PIECE = 64 << 10;
/** What the canned server's download repeats. */
const TEXT = "0123456789abcdef";
const HOME = "/home/user";

const bulk = (size = BULK) => Buffer.alloc(size, TEXT);
const equals = (expected) => (result) => assert.equal(result, expected);
const isBulk = (bytes) => assert(bulk().equals(bytes), "the bytes differ");

const stat = (name) => ({
  timing: "calls",
  work: (client) => client.stat(`${HOME}/${name}`),
  check: (info) => assert.equal(info.name, name),
});

const output = (text, copies, events) => ({
  timing: "once",
  work: (client) => client.run(`repeat ${text} ${copies} ${events}`),
  check: (stdout) => assert(stdout === text.repeat(copies * events), "the output differs"),
});

const upload = (prepare) => ({
  timing: "once",
  prepare,
  work: (client, content) => client.write(`${HOME}/file`, content),
  async check(_, client) {
    const { size } = await client.stat(`${HOME}/file`);
    assert(size >= BULK && size < BULK + 1024, `${size} bytes came, with any multipart framing`);
  },
});

function* pieces(bytes) {
  for (let at = 0; at < bytes.length; at += PIECE) yield bytes.subarray(at, at + PIECE);
}

const echo = { work: (client) => client.run("/bin/echo hi"), check: equals("hi\n") };

const execute = { timing: "calls", work: (client) => client.run("echo hi"), check: equals("hi\n") };

const smallFiles = (folder) =>
  Array.from({ length: 5000 }, (_, n) => ({
    path: `${folder}/${n % 50}/${n}.txt`,
    content: `${n}\n`.padEnd(1024, TEXT),
  }));

function writeLocally(files) {
  for (const { path, content } of files) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}

/** Checks that `data`, a file or a folder, is the same here and in the sandbox. */
async function sameOnBothSides(_, client) {
  const digest = "find data -type f -exec cksum {} + | LC_ALL=C sort";
  const here = execSync(digest, { encoding: "utf8" });
  assert(here && here === (await client.run(digest)), "the files differ");
}

const transfer = (prepare, work) => ({ timing: "once", daemon: true, prepare, work, check: sameOnBothSides });

/** The proportional set size of a local sandbox's supervisor and all below it. */
function pss(id) {
  const proc = (path) => readFileSync(`/proc/${path}`, "utf8");
  const children = (pid) =>
    readdirSync(`/proc/${pid}/task`).flatMap((task) => proc(`${pid}/task/${task}/children`).match(/\d+/g) ?? []);
  const family = (pid) => [pid, ...children(pid).flatMap(family)];
  // The supervisor holds a lock on the sandbox's folder.
  const { ino } = statSync(`${process.env.ABX_STATE_DIR}/sandboxes/${id}`);
  const pids = family(new RegExp(`WRITE (\\d+) \\S+:${ino} `).exec(proc("locks"))[1]);
  assert(pids.length >= 2, "the daemon is missing");
  return pids.reduce((sum, pid) => sum + 1024 * /^Pss:\s+(\d+)/m.exec(proc(`${pid}/smaps_rollup`))[1], 0);
}

/** Takes the mean time of a create beside 1 sandbox, and again beside 200. */
async function crowd({ sandbox, another }) {
  const CREATES = 20;
  async function timeCreates() {
    let total = 0;
    for (let n = 0; n < CREATES; n++) {
      const start = performance.now();
      const extra = await another();
      total += performance.now() - start;
      await extra.kill();
    }
    return total / CREATES;
  }
  const alive = [sandbox];
  // The first pass only warms up.
  await timeCreates();
  const alone = await timeCreates();
  while (alive.length < 200) alive.push(await another());
  const crowded = await timeCreates();
  for (const each of alive) echo.check((await each.commands.run("/bin/echo hi")).stdout);
  await Promise.all(alive.map((each) => each.kill()));
  return { alone, time: crowded };
}

/** Two seeded texts of random letters, compared `times` over so that the harness's own cost is lost in the work. */
const similarity = (length, times) => ({
  timing: "calls",
  async prepare() {
    const { distance } = await import("fastest-levenshtein");
    let state = length;
    const letter = () => 97 + ((state = (state * 48_271) % 2_147_483_647) % 26);
    const [a, b] = [0, 1].map(() => String.fromCharCode(...Array.from({ length }, letter)));
    return { a, b, expected: 1 - distance(a, b) / length };
  },
  work(client, { a, b }) {
    let result;
    for (let n = 0; n < times; n++) result = client.similarity(a, b);
    return result;
  },
  check: (result, _, { expected }) => assert.equal(result, expected),
});

/** A stored run of 10,000 rows and then one of 100,000, each scaled to 100,000. Memory is the heap that the run holds. */
async function growth(client) {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const heap = () => (collect(), process.memoryUsage().heapUsed);
  async function cost(rows) {
    const dataset = Array.from({ length: rows }, (_, n) => ({ input: `answer ${n}`, expected: `answer ${n}` }));
    const [memory, start] = [heap(), performance.now()];
    const run = await client.evaluate(dataset, { path: `${rows}.jsonl`, key: ({ index }) => index });
    const [time, added] = [performance.now() - start, heap() - memory];
    assert.deepEqual([run.aggregate.totalRows, run.aggregate.meanScore], [rows, 1]);
    return { time: (time * 100_000) / rows, memory: (added * 100_000) / rows };
  }
  // The first run also pays for compiling.
  await cost(10_000);
  const small = await cost(10_000);
  return { ...(await cost(100_000)), small };
}

export const JOBS = {
  firstReply: { ...stat("file"), timing: "cold" },
  stat: stat("file"),
  slowStat: stat("slow"),
  manyStats: { ...stat("file"), atOnce: 64 },
  tinyCommand: { ...output("hi", 1, 1), timing: "calls" },
  ascii: output(TEXT, 2048, 4096),
  // 16 bytes, in characters of every length.
  unicode: output("abcdé沙箱😀", 2048, 4096),
  events: output(TEXT, 2, 200_000),
  list: {
    timing: "calls",
    watchesStalls: true,
    work: (client) => client.list(HOME),
    check: (entries) => assert.deepEqual([entries.length, entries.at(-1).name], [10_000, "file-9999.txt"]),
  },
  bufferUp: upload(() => bulk().buffer),
  bufferDown: { timing: "once", work: (client) => client.read(`${HOME}/file`), check: isBulk },
  streamUp: upload(() => ReadableStream.from(pieces(bulk()))),
  streamDown: {
    timing: "once",
    // Keeping the chunks would time the allocator, so only their length is checked.
    async work(client) {
      let length = 0;
      for await (const chunk of await client.readStream(`${HOME}/file`)) length += chunk.length;
      return length;
    },
    check: equals(BULK),
  },

  fileUp: transfer(
    () => writeFileSync("data", bulk()),
    (client) => client.upload("data", `${HOME}/data`),
  ),
  fileDown: transfer(
    (client) => client.run(`yes ${TEXT} | head -c ${BULK} > data`),
    (client) => client.download(`${HOME}/data`, "data"),
  ),
  writeMany: transfer(
    () => {
      writeLocally(smallFiles("data"));
      return smallFiles(`${HOME}/data`);
    },
    (client, files) => client.writeMany(files),
  ),
  uploadDir: transfer(
    () => writeLocally(smallFiles("data")),
    (client) => client.uploadDir("data", `${HOME}/data`),
  ),
  downloadDir: transfer(
    (client) => client.writeMany(smallFiles(`${HOME}/data`)),
    (client) => client.downloadDir(`${HOME}/data`, "data"),
  ),
  stdin: {
    timing: "once",
    daemon: true,
    prepare: () => bulk(16 * MIB),
    work: (client, bytes) => client.feed("cksum", bytes),
    check: (sum, _, input) => assert.equal(sum, execSync("cksum", { input, encoding: "utf8" })),
  },
  keystroke: {
    timing: "calls",
    daemon: true,
    async prepare(client) {
      const terminal = await client.terminal();
      await terminal.send("stty raw -echo; printf %s-%s all set; exec cat\n");
      for (let seen = ""; !seen.endsWith("all-set");) seen += await terminal.receive();
      return terminal;
    },
    work: (_, { send, receive }) => Promise.all([receive(), send("x")]),
    check: ([echoed]) => assert.equal(echoed, "x"),
  },
  watch: {
    timing: "calls",
    daemon: true,
    async prepare(client) {
      await client.makeDir(`${HOME}/watched`);
      return { next: await client.watch(`${HOME}/watched`), made: 0 };
    },
    work: (client, watch) => Promise.all([watch.next(), client.makeDir(`${HOME}/watched/${++watch.made}`)]),
    check: ([name], _, { made }) => assert.equal(name, String(made)),
  },
  fetch: {
    timing: "calls",
    daemon: true,
    async prepare(client) {
      const server = `http.createServer((_, reply) => reply.end("hi")).listen(8080, "127.0.0.1", () => console.log())`;
      await client.run(`(node -e '${server}' 2>&1 &) | head -n 1`);
    },
    work: async (client) => (await client.fetch(8080, "/")).text(),
    check: equals("hi"),
  },

  commandLine: {
    timing: "once",
    work: (client) => client.listSandboxes(),
    check: (json) =>
      assert.deepEqual(
        JSON.parse(json).map((info) => info.sandbox_id ?? info.sandboxId),
        ["canned"],
      ),
  },

  command: { ...echo, timing: "calls" },
  firstCommand: { ...echo, timing: "cold" },
  idle: {
    timing: "own",
    async work(client) {
      echo.check(await echo.work(client));
      return { memory: pss(client.sandbox.id) };
    },
  },
  crowd: { timing: "own", work: crowd },

  execute,
  // Node forks to start a process, at a cost that grows with its memory.
  executeWhenLarge: { ...execute, prepare: () => bulk() },
  similarity20: similarity(20, 1000),
  similarity1000: similarity(1000, 1),
  similarity10000: similarity(10_000, 1),
  growth: { timing: "own", work: growth },
};
