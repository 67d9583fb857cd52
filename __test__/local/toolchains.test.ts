// Ordinary development work runs inside, with the caller's own tools.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SECRET, World, dedent, eachVariant, python, refused, sh } from "./harness.js";

const WORK = {
  git: "git init -q .; touch a; git add a; git commit -qm works; git log --format=%s",
  gcc: `printf '#include <stdio.h>\\nint main() { puts("works"); }' > a.c; gcc a.c; ./a.out`,
  cargo: `cargo new -q --vcs none app; cd app; echo 'fn main() { println!("works") }' > src/main.rs; cargo run -q --offline`,
  node: `echo 'process.send("works")' > child.js; node -e 'child_process.fork("child.js").on("message", (m) => console.log(m))'`,
  npm: `echo '{"scripts":{"test":"echo works"}}' > package.json; npm install --offline >/dev/null; npm test --silent`,
  npx: `mkdir p; cd p; echo '{"name":"p","version":"1.0.0","bin":"p.sh"}' > package.json; printf '#!/bin/sh\\necho works' > p.sh
    npm pack --silent >/dev/null; npm install -g --offline --silent ./p-1.0.0.tgz; cd; npx --offline p >/dev/null; p`,
  python3:
    "python3 -m venv --without-pip env; env/bin/python -c 'import sys; assert sys.prefix != sys.base_prefix; print(\"works\")'",
};

const script = (body: string) => `#!/bin/sh\n${body}\n`;

/** Only a compiled tool marks an installation. This one is a copy of the shell. */
function compiled(world: World, name: string) {
  const path = world.write(name, "", 0o755);
  fs.writeFileSync(path, fs.readFileSync("/bin/sh"));
  return path;
}

const leaks = (world: World) => `grep -Rls ${SECRET} '${world.folder}' || :`;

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
      dirname(compiled(world, `home/${nvm}/bin/node`)),
      tool(".pyenv/shims/python3", 'exec "$PYENV_ROOT/libexec/pyenv"'),
      tool(".asdf/shims/ruby", 'cat "$ASDF_DATA_DIR/installs/ruby/$(cut -d" " -f2 ~/.tool-versions)/name"'),
      tool(".cargo/bin/rustup", 'exec "$RUSTUP_HOME/toolchains/$(cat "$RUSTUP_HOME/settings.toml")/bin/cargo"'),
    ];
    tool(`${nvm}/bin/npm`, 'cat "${0%/*}/../lib/name"');
    compiled(world, "home/.cargo/bin/rustc");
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
    expect(await sh(sandbox, "bash -lc 'npm; python3; ruby; cargo'")).toBe("nvm\npyenv\nasdf\nrustup");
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
    compiled(world, "elsewhere/go/bin/gcc");
    fs.symlinkSync(go, join(world.home, "bin/go"));

    const sandbox = await world.caller({ env: { PATH: `${folders.join(":")}:.:/usr/bin:/bin` } }).create();
    expect(await sh(sandbox, "uv; go")).toBe("uv\ngo");
    expect(await sh(sandbox, `grep -rl ${SECRET} '${world.folder}' || :`)).toBe("");
  });

  test.for(["a script", "a compiled tool"])(
    "a ~/bin that links to dotfiles with %s is no installation",
    async (kind) => {
      const world = new World(variant);
      const bin = dirname(world.write("home/dotfiles/bin/git", script("echo wrapper"), 0o755));
      if (kind === "a compiled tool") compiled(world, "home/dotfiles/bin/uv");
      for (const name of ["bin/deploy", "lib/secrets.sh"]) world.write(`home/dotfiles/${name}`, SECRET);
      fs.symlinkSync(bin, join(world.home, "bin"));
      for (const folder of [join(world.home, "bin"), ...(kind === "a script" ? [bin] : [])]) {
        const sandbox = await world.caller({ env: { PATH: `${folder}:/usr/bin:/bin` } }).create();
        expect(await sh(sandbox, `git; ${leaks(world)}`)).toBe("wrapper");
      }
    },
  );

  test.for(["a venv", "a folder that was writable"])("links planted in %s bring nothing in", async (kind) => {
    const world = new World(variant);
    const python = compiled(world, "pythons/bin/python3.99");
    world.write("pythons/lib/python3.99/os.py", "library");
    const bin = dirname(compiled(world, "project/.venv/bin/uv"));
    if (kind === "a venv") world.write("project/.venv/pyvenv.cfg", "");
    else await world.create({ mounts: [{ host: join(world.folder, "project"), path: "/work", writable: true }] });
    const deploy = world.write("home/deploy.sh", script(SECRET), 0o755);
    fs.chmodSync(join(world.home, ".ssh/id_decoy"), 0o644);
    const links = { python3: python, python: deploy, zig: deploy, java: compiled(world, "project/.jenv/bin/tool") };
    for (const [name, target] of Object.entries({ ...links, "../lib": world.home, "../../.jenv/versions": world.home }))
      fs.symlinkSync(target, join(bin, name));

    const PATH = `${bin}:${world.folder}/project/.jenv/bin:/usr/bin:/bin`;
    const sandbox = await world.caller({ env: { PATH } }).create();
    expect(await sh(sandbox, `python3 -c 'cat "$0"' '${world.folder}/pythons/lib/python3.99/os.py'`)).toBe("library");
    expect(await sh(sandbox, leaks(world))).toBe("");
  });

  test("a toolchain and a mount may lie in /var/tmp", async () => {
    const world = new World(variant);
    const prefix = fs.mkdtempSync("/var/tmp/abx-local-");
    onTestFinished(() => fs.rmSync(prefix, { recursive: true }));
    execFileSync("sh", ["-c", "mkdir bin; cp /bin/sh bin/zig; chmod -R a+rX ."], { cwd: prefix });
    const caller = world.caller({ env: { PATH: `${prefix}/bin:/usr/bin:/bin` } });
    const sandbox = await caller.create({ mounts: [{ host: world.project(), path: "/var/tmp/work" }] });
    expect(await sh(sandbox, "touch /var/tmp/own; zig -c 'cat /var/tmp/work/README'")).toBe("hello");
  });

  test.runIf(variant.root)("a file that only root may read stays unread, even in a folder that is shown", async () => {
    const world = new World(variant);
    const bin = dirname(compiled(world, "tools/bin/node"));
    const decoy = world.write("tools/lib/private", SECRET, 0o600);
    const sandbox = await world.caller({ env: { PATH: `${bin}:/usr/bin:/bin` } }).create();
    expect(await refused(sandbox, `cat '${decoy}'`)).toContain("Permission denied");
    await expect(sandbox.files.read(decoy)).rejects.toThrow(/permission denied/i);
  });
});
