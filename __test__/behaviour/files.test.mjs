import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  chmodSync,
  createReadStream,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { runInNewContext } from "node:vm";
import {
  FileInfo,
  FileNotFoundError_,
  FileOperationError,
  PermissionDeniedError,
  UnicodeDecodeError,
} from "abx-native";
import { describe, expect } from "vitest";
import { failure, localTest, scratch, test } from "../support/target.mjs";

const names = (entries) => entries.map(({ name }) => name);

describe("write and read", () => {
  test("keep any name", async ({ files, dir }) => {
    const odd = ["a b+c", "é漢😀", "100%25", "a&path=b#c?d", `"q'\\`, "line\nbreak", "-rf", "$(id)"].sort();
    for (const name of odd) await files.write(`${dir}/one/${name}`, name);
    await files.writeMany(odd.map((name) => ({ path: `${dir}/many/${name}`, content: name })));
    for (const folder of ["one", "many"]) {
      expect(names(await files.list(`${dir}/${folder}`)).sort()).toEqual(odd);
      for (const name of odd) expect(await files.read(`${dir}/${folder}/${name}`)).toBe(name);
    }
  });

  test("take every kind of content", async ({ files, dir }) => {
    const bytes = Buffer.from("abcd");
    const local = `${scratch()}/source`;
    writeFileSync(local, bytes);
    const contents = [
      "abcd",
      Buffer.from("xxabcdxx").subarray(2, 6),
      new Uint16Array(Uint8Array.from(bytes).buffer),
      new DataView(Uint8Array.from(bytes).buffer),
      Uint8Array.from(bytes).buffer,
      runInNewContext("new Uint8Array([97, 98, 99, 100])"),
      runInNewContext("new Uint8Array([97, 98, 99, 100]).buffer"),
      new Blob(["ab", "cd"]),
      new Blob(["abcd"]).stream(),
      createReadStream(local, { highWaterMark: 1 }),
    ];
    for (const [i, content] of contents.entries()) {
      await files.write(`${dir}/${i}`, content);
      expect(await files.readBytes(`${dir}/${i}`), `content ${i}`).toEqual(bytes);
    }
    for (const empty of ["", new Blob([]), new Blob([]).stream()]) {
      await files.write(`${dir}/0`, empty);
      expect(await files.read(`${dir}/0`)).toBe("");
    }
  });

  test("keep large text and bytes whole", async ({ files, dir }) => {
    const [text, bytes] = [`a${"😀".repeat(1 << 20)}`, randomBytes(20 << 20)];
    await Promise.all([files.write(`${dir}/text`, text), files.write(`${dir}/bytes`, bytes)]);
    expect((await files.read(`${dir}/text`)) === text).toBe(true);
    expect((await files.readBytes(`${dir}/bytes`)).equals(bytes)).toBe(true);
    expect((await buffer(await files.readStream(`${dir}/bytes`))).equals(bytes)).toBe(true);
  });

  test("take a Node stream in any state, and of any mix of chunks", async ({ files, dir }) => {
    const pieces = Array.from({ length: 5000 }, (_, i) => (i % 500 ? `${i}é\n` : randomBytes(1 << 20)));
    const [paused, spent] = [Readable.from(pieces).pause(), Readable.from(["gone"])];
    await buffer(spent);
    await Promise.all([files.write(`${dir}/mixed`, paused), files.write(`${dir}/empty`, spent)]);
    expect((await files.readBytes(`${dir}/mixed`)).equals(Buffer.concat(pieces.map((it) => Buffer.from(it))))).toBe(
      true,
    );
    expect(await files.read(`${dir}/empty`)).toBe("");

    const [numbers, problem] = [Readable.from(["a", 1, "b"]), new Error("the source broke")];
    expect([(await failure(files.write(`${dir}/x`, numbers))).name, numbers.destroyed]).toEqual(["TypeError", true]);
    expect(await failure(files.write(`${dir}/x`, new Readable({ read() {} }).destroy(problem)))).toBe(problem);
  });

  test("lose nothing of a Node stream that would flow before its turn", async ({ files, dir }) => {
    const [child, seen] = [spawn("echo", ["hi"]), []];
    const closed = once(child, "exit");
    async function* late() {
      await closed;
      yield "late";
    }
    const contents = [
      late(),
      child.stdout,
      Readable.from(["a", "b"]).on("data", (chunk) => seen.push(chunk)),
      Readable.from(["c"]).on("readable", () => {}),
    ];
    await files.writeMany(contents.map((content, i) => ({ path: `${dir}/${i}`, content })));
    expect(await Promise.all(contents.map((_, i) => files.read(`${dir}/${i}`)))).toEqual(["late", "hi\n", "ab", "c"]);
    expect(seen).toEqual(["a", "b"]);
  });

  test("decode strictly", async ({ files, dir }) => {
    await files.write(`${dir}/latin`, Buffer.from("caf\xe9", "latin1"));
    expect(await failure(files.read(`${dir}/latin`))).toBeInstanceOf(UnicodeDecodeError);
    expect(await files.read(`${dir}/latin`, { encoding: "latin-1" })).toBe("café");
  });

  test("start a relative path at the home folder", async ({ files, commands }) => {
    await files.write("abx-relative", "here");
    expect([await files.read("~/abx-relative"), (await commands.run("cat ~/abx-relative")).stdout]).toEqual([
      "here",
      "here",
    ]);
    await files.remove("abx-relative");
  });

  test("refuse to hold more than 256 MiB, and name the streaming call", async ({ files, commands, dir }) => {
    await commands.run(["truncate", "-s", "257M", `${dir}/big`]);
    expect((await failure(files.readBytes(`${dir}/big`))).message).toContain("files.readStream");
  });

  test("stop when a stream is cancelled or aborted", async ({ files, commands, dir }) => {
    await commands.run(["truncate", "-s", "1G", `${dir}/big`]);
    const stop = new AbortController();
    const [cancelled, aborted] = [await files.readStream(`${dir}/big`), await files.readStream(`${dir}/big`, stop)];
    await cancelled.cancel();
    stop.abort();
    expect(await failure(buffer(aborted))).toBe(stop.signal.reason);
  });

  localTest("leave the old file after a failed write", async ({ files, dir }) => {
    await files.write(`${dir}/kept`, "old");
    const problem = new Error("the source broke");
    async function* broken() {
      yield Buffer.alloc(8 << 20);
      throw problem;
    }
    expect(await failure(files.write(`${dir}/kept`, broken()))).toBe(problem);

    const moved = new ArrayBuffer(64 << 20);
    const writing = files.write(`${dir}/kept`, moved);
    structuredClone(moved, { transfer: [moved] });
    expect((await failure(writing)).message).toContain("detached");

    expect(await files.read(`${dir}/kept`)).toBe("old");
    await expect.poll(async () => names(await files.list(dir))).toEqual(["kept"]);
  });
});

