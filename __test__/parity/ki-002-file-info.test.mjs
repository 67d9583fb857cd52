import { FileInfo } from "abx-native";
import { _nameFromPath, _parseFileInfo, _unwrapEntry } from "abx-native/testing";
import { expect, test } from "vitest";
import { bodies, filesRpc, fixture, inEachWay } from "../support/parity.mjs";

const [LIST, STAT] = [filesRpc("ListDir"), filesRpc("Stat")];
const captured = fixture("envd-0.5.2");
const SUB = new FileInfo({ name: "sub", path: "/tmp/pr/sub", type: "directory", size: 4096 });

const DIRECTORIES = [2, "2", "FILE_TYPE_DIRECTORY", "DIRECTORY", "directory", " file_type_directory\n"];
const FILES = [0, 1, "1", 3, "FILE_TYPE_FILE", "FILE_TYPE_SYMLINK", "file", "", null, undefined];
const SPELLINGS = [
  ...DIRECTORIES.map((type) => [{ type }, { type: "directory" }]),
  ...FILES.map((type) => [{ type }, { type: "file" }]),
  ...[true, 1, "yes"].map((isDir) => [{ isDir, type: 1 }, { type: "directory" }]),
  ...[false, 0, "", null].map((isDir) => [{ isDir }, { type: "file" }]),
  [{ isDir: false, type: 2 }, { type: "directory" }],
  ...[12, "12", " 12 ", "12.9", 12.9, "12 bytes", "+12"].map((size) => [{ size }, { size: 12 }]),
  ...["big", "", null, undefined, true, {}].map((size) => [{ size }, { size: 0 }]),
  [{ size: "5368709120" }, { size: 5368709120 }],
  [{ path: "/a/b.txt" }, { name: "b.txt" }],
  [{ path: "/a/é😀/", name: "" }, { name: "é😀" }],
  [{ path: "/a/b", name: "own" }, { name: "own" }],
  [{}, { name: "", path: "", type: "file", size: 0, modified: null }],
];
const [entries, expected] = [0, 1].map((side) => SPELLINGS.map((pair) => pair[side]));

inEachWay((open) => {
  test("the captured listing has a directory, and no modified time", async () => {
    const { server, files } = await open();
    server.on(LIST, { json: captured.list_dir }, { json: { result: captured.list_dir } });
    expect(await files.list("/tmp/pr")).toStrictEqual([SUB]);
    expect(await files.list("/tmp/pr")).toStrictEqual([SUB]);
    expect(bodies(server, LIST)[0]).toEqual({ path: "/tmp/pr" });
  });

  test("stat unwraps result, then entry", async () => {
    const { server, files } = await open();
    const { stat } = captured;
    for (const json of [stat, { result: stat }, stat.entry, { result: stat.entry }, { ...stat.entry, entry: "x" }]) {
      server.on(STAT, { json });
      expect(await files.getInfo("/tmp/pr/sub")).toStrictEqual(SUB);
    }
    expect(bodies(server, STAT)[0]).toEqual({ path: "/tmp/pr/sub" });
  });

  test("types, sizes and names in every spelling", async () => {
    const { server, files } = await open();
    server.on(LIST, { json: { entries } });
    expect(await files.list("/a")).toMatchObject(expected);
  });
});

test("the pure helpers agree", () => {
  expect(entries.map(_parseFileInfo)).toMatchObject(expected);
  expect(_parseFileInfo(captured.stat.entry)).toStrictEqual(SUB);
  expect(_unwrapEntry({ result: captured.stat })).toEqual(captured.stat.entry);
  expect(_unwrapEntry({ entry: null, name: "x" })).toEqual({ entry: null, name: "x" });
  const names = { "/a/b": "b", "/a/b//": "b", "C:\\a\\b\\": "b", b: "b", "/": "", "": "" };
  expect(Object.keys(names).map(_nameFromPath)).toEqual(Object.values(names));
});
