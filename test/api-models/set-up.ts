// Runs before each test file. Every emulator that a test makes in its own process has its traffic compared with the
// vendor's models, and a difference fails that test.
import { afterAll, afterEach, expect, vi } from "vitest";
import { takeFindings } from "./findings.ts";

vi.mock("../../src/emulator/azure/emulator.ts", async (importOriginal) => {
  const original = await importOriginal();
  const { withAzureModelCheck } = await import("./azure-traffic.ts");
  return {
    ...original,
    createAzureEmulator: (...args) => withAzureModelCheck(original.createAzureEmulator(...args)),
  };
});

vi.mock("../../src/emulator/aws/emulator.ts", async (importOriginal) => {
  const original = await importOriginal();
  const { withAwsModelCheck } = await import("./aws-traffic.ts");
  return {
    ...original,
    createAwsEmulator: (...args) => withAwsModelCheck(original.createAwsEmulator(...args)),
  };
});

function failOnFindings(): void {
  const findings = takeFindings();
  if (findings.length > 0) expect.fail(`These differ from the vendor's API model:\n${findings.join("\n")}`);
}

afterEach(failOnFindings);
afterAll(failOnFindings);
