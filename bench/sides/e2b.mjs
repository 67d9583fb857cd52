// E2B's SDK.
import { spawn } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import { createReadStream, createWriteStream, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { KEY } from "./key.mjs";

const STDIN_PIECE = 1 << 20;

/** Turns a callback's values into a function that awaits the next one. */
function queue() {
  const emitter = new EventEmitter();
  const values = on(emitter, "value");
  return { put: (value) => emitter.emit("value", value), take: async () => (await values.next()).value[0] };
}

async function e2b({ api, envd }, { release = "e2b", httpVersion, useOctetStream } = {}) {
  const { Sandbox } = await import(release);
  const { files, commands, pty, sandboxId } = await Sandbox.create({
    apiKey: KEY,
    apiUrl: api,
    sandboxUrl: envd,
    domain: "localhost",
    httpVersion,
  });
  const readStream = (path) => files.read(path, { format: "stream" });
  return {
    stat: (path) => files.getInfo(path),
    list: (path) => files.list(path),
    makeDir: (path) => files.makeDir(path),
    run: async (line) => (await commands.run(line)).stdout,
    write: (path, data) => files.write(path, data, { useOctetStream }),
    read: (path) => files.read(path, { format: "bytes" }),
    readStream,
    writeMany: (list) => files.writeFiles(list.map(({ path, content }) => ({ path, data: content }))),
    upload: (local, remote) => files.write(remote, Readable.toWeb(createReadStream(local))),
    download: async (remote, local) => pipeline(await readStream(remote), createWriteStream(local)),
    fetch: (port, path) => fetch(envd + path, { headers: { "E2b-Sandbox-Id": sandboxId, "E2b-Sandbox-Port": port } }),
    async feed(line, bytes) {
      const command = await commands.run(line, { background: true, stdin: true });
      for (let at = 0; at < bytes.length; at += STDIN_PIECE) {
        await commands.sendStdin(command.pid, bytes.subarray(at, at + STDIN_PIECE));
      }
      await commands.closeStdin(command.pid);
      return (await command.wait()).stdout;
    },
    uploadDir(local, remote) {
      const found = readdirSync(local, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
      const paths = found.map(({ parentPath, name }) => join(parentPath, name));
      return files.writeFiles(
        paths.map((path) => ({ path: join(remote, relative(local, path)), data: readFileSync(path) })),
      );
    },
    // One archive, since a read for each file is far slower.
    async downloadDir(remote, local) {
      await commands.run(`tar -cf /tmp/folder.tar -C ${remote} .`);
      mkdirSync(local);
      const tar = spawn("tar", ["-xf", "-", "-C", local]);
      await Promise.all([once(tar, "exit"), readStream("/tmp/folder.tar").then((body) => pipeline(body, tar.stdin))]);
    },
    async watch(path) {
      const { put, take } = queue();
      await files.watchDir(path, (event) => put(event.name), { timeoutMs: 0 });
      return take;
    },
    async terminal() {
      const { put, take } = queue();
      const onData = (bytes) => put(Buffer.from(bytes).toString());
      const { pid } = await pty.create({ cols: 80, rows: 24, onData, timeoutMs: 0 });
      return { send: (text) => pty.sendInput(pid, Buffer.from(text)), receive: take };
    },
  };
}

export const E2B = {
  e2b: { label: "`e2b`", open: e2b },
  e2bOctets: { label: "`e2b`, octet stream", open: (urls) => e2b(urls, { useOctetStream: true }) },
  e2bHttp1: { label: "`e2b`, HTTP/1.1", open: (urls) => e2b(urls, { httpVersion: "1.1" }) },
  e2bNode20: { label: "`e2b`", open: (urls) => e2b(urls, { release: "e2b-node20" }) },
  // The SDK has no call for a sandbox's ports, so its users send the gateway's headers themselves.
  fetch: { label: "Node's `fetch`", open: e2b },
};
