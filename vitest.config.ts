import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "test/**/*.test.ts"],
    exclude: ["test/clients/**", "test/packets/**"],
    globalSetup: ["test/support/install-programs.ts", "test/support/temporary-root.ts"],
    setupFiles: ["test/api-models/set-up.ts"],
    // Many tests wait on real servers, so even a small machine gains from a second worker.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    // A guard against hangs, not a speed goal: those belong to `npm run bench`.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
