import { execSync } from "node:child_process";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { FileNotFoundError_, FileOperationError, ValueError } from "abx-native";
import { expect } from "vitest";
import { failure, localTest, readUntil, scratch, test } from "../support/target.mjs";

const LONG = "n".repeat(200);
const TREE = `mkdir -p empty src/deep/build build node_modules/x frozen ${LONG}/${LONG}
  echo '#!/bin/sh' > run; chmod 750 run; echo secret > .env; chmod 600 .env
  touch 'src/é b' src/deep/a.log src/deep/keep.log src/deep/build/in build/out node_modules/x/y ./-rf ${LONG}/${LONG}/leaf frozen/in
  chmod 555 frozen; ln -s src/deep near; ln -s /etc/passwd far; ln -s nowhere dangling; ln run hard`;
const DESCRIBE = "find . -mindepth 1 -printf '%P %y %m %l\\n' | LC_ALL=C sort; cat run hard .env";

function tree() {
  const folder = scratch();
  execSync(TREE, { cwd: folder });
  return folder;
}

const describeLocal = (cwd) => execSync(`${DESCRIBE}; chmod -R u+w .`, { cwd, encoding: "utf8" });

test("a folder goes up and comes down with its modes, links and empty folders", async ({ files, commands, dir }) => {
  const [source, copy, remote] = [tree(), `${scratch()}/new/copy`, `${dir}/-it's $here`];
  let reported = 0;
  await files.uploadDir(source, remote, { on_progress: (bytes) => (reported = bytes) });
  await files.downloadDir(remote, copy);
  const expected = describeLocal(source);
  expect((await commands.run(DESCRIBE, { cwd: remote })).stdout).toBe(expected);
  expect(describeLocal(copy)).toBe(expected);
  expect(reported).toBeGreaterThan(0);
});

test("a second copy replaces files, and keeps the others", async ({ files, commands, dir }) => {
  const local = scratch();
  await commands.run("echo 1 > a; ln a hard; ln -s a link; mkdir sub", { cwd: dir });
  await files.downloadDir(dir, local);
  writeFileSync(`${local}/mine`, "mine");
  await commands.run("echo 2 > a", { cwd: dir });
  await files.downloadDir(dir, local);
  expect(["hard", "link", "mine"].map((name) => readFileSync(`${local}/${name}`, "utf8"))).toEqual([
    "2\n",
    "2\n",
    "mine",
  ]);
  await files.uploadDir(local, dir);
  expect((await files.list(dir)).map(({ name }) => name)).toEqual(["a", "hard", "link", "mine", "sub"]);
});

test.for([
  [["build", "!build/out", "*.log", "x"], []],
  [["node_modules", "*.log", "/build"], ["src/deep/build/in"]],
  [["build/", "node_modules/", "*.log", "!keep.log"], ["src/deep/keep.log"]],
  [["build/", "x", "src/**/a.log"], ["src/deep/keep.log"]],
  ["\uFEFFbuild/\r\n# logs\r\n*.log\r\n\r\n".split("\n"), ["node_modules/x/y"]],
  [["*.log", "build/\nnode_modules/\n!keep.log"], ["src/deep/keep.log"]],
  [["{build,x}/", "{a,b}.{log,tmp}"], ["src/deep/keep.log"]],
])("exclude %j means the same in both directions", async ([exclude, kept], { files, dir }) => {
  const [source, copy] = [tree(), scratch()];
  const candidates = ["src/deep/a.log", "src/deep/keep.log", "src/deep/build/in", "build/out", "node_modules/x/y"];
  await files.uploadDir(source, `${dir}/some`, { exclude });
  await files.uploadDir(source, `${dir}/all`);
  await files.downloadDir(`${dir}/all`, copy, { exclude });
  const uploaded = await Promise.all(candidates.map((path) => files.exists(`${dir}/some/${path}`)));
  expect(candidates.filter((_, i) => uploaded[i])).toEqual(kept);
  expect(candidates.filter((path) => existsSync(`${copy}/${path}`))).toEqual(kept);
  [source, copy].forEach(describeLocal);
});

