import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

if (!process.env.WEIR_IN_NAMESPACES)
  throw new Error("These tests make network namespaces. Start them with `npm run test:packets`.");

export default defineConfig({
  root: fileURLToPath(new URL("../..", import.meta.url)),
  cacheDir: "/run/vite",
  test: {
    include: ["test/packets/*.test.ts"],
    reporters: "verbose",
    // The two clouds run side by side, since each mostly waits.
    maxWorkers: 2,
    // Each test starts from the cluster that the one before it left.
    bail: 1,
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
});
