// Services that the API server accepts or refuses. One test checks Weir against them, and another the real server.

import { service } from "../../check.test-support.ts";

function withMetadata(metadata) {
  const plain = service();
  return { ...plain, metadata: { ...plain.metadata, ...metadata } };
}

const port = (fields) => service({ ports: [{ port: 80, ...fields }] });
const twoPorts = (first, second) =>
  service({
    selector: { app: "web" },
    ports: [
      { name: "a", port: 80, ...first },
      { name: "b", port: 81, ...second },
    ],
  });
const sources = (...loadBalancerSourceRanges) => service({ loadBalancerSourceRanges });
const annotatedSources = (text, spec = {}) =>
  service({ annotations: { "load-balancer-source-ranges": text }, ...spec });
const LOCAL = { externalTrafficPolicy: "Local" };
const DUAL_STACK = { ipFamilyPolicy: "PreferDualStack" };

export const ACCEPTED = {
  "a plain Service": service(),
  "a name of 63 characters": withMetadata({ name: "a".repeat(63) }),
  "a generated name": withMetadata({ name: undefined, generateName: "web-" }),
  "a label value of 63 characters": withMetadata({ labels: { app: "a".repeat(63), empty: "" } }),
  "capitals in an annotation's domain": withMetadata({ annotations: { "Example.com/Key": "a b" } }),
  "a null annotation": withMetadata({ annotations: { note: null } }),
  "empty strings for choices": service({
    externalTrafficPolicy: "",
    sessionAffinity: "",
    loadBalancerIP: "",
  }),
  "port 65535": port({ port: 65_535 }),
  "a target port's name of 15 characters": port({ targetPort: "a".repeat(15) }),
  "a target port of 0": port({ targetPort: 0, nodePort: 0 }),
  "the last node port": port({ nodePort: 32_767 }),
  "an appProtocol with a domain": port({ appProtocol: "kubernetes.io/h2c" }),
  "one port for TCP and UDP": twoPorts({ nodePort: 30_080 }, { port: 80, protocol: "UDP", nodePort: 30_080 }),
  "ranges of both families, with spaces": sources(" 203.0.113.0/24", "2001:db8::/32 "),
  "a range with host bits": sources("203.0.113.7/24"),
  "annotated ranges": annotatedSources("203.0.113.0/24, 198.51.100.0/24"),
  "a bad annotation that the field overrides": annotatedSources("x", {
    loadBalancerSourceRanges: ["10.0.0.0/8"],
  }),
  "a health check port": service({ ...LOCAL, healthCheckNodePort: 30_100 }),
  "both families": service({ ...DUAL_STACK, ipFamilies: ["IPv4", "IPv6"] }),
  "an external IP": service({ externalIPs: ["203.0.113.7"] }),
  "the longest affinity": service({
    sessionAffinity: "ClientIP",
    sessionAffinityConfig: { clientIP: { timeoutSeconds: 86_400 } },
  }),
};

export const REFUSED = {
  "no name": withMetadata({ name: undefined }),
  "an empty name": withMetadata({ name: "" }),
  "a kind in small letters": { ...service(), kind: "service" },
  "a Deployment's API version": { ...service(), apiVersion: "apps/v1" },
  "a name of 64 characters": withMetadata({ name: "a".repeat(64) }),
  "a name with a capital": withMetadata({ name: "Web" }),
  "a name with a dot": withMetadata({ name: "web.shop" }),
  "a label value of 64 characters": withMetadata({ labels: { app: "a".repeat(64) } }),
  "a label value with a plus": withMetadata({ labels: { chart: "web-1.0+7" } }),
  "a label that is a number": withMetadata({ labels: { version: 1 } }),
  "a selector value with a space": service({ selector: { app: "a b" } }),
  "an annotation that is a boolean": withMetadata({ annotations: { internal: true } }),
  "an annotation key with a space": withMetadata({ annotations: { "a b": "c" } }),
  "annotations as a list": withMetadata({ annotations: ["a"] }),
  "a type in small letters": service({ type: "loadbalancer" }),
  "a policy in small letters": service({ externalTrafficPolicy: "local" }),
  "a headless Service": service({ clusterIP: "None" }),
  "a class that is no qualified name": service({ loadBalancerClass: "a b" }),
  "an empty class": service({ loadBalancerClass: "" }),
  "a quoted boolean": service({ allocateLoadBalancerNodePorts: "false" }),
  "port 65536": port({ port: 65_536 }),
  "port 0": port({ port: 0 }),
  "a quoted port": port({ port: "80" }),
  "a quoted target port": port({ targetPort: "8080" }),
  "a target port's name of 16 characters": port({ targetPort: "a".repeat(16) }),
  "a port's name with a capital": port({ name: "HTTP" }),
  "a protocol in small letters": port({ protocol: "tcp" }),
  "HTTP as a protocol": port({ protocol: "HTTP" }),
  "an appProtocol with a space": port({ appProtocol: "h 2" }),
  "an unnamed port among two": twoPorts({}, { name: undefined }),
  "one name twice": twoPorts({}, { name: "a" }),
  "one port twice": twoPorts({}, { port: 80 }),
  "one node port twice": twoPorts({ nodePort: 30_080 }, { nodePort: 30_080 }),
  "one node port for two port numbers": twoPorts({ nodePort: 30_080 }, { protocol: "UDP", nodePort: 30_080 }),
  "a range with no length": sources("203.0.113.7"),
  "a range of /33": sources("203.0.113.7/33"),
  "an empty range": sources(""),
  "ranges as one string": service({ loadBalancerSourceRanges: "10.0.0.0/8" }),
  "annotated ranges with a last comma": annotatedSources("203.0.113.0/24,"),
  "a health check port with the Cluster policy": service({ healthCheckNodePort: 30_100 }),
  "two families, single-stack": service({ ipFamilyPolicy: "SingleStack", ipFamilies: ["IPv4", "IPv6"] }),
  "two families with no policy": service({ ipFamilies: ["IPv4", "IPv6"] }),
  "one family twice": service({ ...DUAL_STACK, ipFamilies: ["IPv4", "IPv4"] }),
  "an external IP that is a name": service({ externalIPs: ["web.example.com"] }),
  "too long an affinity": service({
    sessionAffinity: "ClientIP",
    sessionAffinityConfig: { clientIP: { timeoutSeconds: 86_401 } },
  }),
  "a misspelt list of sources": service({ loadBalancerSourceRange: ["10.0.0.0/8"] }),
  "that list in other letter case": service({ loadbalancerSourceRanges: ["10.0.0.0/8"] }),
};

/** Refused as it stands, but not by every client, on every server, or once it is merged with another file. */
export const REFUSED_BY_DEFAULT = {
  "unnamed ports with no selector, as in a patch": service({ ports: [{ port: 80 }, { port: 81 }] }),
  "an unknown field": service({ selectors: { app: "web" } }),
  "a container's field in a port": port({ containerPort: 8080 }),
  "a node port below the range": port({ nodePort: 29_999 }),
  "a node port above the range": port({ nodePort: 32_768 }),
};

/** Each value of an annotation as it is typed, and whether kubectl refuses it. */
export const YAML_VALUES = [
  ["yes", true],
  ["Off", true],
  ["n", true],
  ["60", true],
  ['"yes"', false],
  ["yesterday", false],
  ["1.2.3", false],
];

export function withYamlValue(value) {
  const spec = "spec: { type: LoadBalancer, ports: [{ port: 80 }] }";
  return `apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  annotations:\n    example.com/flag: ${value}\n${spec}\n`;
}