localTest("exclude leaves out what git would", async ({ files, dir }) => {
  const [source, repository] = [scratch(), scratch()];
  const names = ["a", "b.c", "!a", "#a", "a ", ".a", "é"];
  const paths = ["", "d/", "d/d/", "d/e.c/", "e/d/e/"].flatMap((folder) => names.map((name) => folder + name));
  for (const path of paths) {
    mkdirSync(dirname(`${source}/${path}`), { recursive: true });
    writeFileSync(`${source}/${path}`, "");
  }
  execSync("git init -q", { cwd: repository });
  const parts = [
    ..."a d e * ** ** *.c ? [a-d] [!a] *a b.* é [[:alpha:]] \\b.c a[ a\\ #a \\#a \\!a".split(" "),
    "a ",
    "a\\ ",
    "",
  ];
  let seed = 1;
  const pick = (list) => list[(seed = (seed * 48_271) % 2_147_483_647) % list.length];
  const body = () => Array.from({ length: pick([1, 1, 2, 3]) }, () => pick(parts)).join("/");
  for (let round = 0; round < 150; round++) {
    const exclude = ["", "", "!"].map((sign) => sign + pick(["", "", "/"]) + body() + pick(["", "", "/"]));
    writeFileSync(`${repository}/patterns`, exclude.join("\n"));
    const list = `git --work-tree=${source} ls-files -z --others --exclude-from=${repository}/patterns`;
    const expected = execSync(list, { cwd: repository, encoding: "utf8" }).split("\0").filter(Boolean);
    await files.uploadDir(source, `${dir}/${round}`, { exclude });
    const arrived = (await files.list(`${dir}/${round}`, { depth: 5 })).filter(({ type }) => type === "file");
    const kept = arrived.map(({ path }) => path.slice(`${dir}/${round}/`.length));
    expect.soft(kept.toSorted(), JSON.stringify(exclude)).toEqual(expected.toSorted());
  }
});

test("a file that is hard-linked to an excluded one still comes down", async ({ files, commands, dir }) => {
  const local = scratch();
  await commands.run("for n in 1 2 3 4 5 6; do echo $n > $n.log; ln $n.log $n.txt; done", { cwd: dir });
  await files.downloadDir(dir, local, { exclude: ["*.log"] });
  expect(
    readdirSync(local)
      .map((name) => readFileSync(`${local}/${name}`, "utf8"))
      .join(""),
  ).toBe("1\n2\n3\n4\n5\n6\n");
});

test("a download does not write through a link in the destination", async ({ files, commands, dir }) => {
  const [local, outside] = [scratch(), scratch()];
  writeFileSync(`${outside}/target`, "untouched");
  symlinkSync(`${outside}/target`, `${local}/file`);
  await commands.run("echo new > file", { cwd: dir });
  await files.downloadDir(dir, local);
  expect(readFileSync(`${local}/file`, "utf8")).toBe("new\n");

  symlinkSync(outside, `${local}/sub`);
  await commands.run("mkdir -m 777 sub", { cwd: dir });
  expect(await failure(files.downloadDir(dir, local))).toBeInstanceOf(FileOperationError);
  await commands.run("echo planted > sub/target", { cwd: dir });
  expect(await failure(files.downloadDir(dir, local))).toBeInstanceOf(FileOperationError);
  expect([readFileSync(`${outside}/target`, "utf8"), statSync(outside).mode & 0o777]).toEqual(["untouched", 0o700]);
});

test("bad arguments move nothing", async ({ files, dir }) => {
  expect(await failure(files.uploadDir(`${scratch()}/missing`, `${dir}/x`))).toBeInstanceOf(FileNotFoundError_);
  expect(await failure(files.uploadDir(scratch(), `${dir}/x`, { exclude: ["{a"] }))).toBeInstanceOf(ValueError);
  expect(await failure(files.writeMany([1, 2].map(() => ({ path: `${dir}/x`, content: "" }))))).toBeInstanceOf(
    ValueError,
  );
  expect(await files.list(dir)).toEqual([]);
});

localTest(
  "a folder that cannot be read in full is an error, and nothing is written",
  async ({ files, commands, dir }) => {
    const local = scratch();
    await commands.run("touch open locked; chmod 0 locked", { cwd: dir });
    expect(await failure(files.downloadDir(dir, local))).toMatchObject({
      code: "E4002",
      message: expect.stringContaining("locked"),
    });
    expect(readdirSync(local)).toEqual([]);
  },
);

test("thousands of small files go in one call", async ({ files, dir }) => {
  await files.writeMany(Array.from({ length: 3000 }, (_, i) => ({ path: `${dir}/${i % 10}/${i}`, content: `${i}` })));
  expect([(await files.list(dir, { depth: 2 })).length, await files.read(`${dir}/9/2999`)]).toEqual([3010, "2999"]);
});

test("a folder of thousands arrives as a small one does, and again over itself", async ({ files, commands, dir }) => {
  const [source, remote, seen] = [tree(), `${dir}/copy`, []];
  const fill = "for n in 1 2 3; do mkdir -p many/$n; seq 1500 | split -l 1 -a 3 - many/$n/; done";
  execSync(`${fill}; chmod 500 many/2; chmod 700 many/3; touch -d 2001-02-03 many/* many`, { cwd: source });
  await commands.run("mkdir copy elsewhere; ln -s ../elsewhere copy/many", { cwd: dir });
  let reporting = false;
  async function on_progress(bytes) {
    seen.push(reporting ? NaN : bytes);
    reporting = true;
    await new Promise(setImmediate);
    reporting = false;
  }
  await files.uploadDir(source, remote, { on_progress });
  expect(seen.every((bytes, at) => bytes > (seen[at - 1] ?? 0))).toBe(true);
  expect(seen.at(-1)).toBeGreaterThan(4500 * 1024);

  const details = `${DESCRIBE}; stat -c %Y many many/*; cat many/*/* | cksum`;
  const expected = execSync(details, { cwd: source, encoding: "utf8" });
  expect((await commands.run(details, { cwd: remote })).stdout).toBe(expected);
  await commands.run("echo changed > many/2/aaa", { cwd: remote });
  await files.uploadDir(source, remote);
  expect((await commands.run(details, { cwd: remote })).stdout).toBe(expected);
  expect(await files.list(`${dir}/elsewhere`)).toEqual([]);
  describeLocal(source);
});

