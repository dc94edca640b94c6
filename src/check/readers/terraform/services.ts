// Services that the kubernetes and helm providers create, rearranged as manifests.

import { addTo } from "../../../model/collections.ts";
import { compose, type FieldTree, mapItems } from "../../input/compose.ts";
import { type Field, isObject } from "../../input/field.ts";
import { isUnknown } from "../../known.ts";
import type { Resource } from "../../model.ts";
import { ANNOTATION_PREFIX } from "../formats.ts";
import { readManifest } from "../manifests/service.ts";
import type { ResourceBlock } from "./block.ts";

/** Annotations by name. The providers turn every value into text. */
type Annotations = readonly (readonly [string, Field])[];

export function readKubernetesService(block: ResourceBlock): Resource[] {
  const spec = block.values.get("spec", 0);
  if (spec.get("type").value !== "LoadBalancer") return [];
  const written = block.values.get("metadata", 0, "annotations");
  // State holds empty text or 0 for what is not set.
  const given = (parent: Field, key: string): Field => {
    const field = block.optional(parent.get(key));
    return field.value === "" || field.value === 0 ? field.withValue(undefined) : field;
  };
  const number = (port: Field, key: string): Field => port.get(key).withValue(given(port, key).integer());
  const manifestSpec = compose(spec, {
    type: spec.get("type"),
    ports: mapItems(spec.get("port"), (port) => ({
      name: given(port, "name"),
      protocol: given(port, "protocol"),
      appProtocol: given(port, "app_protocol"),
      port: number(port, "port"),
      nodePort: number(port, "node_port"),
    })),
    loadBalancerClass: given(spec, "load_balancer_class"),
    loadBalancerIP: given(spec, "load_balancer_ip"),
    loadBalancerSourceRanges: given(spec, "load_balancer_source_ranges"),
    allocateLoadBalancerNodePorts: given(spec, "allocate_load_balancer_node_ports"),
    externalTrafficPolicy: given(spec, "external_traffic_policy"),
    sessionAffinity: given(spec, "session_affinity"),
    ipFamilies: given(spec, "ip_families"),
    ipFamilyPolicy: given(spec, "ip_family_policy"),
  });
  const isWhole = !hasUnknown(manifestSpec) && !hasUnknown(written);
  return service(block, entriesOf(written), isWhole ? manifestSpec : undefined);
}

/** For `kubernetes_manifest` and `kubectl_manifest`, which pass an object on as it is. */
export function readManifestResource(block: ResourceBlock): Resource[] {
  const object = block.values.get("manifest").or(block.values.get("yaml_body"));
  if (object.get("kind").value !== "Service" || object.get("spec", "type").value !== "LoadBalancer")
    return [];
  const spec = object.get("spec");
  const annotations = object.get("metadata", "annotations");
  return service(
    block,
    entriesOf(annotations),
    hasUnknown(spec) || hasUnknown(annotations) ? undefined : spec,
  );
}

/** Each map of annotations in its `values` and `set` arguments is judged as part of a Service. */
export function readHelmRelease(block: ResourceBlock): Resource[] {
  const byPath = new Map<string, (readonly [string, Field])[]>();
  const search = (field: Field, path: string): void => {
    if (/annotations$/i.test(path)) for (const entry of entriesOf(field)) addTo(byPath, path, entry);
    else for (const member of field.members()) search(member, `${path}.${member.key}`);
  };
  for (const values of block.values.get("values").items()) search(values, "");
  for (const setting of block.values.get("set").items()) {
    const [, path, name] = /^(.*annotations)\.(.+)$/i.exec(String(setting.get("name").value)) ?? [];
    // Without backslashes, Helm takes the dots in an annotation's name for nesting.
    if (name?.includes("\\.")) addTo(byPath, `.${path}`, [name.replace(/[\\"]/g, ""), setting.get("value")]);
  }
  return [...byPath.values()]
    .filter((annotations) => annotations.some(([name]) => ANNOTATION_PREFIX.test(name)))
    .flatMap((annotations) => service(block, annotations, undefined));
}

/** Without a spec, only the annotations that are known are judged. */
function service(
  { values, meta }: ResourceBlock,
  annotations: Annotations,
  spec: FieldTree | undefined,
): Resource[] {
  const known = annotations.filter(([, { value }]) => value !== undefined && typeof value !== "object");
  const manifest = compose(values, {
    metadata: {
      name: values.withValue("service"),
      annotations: Object.fromEntries(
        known.map(([name, field]) => [name, field.withValue(String(field.value))]),
      ),
    },
    spec: spec ?? { type: "LoadBalancer" },
  });
  const partial = spec ? {} : { validationErrors: [], annotationsOnly: true };
  return readManifest(manifest, "Service").map((one) => ({
    ...one,
    ...meta,
    dialect: one.dialect,
    ...partial,
  }));
}

function entriesOf(map: Field): Annotations {
  return map.members().map((member) => [String(member.key), member]);
}

function hasUnknown(field: Field): boolean {
  if (isUnknown(field.value)) return true;
  return (isObject(field.value) ? field.members() : field.items()).some(hasUnknown);
}
