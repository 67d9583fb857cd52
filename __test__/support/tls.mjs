import { execSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { Sandbox } from "abx-native";
import { onTestFinished, vi } from "vitest";
import { scratch } from "./target.mjs";

/** An HTTPS platform and envd under an authority of its own. `onCall` sees each request, and returns true if it answers. */
export async function secureGateway(onCall = () => {}, settings = {}) {
  const cwd = scratch();
  const request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  const signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
  execSync(`${request} -subj /CN=authority -keyout ca.key -out ca.pem`, { cwd, stdio: "ignore" });
  execSync(`${request} -subj /CN=server -keyout key -out cert ${signed}`, { cwd, stdio: "ignore" });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(`${cwd}/${name}`));
  const server = createSecureServer({ key, cert, settings, allowHTTP1: true }, (request, response) => {
    if (onCall(request, response) === true) return;
    request.resume().on("end", () => response.end(JSON.stringify({ sandboxID: "i1", entry: { name: "x" } })));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const [url, authority] = [`https://127.0.0.1:${server.address().port}`, `${cwd}/ca.pem`];
  return {
    authority,
    identity: { key, cert },
    trust: () => vi.stubEnv("NODE_EXTRA_CA_CERTS", authority),
    create: (options) =>
      Sandbox.create({ provider: "e2b", api_key: "key", api_url: url, sandbox_url: url, ...options }),
  };
}
