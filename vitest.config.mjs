import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const dist = fileURLToPath(new URL("dist/", import.meta.url));

export default defineConfig({
  test: {
    include: ["__test__/**/*.test.{js,mjs,ts}"],
    setupFiles: ["__test__/support/isolate.mjs"],
    testTimeout: 30_000,
    hookTimeout: 30_000,
    // Node loads the package, as it does for users.
    server: { deps: { external: [new RegExp(dist.replace(/[^\w/]/g, "\\$&"))] } },
  },
});
