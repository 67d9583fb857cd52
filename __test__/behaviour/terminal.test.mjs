import { expect } from "vitest";
import { expectGone, failure, localTest, test } from "../support/target.mjs";

async function shown(terminal, text) {
  let screen = "";
  for await (const output of terminal.outputStream()) if ((screen += output).includes(text)) return screen;
  throw new Error(`the terminal ended without ${text}: ${screen}`);
}

test("a terminal is a PTY with a size, UTF-8 and Ctrl-C", async ({ sandbox }) => {
  const terminal = await sandbox.getTerminal({ cols: 100, rows: 30 });
  await terminal.send("stty size; word=é漢😀; echo $word-${#word}\n");
  expect(await shown(terminal, "é漢😀-3")).toContain("30 100");

  await terminal.resize(61, 17);
  await terminal.send("stty size\n");
  await shown(terminal, "17 61");

  await terminal.send("sh -c 'echo sleep$((1))ing; exec sleep 320'\n");
  await shown(terminal, "sleep1ing");
  await terminal.sendBytes(Uint8Array.of(3));
  await shown(terminal, "^C");
  await terminal.send("exit $?\n");
  expect((await terminal.wait()).exit_code).toBe(130);
  await expect.poll(() => terminal.is_connected).toBe(false);
});

test("receive gives null on a timeout and loses nothing", async ({ sandbox }) => {
  const terminal = await sandbox.getTerminal({ shell: "cat" });
  expect(await terminal.receive(0.05)).toBe(null);
  expect((await failure(terminal.receive(null, { signal: AbortSignal.timeout(10) }))).name).toBe("TimeoutError");
  await terminal.send("x");
  expect([await terminal.receive(), terminal.is_connected]).toEqual(["x", true]);
  await terminal.close();
  await terminal.close();
  expect([await terminal.receive(), terminal.is_connected]).toEqual([null, false]);
});

localTest("closing a terminal ends its jobs", async ({ sandbox, commands }) => {
  const terminal = await sandbox.getTerminal();
  await terminal.send("sleep 321 & echo start$((1))ed; sleep 321\n");
  await shown(terminal, "start1ed");
  await terminal.close();
  await expectGone(commands, "sleep\u0000321");
});
