import { ConnectionError_ } from "abx-native";
import { afterEach, expect, test, vi } from "vitest";
import { failure } from "../support/target.mjs";
import { secureGateway } from "../support/tls.mjs";

afterEach(() => vi.unstubAllEnvs());

test("a certificate that is not trusted is named, with the remedy", async () => {
  const { create, authority } = await secureGateway();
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
  const { create, trust } = await secureGateway((request) => ++calls === 20 && request.stream.session.close());
  trust();
  const sandbox = await create();
  const answers = await Promise.all(Array.from({ length: 300 }, () => sandbox.files.exists("/")));
  expect([answers.every(Boolean), calls]).toEqual([true, 301]);
  await sandbox.close();
});
