// Load balancer annotations in Helm values, and in the objects that pass values or annotations on to a Service.

import { InputError } from "../../../runtime/input-error.ts";
import { compose } from "../../input/compose.ts";
import { parseEmbedded } from "../../input/documents.ts";
import { type Field, isObject } from "../../input/field.ts";
import type { Resource } from "../../model.ts";
import { ANNOTATION_PREFIX } from "../formats.ts";
import { unreadFrom } from "../unread.ts";
import { readManifest } from "./service.ts";

/** Not every kind: a policy, for one, holds patterns for annotations, which would look like wrong values. */
const KINDS_WITH_VALUES = new Set([
  "HelmRelease",
  "Application",
  "ApplicationSet",
  "HelmChart",
  "HelmChartConfig",
  "HelmChartProxy",
  "Release",
  "ConfigMap",
  "Kustomization",
  "IstioOperator",
  "Gateway",
  "EnvoyProxy",
  "NginxIngressController",
]);

const ANNOTATION_IN_TEXT = /^[ \t]*["']?service\.beta\.kubernetes\.io\/[\w.-]+["']?:/m;

/** `document` is a values file, or a manifest. Each map of annotations is judged as part of a Service. */
export async function readHelmValues(document: Field): Promise<Resource[]> {
  const [kind, name] = [document.get("kind").value, document.get("metadata", "name").value];
  if (typeof kind !== "string" || !document.get("apiVersion").present)
    return annotationsUnder(document, "values", []);
  if (kind.endsWith("List"))
    return (await Promise.all(document.get("items").items().map(readHelmValues))).flat();
  return KINDS_WITH_VALUES.has(kind)
    ? annotationsUnder(document, typeof name === "string" ? `${kind}/${name}` : kind, [])
    : [];
}

async function annotationsUnder(field: Field, owner: string, path: readonly string[]): Promise<Resource[]> {
  const { value } = field;
  const isAnnotations = /annotations/i.test(path.at(-1) ?? "");
  if (isAnnotations && isObject(value) && Object.keys(value).some((key) => ANNOTATION_PREFIX.test(key))) {
    const valuesAt = path.findLastIndex((step) => /^values/i.test(step));
    return partialService(field, `${owner} ${path.slice(valuesAt + 1).join(".")}`);
  }
  if (typeof value === "string") {
    if (!ANNOTATION_IN_TEXT.test(value)) return [];
    try {
      const documents = await parseEmbedded(field);
      return (
        await Promise.all(
          documents.filter((one) => isObject(one.value)).map((one) => annotationsUnder(one, owner, path)),
        )
      ).flat();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return [unreadFrom(error)];
    }
  }
  const children = [...field.members(), ...field.items()];
  return (
    await Promise.all(children.map((child) => annotationsUnder(child, owner, [...path, String(child.key)])))
  ).flat();
}

/** Charts differ in whether they quote a value, so `true` is taken as "true". Null removes a chart's default. */
function partialService(annotations: Field, name: string): Resource[] {
  const scalars = annotations
    .members()
    .filter(({ value }) => value !== undefined && typeof value !== "object");
  const service = compose(annotations, {
    metadata: {
      name: "values",
      annotations: Object.fromEntries(scalars.map((one) => [one.key, one.withValue(String(one.value))])),
    },
    spec: { type: "LoadBalancer" },
  });
  return readManifest(service, "Service").map((one) => ({
    ...one,
    name,
    id: name,
    validationErrors: [],
    annotationsOnly: true,
  }));
}
