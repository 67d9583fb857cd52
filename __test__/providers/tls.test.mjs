import { execSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { ConnectionError_, Sandbox } from "abx-native";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { failure, scratch } from "../support/target.mjs";

/** An HTTP/2 platform and envd under an authority of its own. `onCall` sees each request. */
async function gateway(onCall = () => {}) {
  const cwd = scratch();
  const request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  execSync(
    `${request} -subj /CN=authority -keyout ca.key -out ca.pem && ${request} -subj /CN=server -keyout key -out cert \
    -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE`,
    { cwd, stdio: "ignore" },
  );
  const server = createSecureServer(
    { key: readFileSync(`${cwd}/key`), cert: readFileSync(`${cwd}/cert`) },
    (request, response) => {
      onCall(request);
      request.resume().on("end", () => response.end(JSON.stringify({ sandboxID: "i1", entry: { name: "x" } })));
    },
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const url = `https://127.0.0.1:${server.address().port}`;
  return {
    authority: `${cwd}/ca.pem`,
    create: () => Sandbox.create({ provider: "e2b", api_key: "key", api_url: url, sandbox_url: url }),
  };
}

afterEach(() => vi.unstubAllEnvs());

test("a certificate that is not trusted is named, with the remedy", async () => {
  const { create, authority } = await gateway();
  const error = await failure(create());
  expect([error.constructor, error.message]).toEqual([
    ConnectionError_,
    expect.stringContaining("certificate is not trusted"),
  ]);
  expect(error.suggestion).toContain("NODE_EXTRA_CA_CERTS");
  for (const name of ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]) {
    vi.unstubAllEnvs().stubEnv(name, authority);
    await (await create()).close();
  }
});

test("calls survive a gateway that recycles its connection, and none runs twice", async () => {
  let calls = 0;
  const { create, authority } = await gateway((request) => ++calls === 20 && request.stream.session.close());
  vi.stubEnv("NODE_EXTRA_CA_CERTS", authority);
  const sandbox = await create();
  const answers = await Promise.all(Array.from({ length: 300 }, () => sandbox.files.exists("/")));
  expect([answers.every(Boolean), calls]).toEqual([true, 301]);
  await sandbox.close();
});
