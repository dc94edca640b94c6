import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  ACCEPTED,
  REFUSED,
  REFUSED_BY_DEFAULT,
  withYamlValue,
  YAML_VALUES,
} from "../../src/check/readers/manifests/service-validation.test-support.ts";
import { lacksControlPlane, startControlPlane } from "../support/control-plane.ts";

describe.skipIf(lacksControlPlane())("what weir check says of the API server holds for a real one", () => {
  let controlPlane: Awaited<ReturnType<typeof startControlPlane>>;
  beforeAll(async () => {
    controlPlane = await startControlPlane();
  });
  afterAll(() => controlPlane?.stop());

  const SERVICES = "/api/v1/namespaces/default/services?fieldValidation=Strict";

  // On a real create, the server takes over 30 s to refuse a Service with no name or too long a name.
  const dryRun = (object) => controlPlane.call("POST", `${SERVICES}&dryRun=All`, object);
  const REFUSAL = /is invalid|cannot be handled as a Service|no kind|does not match the expected API version/;

  test.each(Object.entries(ACCEPTED))("it accepts %s", async (_, object) => {
    expect(await dryRun(object)).toMatchObject({ kind: "Service" });
  });

  test.each(Object.entries(REFUSED))("it refuses %s", async (_, object) => {
    await expect(dryRun(object)).rejects.toThrow(REFUSAL);
  });

  // A dry run does not compare a node port with the range.
  test.each(Object.entries(REFUSED_BY_DEFAULT))("by default it refuses %s", async (_, object) => {
    await expect(controlPlane.call("POST", SERVICES, object)).rejects.toThrow(REFUSAL);
  });

  test.each(YAML_VALUES)("kubectl and the YAML value %s", async (value, isRefused) => {
    const created = controlPlane.kubectl(["create", "--dry-run=server", "-f", "-"], withYamlValue(value));
    if (isRefused) await expect(created).rejects.toThrow(/unmarshal|expected string/);
    else expect(await created).toContain("service/web");
  });
});