describe("entries", () => {
  test("have their name, path, type and size", async ({ files, commands, dir }) => {
    await commands.run("mkdir -p sub/deep; printf abc > file; touch sub/deep/leaf; ln -s sub link", { cwd: dir });
    expect(await files.getInfo(`${dir}/file`)).toStrictEqual(
      new FileInfo({ name: "file", path: `${dir}/file`, size: 3 }),
    );
    expect((await files.list(dir)).map(({ name, type }) => `${name}:${type}`)).toEqual([
      "file:file",
      "link:directory",
      "sub:directory",
    ]);
    expect(names(await files.list(`${dir}/sub`, { depth: 2 }))).toEqual(["deep", "leaf"]);
  });

  test("of an empty folder and of a file are none", async ({ files, dir }) => {
    expect(await files.list(dir)).toEqual([]);
    await files.write(`${dir}/file`, "x");
    expect(await files.list(`${dir}/file`)).toEqual([]);
  });

  test("are made, moved and removed", async ({ files, dir }) => {
    await files.makeDir(`${dir}/a/b`);
    await files.makeDir(`${dir}/a/b`);
    await files.move(`${dir}/a`, `${dir}/new/c`);
    expect([await files.exists(`${dir}/a`), await files.exists(`${dir}/new/c/b`)]).toEqual([false, true]);
    await files.remove(`${dir}/new`);
    await files.remove(`${dir}/new`);
    expect(await files.list(dir)).toEqual([]);
  });

  test("that are missing are FileNotFoundError_", async ({ files, dir }) => {
    const path = `${dir}/missing`;
    const calls = ["read", "readBytes", "readStream", "list", "getInfo"].map((method) => () => files[method](path));
    for (const call of [...calls, () => files.move(path, `${dir}/other`), () => files.downloadDir(path, scratch())]) {
      const error = await failure(call());
      expect([error.constructor, error.message]).toEqual([
        FileNotFoundError_,
        `File or directory not found in the sandbox: ${path}`,
      ]);
    }
  });

  test("of the wrong kind are FileOperationError", async ({ files, dir }) => {
    await files.write(`${dir}/file`, "x");
    for (const call of [() => files.read(dir), () => files.write(dir, "x"), () => files.makeDir(`${dir}/file`)]) {
      expect((await failure(call())).constructor).toBe(FileOperationError);
    }
    expect(await files.exists(`${dir}/file/below`)).toBe(false);
  });

  localTest("that are read-only are PermissionDeniedError", async ({ files }) => {
    expect(await failure(files.write("/usr/planted", "x"))).toBeInstanceOf(PermissionDeniedError);
    expect(await failure(files.write("/usr/planted", Buffer.alloc(50 << 20)))).toBeInstanceOf(PermissionDeniedError);
  });
});

