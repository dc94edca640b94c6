import { serviceFrom } from "../../../model/service.ts";
import { withQuotas } from "../../../model/size-limit.ts";
import { parseOutboundConfig } from "../config/config-file.ts";
import { DesiredStateBuilder } from "../desired/state.ts";
import { afterWrite } from "../dry-run.ts";
import { config as baseConfig, cluster, GROUP } from "../resources.test-support.ts";
import { AZURE_PREFIX } from "../rules/annotations.ts";
import { lastSegment } from "../rules/resource-id.ts";
import { AZURE_SIZE_LIMITS } from "../rules/size-limits.ts";
import { plan } from "./plan.ts";

const GROUP_ID = `${GROUP}/Microsoft.Network/networkSecurityGroups/nodes`;
const config = { ...baseConfig, securityGroupId: GROUP_ID, disableOutboundSnat: false };

/** A Service whose UID, and so whose name prefix, is its one-digit name repeated. */
export function service(
  name,
  { annotations = {}, ports = [80], published = [], intent = "ensure", due = true, ...spec } = {},
) {
  const prefixed = Object.entries(annotations).map(([key, value]) => [AZURE_PREFIX + key, value]);
  const object = {
    metadata: { name, namespace: "default", uid: name.repeat(32), annotations: Object.fromEntries(prefixed) },
    spec: {
      type: "LoadBalancer",
      ipFamilies: ["IPv4"],
      ports: ports.map((port) => ({
        name: `p${port}`,
        port,
        protocol: "TCP",
        nodePort: 30000 + Number(name) * 100 + (port % 100),
      })),
      ...spec,
    },
    status: { loadBalancer: { ingress: published.map((ip) => ({ ip })) } },
  };
  return { service: serviceFrom(object), placement: spec.loadBalancerClass ? "own" : "stock", intent, due };
}

export function desiredState(work, { nodes = 2, outbound = [], quotas = {}, ...settings } = {}) {
  const rules = parseOutboundConfig(JSON.stringify({ outbound }), "weir.yaml");
  return new DesiredStateBuilder(
    { ...config, ...settings },
    rules,
    withQuotas(AZURE_SIZE_LIMITS, quotas),
  ).build({
    cluster,
    placements: ["own", "stock"],
    work,
    services: work.map((one) => one.service),
    nodes: Array.from({ length: nodes }, (_, index) => ({
      name: `node-${index}`,
      labels: {},
      internalIps: [`10.0.0.${index + 4}`],
    })),
  });
}

export const EMPTY_CLOUD = {
  balancers: new Map(),
  securityGroups: new Map([
    [GROUP_ID.toLowerCase(), { id: GROUP_ID, name: "nodes", properties: { securityRules: [] } }],
  ]),
  publicIps: new Map(),
  privateLinkServices: new Map(),
  subnets: new Map(),
  nicPoolObstacles: new Map(),
  unreadable: new Map(),
  unanswered: new Set(),
  formerAddresses: new Map(),
  removedAtMs: new Map(),
  beforeWrites: new Map(),
  nodesInSecurityRules: new Set(),
  createdPools: new Set(),
  releasedPools: new Set(),
  unconfirmedPools: new Set(),
  needsNicPool: false,
  vmSets: new Map(),
  subnetPrefixes: [],
  zones: [],
  outbound: { otherAddresses: new Map(), scaleSets: [], subnet: undefined },
};

/** The cloud after this many plans have had all their writes applied. */
export function after(desired, start = EMPTY_CLOUD, plans = 10) {
  let observed = start;
  for (let count = 0; count < plans; count++) {
    const { writes } = plan(desired, observed);
    const firstForLock = writes.filter((write) => writes.find(({ lock }) => lock === write.lock) === write);
    observed = firstForLock.reduce(afterWrite, observed);
  }
  return observed;
}

/** The cloud with every resource of one kind changed. */
export function edited(observed, kind, change) {
  const entries = [...observed[kind]].map(([id, resource]) => [id, change(structuredClone(resource))]);
  return { ...observed, [kind]: new Map(entries.filter(([, resource]) => resource)) };
}

export const inState = (provisioningState) => (resource) => ({
  ...resource,
  properties: { ...resource.properties, provisioningState },
});

/** A plan in short: each write as `phase: action kind for owners`, and each Service's progress. */
export function summary(desired, observed, { held = [], byWrite = new Map() } = {}) {
  const { writes, statuses } = plan(desired, observed, { held: new Set(held), byWrite });
  const describeWrite = ({ phase, kind, before, after, owners }) => {
    const names = owners.map(({ displayName }) => lastSegment(displayName)).join(" ");
    return `${phase}: ${!after ? "delete" : before ? "update" : "create"} ${kind}${names && ` for ${names}`}`;
  };
  const describeProgress = ({ progress: { kind, on, failure } }) =>
    [kind, failure?.code ?? on?.split("/").at(-2)].filter(Boolean).join(" ");
  return { writes: writes.map(describeWrite), services: statuses.map(describeProgress) };
}
