// Every server here is the test's own, on loopback. A name that is not allowed is refused without a look-up.
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { once } from "node:events";
import { createConnection, createServer as createRawServer } from "node:net";
import type { Sandbox } from "abx-native";
import { expect, test } from "vitest";
import { World, background, eachVariant, eventually, landlockVersion, listen, python, sh } from "./harness.js";

async function hostServer() {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    seen.push(`${request.headers.host}${request.url}`);
    response.end("from the host");
  });
  return { port: await listen(server), seen };
}

const connect = (port: number) => `print(attempt(socket.create_connection, ("127.0.0.1", ${port})))`;

/** The proxy's status line and body, for a request line. */
function viaProxy(sandbox: Sandbox, line: string, then = "") {
  return python(
    sandbox,
    `
    proxy = socket.create_connection(("127.0.0.1", int(os.environ["https_proxy"].split(":")[2])))
    proxy.sendall(${JSON.stringify(`${line} HTTP/1.1\r\nHost: spoofed\r\n\r\n${then}`)}.encode())
    reply = proxy.makefile().read().strip().split("\\n")
    print(reply[0], reply[-1], sep="\\n")`,
  );
}

eachVariant((variant) => {
  test("by default there is only its own loopback", async () => {
    const { port, seen } = await hostServer();
    const sandbox = await new World(variant).create();
    expect(await python(sandbox, connect(port))).toBe("ECONNREFUSED");
    expect(await sh(sandbox, "tail -n +2 /proc/net/route; env | grep -i proxy || :")).toBe("");
    expect(seen).toEqual([]);
  });

  test("host is the host's network", async () => {
    const { port } = await hostServer();
    const sandbox = await new World(variant).create({ network: "host" });
    expect(await python(sandbox, connect(port))).toBe("ok");
    expect(await (await fetch(await sandbox.network.expose(port))).text()).toBe("from the host");
  });

  test("host leaves out the host's abstract sockets, where the kernel can tell", async ({ skip }) => {
    skip(landlockVersion() < 6, "needs Landlock 6");
    // A name of the full length reads the same whether or not Node pads it.
    const name = `abx-decoy-${process.pid}`.padEnd(107, "x");
    await listen(createRawServer(), `\0${name}`);
    const sandbox = await new World(variant).create({ network: "host" });
    expect(await python(sandbox, `print(attempt(socket.socket(socket.AF_UNIX).connect, "\\0${name}"))`)).toBe("EPERM");
  });

  test("allow reaches what is listed, by request and by tunnel, and only through the proxy", async () => {
    const { port, seen } = await hostServer();
    const sandbox = await new World(variant).create({ network: { allow: ["localhost", `127.0.0.1:${port}`] } });
    expect(await viaProxy(sandbox, `GET http://localhost:${port}/plain?a=1`)).toBe("HTTP/1.1 200 OK\nfrom the host");
    const inner = "GET /tunnelled HTTP/1.0\r\nHost: inner\r\n\r\n";
    expect(await viaProxy(sandbox, `CONNECT localhost:${port}`, inner)).toMatch(/^HTTP\/1.1 200 .*\nfrom the host$/);
    expect(seen).toEqual([`localhost:${port}/plain?a=1`, "inner/tunnelled"]);
    expect(await python(sandbox, connect(port))).toBe("ECONNREFUSED");
  });

  test("a refusal names the host, and nothing reaches it", async () => {
    const { port, seen } = await hostServer();
    const world = new World(variant);
    const strict = await world.create({ network: { allow: [] } });
    for (const line of [`CONNECT localhost:${port}`, `GET http://localhost:${port}/`]) {
      expect(await viaProxy(strict, line)).toMatch(/^HTTP\/1.1 403 localhost .*network.allow\nlocalhost /);
    }
    const byName = await world.create({ network: { allow: ["localhost"] } });
    expect(await viaProxy(byName, `CONNECT localhost:${port}`)).toMatch(
      /^HTTP\/1.1 403 localhost resolves to .*127.0.0.1/,
    );
    expect(await viaProxy(byName, `CONNECT 127.0.0.1:${port}`)).toMatch(/^HTTP\/1.1 403 127.0.0.1 /);
    for (const line of ["GET /", "CONNECT localhost", `GET http://localhost@127.0.0.1:${port}/`, "nonsense"]) {
      expect(await viaProxy(byName, line)).toMatch(/^HTTP\/1.1 400 /);
    }
    expect(seen).toEqual([]);
    await expect(world.create({ network: { allow: ["http://localhost"] } })).rejects.toThrow('"http://localhost"');
  });

  test("npm installs from an allowed registry", async ({ skip }) => {
    const world = new World(variant);
    skip(!(await world.caller().canRun("npm")), "this user cannot run npm on the host");
    world.write("package/package.json", JSON.stringify({ name: "decoy", version: "1.0.0" }));
    world.write("package/index.js", 'console.log("installed")');
    const tarball = execFileSync("tar", ["-cz", "-C", world.folder, "package"]);
    const registry = createServer(({ url, headers }, response) => {
      const version = { name: "decoy", version: "1.0.0", dist: { tarball: `http://${headers.host}/decoy.tgz` } };
      const listing = { name: "decoy", "dist-tags": { latest: "1.0.0" }, versions: { "1.0.0": version } };
      response.end(url === "/decoy.tgz" ? tarball : JSON.stringify(listing));
    });
    const address = `127.0.0.1:${await listen(registry)}`;
    // Loopback is the sandbox's own unless no_proxy is cleared.
    const sandbox = await world.create({ network: { allow: [address] }, envs: { no_proxy: "", NO_PROXY: "" } });
    const install = `npm install --silent --no-audit --no-update-notifier --registry http://${address} decoy`;
    expect(await sh(sandbox, `${install}; node -r decoy -e ''`)).toBe("installed");
  });

  test("pip installs from an allowed index", async ({ skip }) => {
    const world = new World(variant);
    const name = "decoy-1.0-py3-none-any.whl";
    world.write("wheel/decoy.py", 'print("installed")');
    world.write("wheel/decoy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: decoy\nVersion: 1.0\n");
    world.write("wheel/decoy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    world.write("wheel/decoy-1.0.dist-info/RECORD", "");
    execFileSync("python3", ["-m", "zipfile", "-c", name, "decoy.py", "decoy-1.0.dist-info"], {
      cwd: `${world.folder}/wheel`,
    });
    const index = createServer(({ url }, response) => {
      response.setHeader("content-type", "text/html");
      response.end(
        url === `/${name}` ? fs.readFileSync(`${world.folder}/wheel/${name}`) : `<a href="/${name}">${name}</a>`,
      );
    });
    const address = `127.0.0.1:${await listen(index)}`;
    const env = { HOME: process.env.HOME, ABX_STATE_DIR: world.state };
    const sandbox = await world
      .caller({ env })
      .create({ network: { allow: [address] }, envs: { no_proxy: "", NO_PROXY: "" } });
    skip((await sandbox.commands.run("python3 -c 'import ensurepip'")).exit_code !== 0, "this Python has no ensurepip");
    const install = `env/bin/pip install -q --disable-pip-version-check --index-url http://${address}/simple decoy`;
    expect(await sh(sandbox, `python3 -m venv env; ${install}; env/bin/python -c 'import decoy'`)).toBe("installed");
  });

  test("with an allow list, its own servers are reached by any of its own addresses", async ({ skip }) => {
    const sandbox = await new World(variant).create({ network: { allow: [] } });
    skip((await sandbox.commands.run("curl --version")).exit_code !== 0, "there is no curl");
    await sh(sandbox, "echo own > page");
    await background(sandbox, "python3", "-m", "http.server", "3000");
    await sandbox.network.waitForPort(3000);
    const script = "for host in 0.0.0.0 $(uname -n) 127.0.0.2; do curl -sS http://$host:3000/page; done";
    expect(await sh(sandbox, script)).toBe("own\nown\nown");
  });

  test("an exposed port outlasts clients that leave a silent server, and answers one that has only stopped sending", async () => {
    const sandbox = await new World(variant).create();
    const server = `
import socket
server, held = socket.create_server(("127.0.0.1", 3000)), []
while True:
    held.append(server.accept()[0])
    try: held[-1].send(held[-1].recv(1) + held[-1].recv(1))
    except OSError: pass`;
    await background(sandbox, "python3", "-c", server);
    await sandbox.network.waitForPort(3000);
    const port = Number(new URL(await sandbox.network.expose(3000)).port);
    for (let round = 0; round < 300; round++) {
      const client = createConnection(port, "127.0.0.1").end("x");
      expect(String(await once(client, "data"))).toBe("x");
      client.destroy();
    }
  });

  test("expose gives each sandbox's port 3000 a URL of its own, until it ends", async () => {
    const world = new World(variant);
    const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
    const serve = async () => {
      const [sandbox, content] = [await world.create(), randomBytes(3 << 20)];
      await sandbox.files.write("/home/user/content", content);
      const url = await sandbox.network.expose(3000);
      await expect(fetch(url)).rejects.toThrow();
      await background(sandbox, "python3", "-m", "http.server", "--bind", "127.0.0.1", "3000");
      return { sandbox, content, url };
    };
    for (const { sandbox, content, url } of [await serve(), await serve()]) {
      expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+/);
      expect(await sandbox.network.expose(3000)).toBe(url);
      const response = await eventually(() => fetch(new URL("/content", url)));
      expect(digest(new Uint8Array(await response.arrayBuffer()))).toBe(digest(content));
      await sandbox.kill();
      await expect(fetch(url)).rejects.toThrow();
    }
  });
});