describe("upload and download", () => {
  test("copy a file, and report progress", async ({ files, dir }) => {
    const [local, bytes, reports] = [scratch(), randomBytes(5_000_001), [[], []]];
    writeFileSync(`${local}/up`, bytes);
    await files.upload(`${local}/up`, `${dir}/file`, { on_progress: (...report) => reports[0].push(report) });
    await files.download(`${dir}/file`, `${local}/new/down`, { on_progress: (...report) => reports[1].push(report) });
    expect(readFileSync(`${local}/new/down`).equals(bytes)).toBe(true);
    for (const report of reports) expect(report.at(-1)).toEqual([5_000_001, 5_000_001]);
  });

  test("write through a link, and keep the old file's mode", async ({ files, dir }) => {
    const local = scratch();
    writeFileSync(`${local}/script`, "old");
    chmodSync(`${local}/script`, 0o750);
    symlinkSync("script", `${local}/link`);
    await files.write(`${dir}/file`, "new");
    await files.download(`${dir}/file`, `${local}/link`);
    expect([readFileSync(`${local}/script`, "utf8"), statSync(`${local}/script`).mode & 0o777]).toEqual(["new", 0o750]);
    expect(lstatSync(`${local}/link`).isSymbolicLink()).toBe(true);
  });

  test("leave the local file as it was after a failure", async ({ files, commands, dir }) => {
    const local = scratch();
    writeFileSync(`${local}/kept`, "old");
    await commands.run(["truncate", "-s", "1G", `${dir}/big`]);
    const stop = new AbortController();
    await failure(files.download(`${dir}/missing`, `${local}/kept`));
    expect(
      await failure(files.download(`${dir}/big`, `${local}/kept`, { on_progress: () => Promise.reject("no") })),
    ).toBe("no");
    await failure(
      files.download(`${dir}/big`, `${local}/kept`, { signal: stop.signal, on_progress: () => stop.abort() }),
    );
    await expect.poll(() => readdirSync(local)).toEqual(["kept"]);
    expect(readFileSync(`${local}/kept`, "utf8")).toBe("old");
  });

  test("name a local file that is missing, or a folder", async ({ files, dir }) => {
    const local = scratch();
    expect(await failure(files.upload(`${local}/nope`, `${dir}/x`))).toMatchObject({
      code: "E4001",
      message: expect.stringContaining(`${local}/nope`),
    });
    expect((await failure(files.upload(local, `${dir}/x`))).message).toContain("Is a directory");
    expect(await files.list(dir)).toEqual([]);
  });
});

describe("watch", () => {
  async function until(watcher, type, path) {
    for (let step; !(step = await watcher.next()).done;)
      if (step.value.type === type && step.value.path === path) return;
    throw new Error(`the watch ended before ${path} was ${type}`);
  }

  test("reports changes from the moment that it resolves", async ({ files, commands, dir }) => {
    const watcher = await files.watch(dir);
    await commands.run("echo x > a; mv a b; rm b", { cwd: dir });
    for (const [type, path] of [
      ["created", "a"],
      ["modified", "a"],
      ["renamed", "a"],
      ["deleted", "b"],
    ])
      await until(watcher, type, path);
    const waiting = watcher.next();
    await watcher.cancel();
    expect((await waiting).done).toBe(true);
  });

  test("goes into folders on request, and stops on abort", async ({ files, commands, dir }) => {
    await files.makeDir(`${dir}/a/b`);
    const stop = new AbortController();
    const watcher = await files.watch(dir, { recursive: true, signal: stop.signal });
    await commands.run("touch a/b/leaf", { cwd: dir });
    await until(watcher, "created", "a/b/leaf");
    stop.abort();
    expect(await failure(watcher.collect())).toBe(stop.signal.reason);
  });

  test("of a missing folder fails at once", async ({ files, dir }) => {
    expect(await failure(files.watch(`${dir}/missing`))).toMatchObject({ code: "E3006", status_code: 404 });
  });
});
