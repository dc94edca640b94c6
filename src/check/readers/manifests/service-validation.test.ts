import { expect, test } from "vitest";
import { stringify } from "yaml";
import { checkOne, service } from "../../check.test-support.ts";
import { check } from "../../check.ts";
import { Field } from "../../input/field.ts";
import {
  ACCEPTED,
  REFUSED,
  REFUSED_BY_DEFAULT,
  withYamlValue,
  YAML_VALUES,
} from "./service-validation.test-support.ts";
import { validateService } from "./service-validation.ts";

const severities = (object) =>
  validateService(new Field(object, { file: "service.json", lineOf: () => 1 })).map(
    ({ severity }) => severity,
  );
const findingsOn = async (text) => (await check([{ name: "service.yaml", text }])).findings;

test.each(Object.entries(ACCEPTED))("accepts %s", (_, object) => {
  expect(severities(object)).toEqual([]);
});

test.each(Object.entries(REFUSED))("refuses %s", (_, object) => {
  expect(severities(object)).toEqual(["error"]);
});

test.each(Object.entries(REFUSED_BY_DEFAULT))("warns of %s", (_, object) => {
  expect(severities(object)).toEqual(["warning"]);
});

test.each(YAML_VALUES)("the YAML value %s", async (value, isRefused) => {
  expect(await findingsOn(withYamlValue(value))).toMatchObject(
    isRefused ? [{ severity: "error", line: 6 }] : [],
  );
});

test.each([`\${PORT}`, "$PORT", "$(port)", "{{ port }}", "#{port}#", "__PORT__"])(
  "the variable %s is unknown",
  (port) => {
    expect(severities(service({ ports: [{ port }] }))).toEqual(["unknown"]);
  },
);

test("a variable in a name or a label passes", () => {
  const metadata = { name: "$APP", labels: { version: `\${TAG}` } };
  expect(severities({ ...service({ selector: { app: "$APP" } }), metadata })).toEqual([]);
});

test.each([
  ["a misspelt field", service({ loadBalancerSourceRange: [] }), "spec.loadBalancerSourceRanges?"],
  ["a field at the wrong depth", { ...service(), loadBalancerIP: "203.0.113.7" }, "spec.loadBalancerIP?"],
  [
    "an annotation in the spec",
    service({ "service.beta.kubernetes.io/azure-pip-name": "a" }),
    "metadata.annotations?",
  ],
])("%s names what was meant", async (_, object, remedy) => {
  expect((await checkOne(object)).findings).toMatchObject([{ remedy: expect.stringContaining(remedy) }]);
});

test("a restricting annotation among the labels is an error", () => {
  const labels = { "service.beta.kubernetes.io/azure-load-balancer-internal": "true" };
  expect(severities({ ...service(), metadata: { name: "web", labels } })).toEqual(["error"]);
});

test("a Service with no --- after it is lost", async () => {
  const text = `${withYamlValue("a")}apiVersion: v1\nkind: ConfigMap\nmetadata: { name: settings }\n`;
  expect(await findingsOn(text)).toMatchObject([
    { severity: "error", line: 8, message: expect.stringContaining("line 2") },
  ]);
});

test("a field that is written twice loses its first value", async () => {
  const text = withYamlValue("a\n  annotations:\n    example.com/other: b");
  expect(await findingsOn(text)).toMatchObject([
    { severity: "warning", message: expect.stringContaining("written twice") },
  ]);
});

test.each([
  [{ kind: "service" }, 1],
  [{ apiVersion: "apps/v1" }, 1],
  [{ apiVersion: "serving.knative.dev/v1" }, 0],
])("a manifest with %j has %i errors", async (type, count) => {
  expect(await findingsOn(stringify({ ...service(), ...type }))).toHaveLength(count);
});

test("a value of the wrong shape, at any place of a Service, never crashes", async () => {
  const pathsIn = (value) =>
    typeof value !== "object" || value === null
      ? []
      : Object.entries(value).flatMap(([key, item]) => [
          [key],
          ...pathsIn(item).map((path) => [key, ...path]),
        ]);
  const objects = [...Object.values(ACCEPTED), ...Object.values(REFUSED)];
  const places = new Map(
    objects.flatMap((object) => pathsIn(object).map((path) => [path.join(), { object, path }])),
  );
  expect(places.size).toBeGreaterThan(40);
  for (const { object, path } of places.values()) {
    // The last cannot be turned into text.
    for (const wrong of [null, 1.5, true, [[]], { toString: 0, valueOf: 0 }]) {
      const changed = structuredClone(object);
      path.slice(0, -1).reduce((parent, key) => parent[key], changed)[path.at(-1)] = wrong;
      await expect(
        checkOne({ apiVersion: "v1", kind: "List", items: [service(), changed] }),
      ).resolves.toBeDefined();
    }
  }
});
