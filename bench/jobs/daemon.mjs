// Work in a real sandbox.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { bulk, BULK, equals, HOME, MIB, smallFiles, TEXT, writeLocally } from "./inputs.mjs";

/** Checks that `data`, a file or a folder, is the same here and in the sandbox. */
async function sameOnBothSides(_, client) {
  const digest = "find data -type f -exec cksum {} + | LC_ALL=C sort";
  const here = execSync(digest, { encoding: "utf8" });
  assert(here && here === (await client.run(digest)), "the files differ");
}

const transfer = (prepare, work) => ({ timing: "once", prepare, work, check: sameOnBothSides });

/** The file goes at once, or the kernel would write it out during some other side's turn. */
const largeTransfer = (prepare, work) => ({
  ...transfer(prepare, work),
  async check(result, client) {
    await sameOnBothSides(result, client);
    rmSync("data");
    await client.run("rm data");
  },
});

export const DAEMON = {
  fileUp: largeTransfer(
    () => writeFileSync("data", bulk()),
    (client) => client.upload("data", `${HOME}/data`),
  ),
  fileDown: largeTransfer(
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
    prepare: () => bulk(16 * MIB),
    work: (client, bytes) => client.feed("cksum", bytes),
    check: (sum, _, input) => assert.equal(sum, execSync("cksum", { input, encoding: "utf8" })),
  },
  keystroke: {
    timing: "calls",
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
    async prepare(client) {
      await client.makeDir(`${HOME}/watched`);
      const next = await client.watch(`${HOME}/watched`);
      // In Alibaba's dialect a watch begins some time after its first read.
      let begun;
      next().then(() => (begun = true));
      for (let n = 0; !begun; n++) await client.makeDir(`${HOME}/watched/early-${n}`);
      await client.makeDir(`${HOME}/watched/0`);
      while ((await next()) !== "0");
      return { next, made: 0 };
    },
    work: (client, watch) => Promise.all([watch.next(), client.makeDir(`${HOME}/watched/${++watch.made}`)]),
    check: ([name], _, { made }) => assert.equal(name, String(made)),
  },
  fetch: {
    timing: "calls",
    async prepare(client) {
      const server = `http.createServer((_, reply) => reply.end("hi")).listen(8080, "127.0.0.1", () => console.log())`;
      await client.run(`(node -e '${server}' 2>&1 &) | head -n 1`);
    },
    work: async (client) => (await client.fetch(8080, "/")).text(),
    check: equals("hi"),
  },
};
