// What the stock controller would change if it took the unclassed Services back. The dry run warns of each.

import type { Notice } from "../../controller/provider.ts";
import { groupBy } from "../../model/collections.ts";
import { CLUSTER_UID_TAG } from "../../model/placement.ts";
import type { Frontend } from "./client/types.ts";
import type { DesiredState, ManagedService } from "./desired/state.ts";
import type { NetworkState } from "./observed/state.ts";
import { usualIpPath } from "./plan/public-ip.ts";
import { annotationKey } from "./rules/annotations.ts";
import { familySuffix, frontendName, namePrefixIn } from "./rules/names.ts";
import { lastSegment, resourceId, sameId } from "./rules/resource-id.ts";
import { isSystemTag } from "./rules/tags.ts";

export function handBackNotices(desired: DesiredState, network: NetworkState): Notice[] {
  return [...poolTypeNotices(desired, network), ...uidTagNotices(desired), ...nameNotices(desired, network)];
}

/** The stock controller empties a pool that is not of its file's type, to migrate it, and traffic stops meanwhile. */
function poolTypeNotices({ config, balancers }: DesiredState, network: NetworkState): Notice[] {
  const stock = [...balancers.values()].filter(
    ({ placement, sku }) => placement === "stock" && sku === "Standard",
  );
  const hasIpPool = stock
    .flatMap(({ id }) => network.balancers.get(id)?.properties.backendAddressPools ?? [])
    .some(({ properties }) =>
      properties.loadBalancerBackendAddresses?.some((each) => each.properties?.ipAddress),
    );
  const mayMakeOne = stock.length > 0 && config.poolType !== "nic";
  if (config.stockPoolType === "ip" || !(hasIpPool || mayMakeOne)) return [];
  const line = `"loadBalancerBackendPoolConfigurationType": "${hasIpPool ? "nodeIP" : "nodeIPConfiguration"}"`;
  const cause = `${hasIpPool ? "Unclassed Services are on" : "Weir may give a new balancer"} an IP pool. After a hand-back, the stock controller would empty it to make it NIC-based.`;
  const remedy = hasIpPool
    ? `Before you hand back, set ${line} in the stock controller's cloud config.`
    : `To keep to NIC pools, set ${line} in the cloud config, and do not pass --pool-type ip.`;
  return [{ code: "PoolTypeDiffersFromStock", cause, remedy }];
}

function uidTagNotices({ config: { systemTags } }: DesiredState): Notice[] {
  if (!systemTags || isSystemTag(CLUSTER_UID_TAG, systemTags)) return [];
  const cause = `After a hand-back, the stock controller would remove the tag ${CLUSTER_UID_TAG} from what Weir has created, since systemTags lacks it.`;
  return [{ code: "SystemTagsLackUidTag", cause, remedy: "Add weir- to systemTags in the cloud config." }];
}

/** The stock controller replaces a Service's frontend or public IP if it would have given it another name. */
function nameNotices(desired: DesiredState, network: NetworkState): Notice[] {
  const frontendsInUse = [...network.balancers.values()].flatMap(({ properties }) => {
    // A frontend that only other Services still use is no longer the concern of the one that it is named after.
    const used = new Set(
      properties.loadBalancingRules?.flatMap(({ name, properties: rule }) => {
        const frontend = lastSegment(rule.frontendIPConfiguration?.id ?? "").toLowerCase();
        return namePrefixIn(name, "stock") === namePrefixIn(frontend, "stock") ? frontend : [];
      }),
    );
    return (properties.frontendIPConfigurations ?? []).filter(({ name }) => used.has(name.toLowerCase()));
  });
  const byPrefix = groupBy(frontendsInUse, ({ name }) => namePrefixIn(name, "stock"));
  return desired.services
    .filter(({ placement, intent }) => placement === "stock" && intent === "ensure")
    .flatMap((service) =>
      (byPrefix.get(service.namePrefix) ?? []).flatMap(
        (one) => nameNotice(desired, network, service, one) ?? [],
      ),
    );
}

function nameNotice(
  desired: DesiredState,
  { publicIps }: NetworkState,
  service: ManagedService,
  { name, properties }: Frontend,
): Notice | undefined {
  const { requests, subnet } = service.spec;
  const notice = (what: string, remedy: string): Notice => ({
    code: "NameDiffersFromStock",
    cause: `Service ${service.fullName}: after a hand-back, the stock controller would replace ${what}.`,
    remedy,
  });
  const ipId = properties.publicIPAddress?.id;
  const ip = ipId === undefined ? undefined : publicIps.get(resourceId(ipId));
  const request = requests.find(({ family }) => family === (ip?.properties.publicIPAddressVersion ?? "IPv4"));
  const isChosenByName = request !== undefined && (request.ipName ?? request.address) === undefined;
  if (ip && isChosenByName && !sameId(usualIpPath(desired, service, request), ip.id)) {
    return notice(
      `the public IP ${ip.name}, and the address with it`,
      `To keep the address, first name that IP in the annotation ${annotationKey("pip-name")}, or its -ipv6 form.`,
    );
  }
  const usualNames = requests.map(
    ({ family }) => frontendName(service.namePrefix, subnet) + familySuffix(family, requests.length > 1),
  );
  if (usualNames.some((usual) => sameId(usual, name))) return undefined;
  return notice(
    `the frontend ${name}. The address stays, but a Private Link service on it is deleted and created again`,
    "Hand back at a time when its connections may be cut, and have Private Link consumers connect again.",
  );
}
