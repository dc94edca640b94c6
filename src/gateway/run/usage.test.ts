import { expect, test } from "vitest";
import { bucket, call } from "../../budget/budget.test-support.ts";
import { memoryBudget } from "../../budget/memory-budget.ts";
import { sleep } from "../../runtime/clock.ts";
import { virtualRuntime } from "../../sim/virtual-runtime.ts";
import { UsageReporter } from "./usage.ts";

// The look for long waits runs every 250 ms, so the second call is sent just after one.
test.each([100, 255])(
  "the closest limit counts a call at %i ms, though the bucket refills before its reply",
  async (atMs) => {
    const runtime = virtualRuntime();
    const { clock } = runtime;
    const budget = memoryBudget(runtime);
    const usage = new UsageReporter(budget, clock);
    const stop = usage.showWaits(() => {});
    await clock.run(sleep(clock, atMs));
    await clock.run(budget.acquire(call(bucket("reads", 250, 25))));
    usage.sampleIfDue();
    await clock.run(sleep(clock, 300));
    usage.record({ operation: "get", outcome: "forwarded", status: 200, waitedMs: 0 });
    stop();
    expect(usage.summary()).toContain("Closest limit: reads, down to 249 of 250.");
  },
);
