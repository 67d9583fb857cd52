// What a user would write with Node alone. It has no sandbox, so it does less than our side does.
import { exec, execFile, spawn } from "node:child_process";
import { cpSync, createWriteStream } from "node:fs";
import { cp, readdir, readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";

const shell = (line, cwd) => promisify(exec)(line, { cwd, maxBuffer: Infinity });

function feedPieces(line, pieces) {
  const { stdin, stdout } = spawn(line, { shell: true });
  for (const piece of pieces) stdin.write(piece);
  stdin.end();
  return text(stdout);
}

const plain = () => ({
  run: async (line) => (await shell(line)).stdout,
  stderr: async (line) => (await shell(line)).stderr,
  async streamedLength(line) {
    let length = 0;
    for await (const data of spawn(line, { shell: true }).stdout.setEncoding("utf8")) length += data.length;
    return length;
  },
  feed: (line, bytes) => feedPieces(line, [bytes]),
  feedPieces,
  async grep(pattern, path) {
    const { stdout } = await promisify(execFile)("sh", [
      "-c",
      'grep -rnHP -e "$0" "$1" | head -c 30000',
      pattern,
      path,
    ]);
    return stdout.trim().split("\n");
  },
  snapshot: () => () => {
    cpSync("data", "copy/data", { recursive: true, preserveTimestamps: true });
    return { run: async (line) => (await shell(line, "copy")).stdout };
  },
  readText: (path) => readFile(path, "utf8"),
  names: (path) => readdir(path),
  write: (path, stream) => pipeline(stream, createWriteStream(path)),
  downloadDir: (from, to) => cp(from, to, { recursive: true }),
});

export const PLAIN = {
  childProcess: { label: "`node:child_process`", open: plain },
  fs: { label: "`node:fs`", open: plain },
};