test("a folder of thousands that is not all sent leaves nothing", async ({ files, dir }) => {
  const [source, problem] = [scratch(), new Error("enough")];
  execSync("mkdir many; seq 4000 | split -l 1 -a 3 - many/", { cwd: source });
  // Some of its archives are then whole, some are on their way, and some are not begun.
  for (let limit = 0; limit < 4e6; limit += 1e5) {
    const on_progress = (bytes) => bytes > limit && Promise.reject(problem);
    expect(await failure(files.uploadDir(source, dir, { on_progress }))).toBe(problem);
  }
  expect(await files.list(dir)).toEqual([]);
});

test("what changes during an upload goes as it is by then, and never by way of a link", async ({
  files,
  commands,
  dir,
}) => {
  const [source, outside] = [scratch(), scratch()];
  writeFileSync(`${outside}/file`, "private");
  // Whichever folder comes first, its large file holds the rest back until they have changed.
  const fill = "mkdir -p $n/in; truncate -s 16M $n/large; touch $n/gone $n/linked $n/piped $n/in/file";
  const change = `rm -r gone linked piped in; ln -s ${outside}/file linked; mkfifo piped; ln -s ${outside} in`;
  execSync(`for n in 1 2; do ${fill}; done`, { cwd: source });
  let changed;
  const on_progress = () => (changed ??= execSync(`for n in 1 2; do (cd $n; ${change}); done`, { cwd: source }));
  await files.uploadDir(source, dir, { on_progress });
  const describe = "for n in 1 2; do find $n -mindepth 1 -printf '%P %y\\n' | sort | xargs; done; grep -r private .";
  const lines = (await commands.run(describe, { cwd: dir })).stdout.trim().split("\n");
  expect([lines.length, lines]).toEqual([2, expect.arrayContaining(["large f linked l"])]);
});

test("a folder that is moved away during its upload is an error, and not half a copy", async ({ files, dir }) => {
  const cwd = scratch();
  execSync("mkdir source; truncate -s 16M source/a source/b", { cwd });
  const on_progress = () => execSync("test -d moved || mv source moved", { cwd });
  expect(await failure(files.uploadDir(`${cwd}/source`, dir, { on_progress }))).toBeInstanceOf(FileNotFoundError_);
  expect(await files.list(dir)).toEqual([]);
});

test("a tree with a read-only folder can be copied twice, to a name with a backslash", async ({ files, dir }) => {
  const [source, copy, remote] = [tree(), scratch(), `${dir}/a\\tb`];
  for (let round = 0; round < 2; round++) {
    await files.uploadDir(source, remote);
    await files.downloadDir(remote, copy);
  }
  expect(describeLocal(copy)).toBe(describeLocal(source));
});

test("a file that grows while it is sent spoils no other", async ({ files, dir }) => {
  const source = scratch();
  const names = ["a", "b", "c", "d"];
  for (const name of names) writeFileSync(`${source}/${name}`, Buffer.alloc(8 << 20, name));
  const on_progress = () => names.forEach((name) => appendFileSync(`${source}/${name}`, Buffer.alloc(4096)));
  await files.uploadDir(source, dir, { on_progress });
  for (const name of names)
    expect((await files.readBytes(`${dir}/${name}`)).indexOf(Buffer.alloc(8 << 20, name))).toBe(0);
});

test("a folder comes down while a file in it is being written", async ({ files, commands, dir }) => {
  const local = scratch();
  const writer = await commands.start(
    "head -c 30000000 /dev/zero > log; touch other; echo ready; while :; do echo >> log; done",
    { cwd: dir },
  );
  await readUntil(writer, "ready");
  await files.downloadDir(dir, local);
  expect(readdirSync(local)).toEqual(["log", "other"]);
});

localTest("an excluded file need not be readable", async ({ files, commands, dir }) => {
  const local = scratch();
  await commands.run("touch open locked.key; chmod 0 locked.key", { cwd: dir });
  await files.downloadDir(dir, local, { exclude: ["*.key"] });
  expect(readdirSync(local)).toEqual(["open"]);
});

test("a second name for a link, and a time before 1970, come down as they are", async ({ files, commands, dir }) => {
  const local = scratch();
  await commands.run("touch -d 1960-01-01T00:00:00Z old; ln -s nowhere a; ln -P a b", { cwd: dir });
  await files.downloadDir(dir, local);
  expect(execSync("readlink a b", { cwd: local, encoding: "utf8" })).toBe("nowhere\nnowhere\n");
  expect(statSync(`${local}/old`).mtime).toEqual(new Date("1960-01-01T00:00:00Z"));
});
