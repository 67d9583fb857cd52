// Seeded: a failure names its input, and comes back on the next run.
import { expect } from "vitest";
import { processRpc, sandboxOn } from "../support/parity.mjs";
import { seeded } from "../support/random.mjs";
import { seamServer } from "../support/seam.mjs";
import { frames, streamOf } from "../support/server.mjs";
import { test } from "../support/target.mjs";

const CHARACTERS = ["a", "\n", "\0", "é", "€", "😀", "\ufeff", "\ufffd", "\u{10ffff}"].map((text) => [
  ...Buffer.from(text),
]);
/** A lone continuation, unfinished characters, an overlong one, a surrogate, and a byte that is never used. */
const NOT_UTF8 = [[0x80], [0xc3], [0xe2, 0x82], [0xf0, 0x9f, 0x98], [0xc0, 0xaf], [0xed, 0xa0, 0x80], [0xff]];

function cutUp(bytes, random, longest) {
  const pieces = [];
  for (let rest = bytes; rest.length > 0; rest = rest.subarray(pieces.at(-1).length)) {
    pieces.push(rest.subarray(0, 1 + random.below(longest)));
  }
  return pieces;
}

/** Behind the seam, where chunks arrive exactly as they were cut. Gives commands that are answered with `chunks`. */
async function scripted() {
  const server = seamServer();
  const { commands } = await sandboxOn(server, { envdVersion: "0.6.0" });
  return (chunks) => server.on(processRpc("Start"), streamOf(...chunks)) && commands;
}

test("frames may be split at any byte", async () => {
  const [answering, random] = [await scripted(), seeded("frames")];
  const end = frames.end({ exitCode: 3, exited: true });
  const output = [frames.stdout("{é"), frames.keepalive(), frames.stderr("<"), frames.stdout("!")];
  const stream = Buffer.concat([frames.start(7), ...output, end, frames.trailer()]);
  const inTwo = Array.from(stream, (_, at) => [stream.subarray(0, at), stream.subarray(at)]);
  const inMany = Array.from({ length: 60 }, (_, index) => cutUp(stream, random, 1 + index));
  for (const chunks of [...inTwo, ...inMany]) {
    const result = await answering(chunks).run("x");
    expect(result, `${chunks.map((chunk) => chunk.length)}`).toMatchObject({
      stdout: "{é!",
      stderr: "<",
      exit_code: 3,
    });
  }
});

test("output reads as it would in one piece, wherever frames cut its UTF-8", async () => {
  const [answering, random] = [await scripted(), seeded("utf-8")];
  for (let turn = 0; turn < 200; turn++) {
    const alphabet = turn % 2 ? CHARACTERS : [...CHARACTERS, ...NOT_UTF8];
    const someBytes = () => Buffer.from(Array.from({ length: random.below(12) }, () => random.pick(alphabet)).flat());
    const sent = { stdout: someBytes(), stderr: someBytes() };
    const queues = Object.entries(sent).map(([name, bytes]) => cutUp(bytes, random, 4).map(frames[name]));
    const chunks = [frames.start(7)];
    while (queues.flat().length > 0) chunks.push(...random.pick(queues).splice(0, 1));
    const commands = answering([...chunks, frames.end(), frames.trailer()]);

    const streamed = { stdout: "", stderr: "" };
    for await (const { type, data } of commands.stream("x")) if (type in streamed) streamed[type] += data;
    const expected = { stdout: `${sent.stdout}`, stderr: `${sent.stderr}` };
    const input = `${sent.stdout.toString("hex")} ${sent.stderr.toString("hex")}`;
    expect(streamed, input).toEqual(expected);
    expect(await commands.run("x"), input).toMatchObject(expected);
  }
});

test("a command string means what it means to sh", { timeout: 120_000 }, async ({ commands, files, dir }) => {
  await files.write(`${dir}/show`, '#!/bin/sh\nfor word; do printf "<%s>" "$word"; done');
  await commands.run("chmod +x show; touch a ab", { cwd: dir });
  const random = seeded("sh");
  const programs = ["./show ", " ./show\t", "'./show' ", './s"ho"\\w ', "B=1 ./show ", "! ./show ", "./show"];
  const quoting = [
    ..."ab  \t\\é=-#~!{},]%^:\r\u00a0",
    "''",
    '""',
    "'a b'",
    '"a b"',
    "'\\'",
    '"\\a"',
    '"\\""',
    '"\\\\"',
  ];
  // No pipe or `&`, whose output would come in any order, and no `$$`.
  const expanding = [..."'\"*?[();\n`", "$A", '"$A"', "'$A'", '"\\$A"', "\\\n", '"\\\n"', " ~", " ~/a", " #", "&& "];
  const outcome = async (command) => {
    const { stdout, exit_code } = await commands.run(command, { cwd: dir, env: { A: "x  y" } });
    return { stdout, exit_code };
  };
  for (let turn = 0; turn < 400; turn++) {
    const line = random.pick(programs) + random.text(turn % 2 ? quoting : [...quoting, ...expanding], 8);
    expect(await outcome(line), JSON.stringify(line)).toEqual(await outcome(["sh", "-c", line]));
  }
});

test("a path reaches the disk as it was written", { timeout: 120_000 }, async ({ commands, files, dir }) => {
  const random = seeded("paths");
  const pieces = [..."a +%&=?#;:@\\\"'<>*~.\t\r\n\x7fé😀\u2028", "e\u0301", "%2F", "%00", "%2e%2e", "&path=b", "%22"];
  for (let turn = 0; turn < 100; turn++) {
    const [folder, name] = [`${dir}/${turn}${random.text(pieces, 4)}`, random.text(pieces, 6).replace(/^\.+$/, "...")];
    const path = `${folder}/${name}`;
    await (turn % 2
      ? files.write(path, path)
      : files.writeMany([path, `${dir}/other`].map((to) => ({ path: to, content: path }))));
    const seen = {
      onDisk: (await commands.run(["cat", path])).stdout,
      read: await files.read(path),
      listed: (await files.list(folder)).map((entry) => entry.name),
    };
    expect(seen).toEqual({ onDisk: path, read: path, listed: [name] });
  }
});
