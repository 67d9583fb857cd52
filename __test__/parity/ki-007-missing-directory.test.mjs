import { FileNotFoundError_, PermissionDeniedError } from "abx-native";
import { expect, test } from "vitest";
import { bodies, failure, filesRpc, fixture, inEachWay, routes } from "../support/parity.mjs";

const [LIST, STAT] = [filesRpc("ListDir"), filesRpc("Stat")];
const captured = fixture("envd-0.5.2");
const MISSING = { code: "E4001", message: "File or directory not found in the sandbox: /nope" };

inEachWay((open) => {
  test("an empty listing costs one Stat, which finds a missing directory out", async () => {
    const { server, files } = await open();
    server.on(LIST, captured.list_dir_missing).on(STAT, captured.stat_missing, { status: 403 });
    await failure(files.list("/nope"), FileNotFoundError_, MISSING);
    expect(routes(server)).toEqual([LIST, STAT]);
    expect(bodies(server, STAT)).toEqual([{ path: "/nope" }]);
    await failure(files.list("/root"), PermissionDeniedError);
  });

  test.each([
    ["an empty directory", { entries: [] }, 2],
    ["an empty directory whose entries are left out", {}, 2],
    ["a file", { entries: [] }, 1],
  ])("%s lists as []", async (_, json, type) => {
    const { server, files } = await open();
    server.on(LIST, { json }).on(STAT, { json: { entry: { path: "/a", type } } });
    expect(await files.list("/a")).toEqual([]);
    expect(routes(server)).toEqual([LIST, STAT]);
  });

  test("a listing with entries, or a 404, costs no Stat", async () => {
    const { server, files } = await open();
    server.on(LIST, { json: captured.list_dir }, { status: 404 });
    expect(await files.list("/tmp/pr")).toHaveLength(1);
    await failure(files.list("/nope"), FileNotFoundError_, MISSING);
    expect(routes(server)).toEqual([LIST, LIST]);
  });
});
