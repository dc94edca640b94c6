import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const SLOWEST = /test\/(e2e\/|image\/|simulate\.test|install\.test)/;

/** A file that takes a minute and starts last would keep the other workers idle. */
class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts", "test/**/*.test.ts"],
    exclude: ["test/clients/**", "test/packets/**"],
    globalSetup: ["test/support/install-programs.ts", "test/support/temporary-root.ts"],
    setupFiles: ["test/api-models/set-up.ts"],
    // Many tests wait on real servers, so even two cores gain from a third worker.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    sequence: { sequencer: SlowestFirst },
    // A guard against hangs, not a speed goal: those belong to `npm run bench`.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
