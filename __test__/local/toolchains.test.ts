// Ordinary development work runs inside, with the caller's own tools.
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { SECRET, World, dedent, eachVariant, python, refused, sh } from "./harness.js";

const WORK = {
  git: "git init -q .; touch a; git add a; git -c user.name=n -c user.email=e@example.com commit -qm works; git log --format=%s",
  gcc: `printf '#include <stdio.h>\\nint main() { puts("works"); }' > a.c; gcc a.c; ./a.out`,
  cargo: `cargo new -q --vcs none app; cd app; echo 'fn main() { println!("works") }' > src/main.rs; cargo run -q --offline`,
  node: `echo 'process.send("works")' > child.js; node -e 'child_process.fork("child.js").on("message", (m) => console.log(m))'`,
  npm: `echo '{"scripts":{"test":"echo works"}}' > package.json; npm install --offline >/dev/null; npm test --silent`,
  python3:
    "python3 -m venv --without-pip env; env/bin/python -c 'import sys; assert sys.prefix != sys.base_prefix; print(\"works\")'",
};

const script = (body: string) => `#!/bin/sh\n${body}\n`;

eachVariant((variant) => {
  test.for(Object.entries(WORK))("%s works", async ([tool, work], { skip }) => {
    const world = new World(variant);
    // The real home folder, since that is where this machine's version managers are.
    const caller = world.caller({
      env: { ...process.env, HOME: homedir(), ABX_STATE_DIR: world.state, ABX_LAUNCHER: variant.launcher },
    });
    skip(!(await caller.canRun(tool)), `this user cannot run ${tool} on the host`);
    expect(await sh(await caller.create(), work)).toBe("works");
  });

  test("asyncio, multiprocessing and a server on its own loopback work", async () => {
    const sandbox = await new World(variant).create();
    const program = `
      import asyncio, multiprocessing
      async def main():
          server = await asyncio.start_server(lambda _, out: out.write(b"served\\n"), "localhost", 3000)
          reader, writer = await asyncio.open_connection("localhost", 3000)
          child = await asyncio.create_subprocess_exec("true")
          print((await reader.readline()).decode().strip(), await child.wait())
      if __name__ == "__main__":
          asyncio.run(main())
          with multiprocessing.Pool(2) as pool:
              print(pool.map(abs, [-1, -2]))`;
    await sandbox.files.write("/home/user/main.py", dedent(program));
    expect(await sh(sandbox, "python3 main.py")).toBe("served 0\n[1, 2]");
    expect(await python(sandbox, "print(socket.gethostbyname(socket.gethostname()))")).toBe("127.0.0.1");
  });

  test("a version manager's tools are there, read-only, in a login shell too, and its credentials are not", async () => {
    const world = new World(variant);
    const tool = (name: string, body: string) => dirname(world.write(`home/${name}`, script(body), 0o755));
    const nvm = ".nvm/versions/node/v99.0.0";
    const folders = [
      tool(`${nvm}/bin/node`, 'cat "${0%/*}/../lib/name"'),
      tool(".pyenv/shims/python3", 'exec "$PYENV_ROOT/libexec/pyenv"'),
      tool(".asdf/shims/ruby", 'cat "$ASDF_DATA_DIR/installs/ruby/$(cut -d" " -f2 ~/.tool-versions)/name"'),
      tool(".cargo/bin/rustup", 'exec "$RUSTUP_HOME/toolchains/$(cat "$RUSTUP_HOME/settings.toml")/bin/cargo"'),
    ];
    world.write(`home/${nvm}/lib/name`, "nvm\n");
    tool(".pyenv/libexec/pyenv", 'exec "$PYENV_ROOT/versions/$(cat "$PYENV_ROOT/version")/bin/python"');
    tool(".pyenv/versions/3.99/bin/python", "echo pyenv");
    world.write("home/.tool-versions", "ruby 9.9");
    world.write("home/.asdf/installs/ruby/9.9/name", "asdf\n");
    world.write("home/.pyenv/version", "3.99");
    tool(".rustup/toolchains/stable/bin/cargo", "echo rustup");
    world.write("home/.rustup/settings.toml", "stable");
    fs.symlinkSync("rustup", join(world.home, ".cargo/bin/cargo"));
    const credentials = [".cargo/credentials.toml", ".cargo/config.toml", ".npmrc", ".nvm/.npmrc", `${nvm}/etc/npmrc`];
    for (const name of [...credentials, ".pyenv/versions/3.99/pip.conf"]) world.write(`home/${name}`, SECRET);

    const sandbox = await world.caller({ env: { PATH: `${folders.join(":")}:/usr/bin:/bin` } }).create();
    expect(await sh(sandbox, "bash -lc 'node; python3; ruby; cargo'")).toBe("nvm\npyenv\nasdf\nrustup");
    expect(await sh(sandbox, `grep -rl ${SECRET} '${world.home}' || :`)).toBe("");
    expect(await refused(sandbox, `touch '${folders[0]}/new'`)).toContain("Read-only");
  });

  test("of the user's own folders on PATH, only the tools are taken", async () => {
    const world = new World(variant);
    const folders = [
      "home/bin/deploy",
      "home/.local/bin/deploy",
      "project/bin/deploy",
      "project/node_modules/.bin/node",
    ].map((name) => dirname(world.write(name, script(`echo ${SECRET}`), 0o755)));
    for (const name of ["home/.local/share/keyrings/login", "project/lib/source"]) world.write(name, SECRET);
    world.write("home/.local/bin/uv", script("echo uv"), 0o755);
    world.write("elsewhere/go/share/name", "go\n");
    const go = world.write(
      "elsewhere/go/bin/go",
      script('cat "$(dirname "$(readlink -f "$0")")/../share/name"'),
      0o755,
    );
    fs.symlinkSync(go, join(world.home, "bin/go"));

    const sandbox = await world.caller({ env: { PATH: `${folders.join(":")}:.:/usr/bin:/bin` } }).create();
    expect(await sh(sandbox, "uv; go")).toBe("uv\ngo");
    expect(await sh(sandbox, `grep -rl ${SECRET} '${world.folder}' || :`)).toBe("");
  });

  test("links planted in a project's environment bring nothing in", async () => {
    const world = new World(variant);
    const bin = dirname(world.write("project/.venv/bin/python3", script("echo venv"), 0o755));
    fs.symlinkSync(join(world.home, ".ssh"), join(bin, "../lib"));
    fs.symlinkSync(world.write("home/token", SECRET), join(bin, "node"));
    fs.chmodSync(join(world.home, ".ssh/id_decoy"), 0o644);

    const sandbox = await world.caller({ env: { PATH: `${bin}:/usr/bin:/bin` } }).create();
    expect(await sh(sandbox, "python3")).toBe("venv");
    expect(await sh(sandbox, `grep -Rls ${SECRET} '${world.folder}' || :`)).toBe("");
  });

  test.runIf(variant.root)("a file that only root may read stays unread, even in a folder that is shown", async () => {
    const world = new World(variant);
    const bin = dirname(world.write("tools/bin/node", script("echo node"), 0o755));
    const decoy = world.write("tools/lib/private", SECRET, 0o600);
    const sandbox = await world.caller({ env: { PATH: `${bin}:/usr/bin:/bin` } }).create();
    expect(await refused(sandbox, `cat '${decoy}'`)).toContain("Permission denied");
    await expect(sandbox.files.read(decoy)).rejects.toThrow(/permission denied/i);
  });
});
