import type { IpFamily, ServiceObject, ServicePortObject } from "../../../model/objects.ts";
import type { Field } from "../../input/field.ts";
import { ifKnown } from "../../known.ts";
import type { ManifestService, ValidationError } from "../../model.ts";
import {
  exactly,
  MAX_PORT,
  missingSeparator,
  PROTOCOLS,
  SERVICE_TYPES,
  validateService,
} from "./service-validation.ts";

export function isManifest(document: Field): boolean {
  return (
    typeof document.get("kind").value === "string" && typeof document.get("apiVersion").value === "string"
  );
}

/** The Services that are, or may be meant as, load balancers in one object, or in a list of any depth. */
export function readManifest(object: Field, kind = object.get("kind").value): ManifestService[] {
  if (typeof kind === "string" && kind.endsWith("List")) {
    // The API server's own lists leave the kind off their items.
    const itemKind = kind.slice(0, -"List".length);
    return object
      .get("items")
      .items()
      .flatMap((item) => readManifest(item, item.get("kind").value ?? itemKind));
  }
  const lost = missingSeparator(object);
  // A group with a dot, such as Knative's, has a Service kind of its own. Any other version is a mistake for v1.
  const isService =
    typeof kind === "string" &&
    /^service$/i.test(kind) &&
    !/\..*\//.test(textOf(object.get("apiVersion")) ?? "");
  const type = textOf(object.get("spec", "type")) ?? "ClusterIP";
  const isOtherType = SERVICE_TYPES.some((other) => other !== "LoadBalancer" && other === type);
  if (isService && !isOtherType)
    return [readService(object, [...(lost ? [lost] : []), ...validateService(object)])];
  return lost
    ? [readService(object.withValue({ metadata: { name: textOf(object.get("metadata", "name")) } }), [lost])]
    : [];
}

/** Holds what the API server would keep, so a field with a misspelt name is left out. */
function readService(service: Field, validationErrors: readonly ValidationError[]): ManifestService {
  const metadata = (key: string): Field => exactly(service, "metadata", key);
  const spec = (key: string): Field => exactly(service, "spec", key);
  const object: ServiceObject = {
    metadata: {
      name: textOf(metadata("name")) ?? "",
      namespace: textOf(metadata("namespace")),
      annotations: annotationsOf(metadata("annotations")),
    },
    spec: {
      type: "LoadBalancer",
      ports: spec("ports").items().flatMap(portOf),
      loadBalancerClass: textOf(spec("loadBalancerClass")),
      loadBalancerIP: textOf(spec("loadBalancerIP")),
      loadBalancerSourceRanges: textsOf(spec("loadBalancerSourceRanges")),
      allocateLoadBalancerNodePorts: ifKnown(spec("allocateLoadBalancerNodePorts").flag()),
      externalTrafficPolicy: spec("externalTrafficPolicy").value === "Local" ? "Local" : "Cluster",
      healthCheckNodePort: ifKnown(spec("healthCheckNodePort").count()),
      sessionAffinity: spec("sessionAffinity").value === "ClientIP" ? "ClientIP" : "None",
      ipFamilies: familiesOf(spec),
    },
  };
  const name = `${object.metadata.namespace ?? "default"}/${object.metadata.name}`;
  return {
    kind: "service",
    name,
    id: name,
    position: metadata("name"),
    dialect: "kubernetes",
    // Only a controller writes an address into the status.
    isDeployed: service.get("status", "loadBalancer", "ingress", 0).present,
    object,
    validationErrors,
    positionOf: (...path) => service.get(...path),
  };
}

function annotationsOf(annotations: Field): Record<string, string> {
  const entries = annotations
    .members()
    .map(({ key, value = "" }) => [key, typeof value === "object" ? "" : String(value)]);
  return Object.fromEntries(entries);
}

function portOf(entry: Field): ServicePortObject[] {
  const at = (key: string): Field => exactly(entry, key);
  const port = ifKnown(at("port").count());
  const protocol = PROTOCOLS.find((known) => known === (at("protocol").text() ?? "TCP"));
  if (!port || port > MAX_PORT || !protocol) return [];
  const [name, appProtocol] = [textOf(at("name")), textOf(at("appProtocol"))];
  return [{ name, protocol, appProtocol, port, nodePort: ifKnown(at("nodePort").count()) }];
}

/** With a dual-stack policy and no list, the API server fills in both families. */
function familiesOf(spec: (key: string) => Field): IpFamily[] {
  const listed = textsOf(spec("ipFamilies")).filter((family) => family === "IPv4" || family === "IPv6");
  const isDual = /DualStack$/.test(textOf(spec("ipFamilyPolicy")) ?? "");
  // With none listed it takes the cluster's family, and an IPv6 address shows which that is.
  if (listed.length === 0 && textOf(spec("loadBalancerIP"))?.includes(":")) listed.push("IPv6");
  return [...new Set<IpFamily>(isDual ? [...listed, "IPv4", "IPv6"] : listed)];
}

function textsOf(list: Field): string[] {
  return list.items().map((item) => textOf(item) ?? "");
}

function textOf(field: Field): string | undefined {
  return ifKnown(field.text());
}
