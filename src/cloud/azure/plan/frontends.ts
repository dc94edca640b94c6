import type { Frontend, PublicIp } from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { isChanging } from "../observed/state.ts";
import type { AddressRequest } from "../rules/addressing.ts";
import { familySuffix, firstFreeName, frontendName, subnetPath } from "../rules/names.ts";
import { resourceId, sameId } from "../rules/resource-id.ts";
import { otherBalancersOfKind } from "./address-moves.ts";
import type { FrontendAllocator } from "./allocator.ts";
import {
  type BalancerSet,
  type BalancerView,
  balancerOf,
  type DesiredFrontend,
  isUsedByOthers,
  type ObservedFrontend,
  observedFrontend,
} from "./balancer-set.ts";
import { type BlockingReason, waiting } from "./blocking-reason.ts";
import { type IpWrite, lostAddress, planPublicIp } from "./public-ip.ts";
import { ruleSpecOf } from "./security/rule-spec.ts";

/** One frontend for each of the Service's IP families. */
export function chooseFrontends(
  set: BalancerSet,
  service: ManagedService,
  allocator: FrontendAllocator,
): { frontends: DesiredFrontend[]; ipWrites: IpWrite[]; blocker?: BlockingReason | undefined } {
  const { requests, internal } = service.spec;
  if (internal) {
    return { frontends: requests.map((one) => privateFrontend(set, service, one, allocator)), ipWrites: [] };
  }
  const frontends: DesiredFrontend[] = [];
  const ipWrites: IpWrite[] = [];
  let blocker: BlockingReason | undefined;
  for (const request of requests) {
    const planned = planPublicIp(set, service, request);
    if (planned.kind !== "chosen") return { frontends, ipWrites, blocker: planned };
    const { ip, write } = planned;
    const labelTaken = allocator.allocateDnsLabel(service, ip);
    if (labelTaken) return { frontends, ipWrites, blocker: labelTaken };
    if (write) ipWrites.push(write);
    if (write || isChanging(ip)) blocker = waiting(ip.id);
    frontends.push(publicFrontend(set, service, request, ip, allocator));
  }
  return { frontends, ipWrites, blocker };
}

function publicFrontend(
  set: BalancerSet,
  service: ManagedService,
  request: AddressRequest,
  ip: PublicIp,
  allocator: FrontendAllocator,
): DesiredFrontend {
  const pin = resourceId(ip.id);
  const known =
    reusedFrontend(balancerOf(set, service).frontendsByAddress.get(pin), pin) ?? allocator.frontendAt(pin);
  if (known) return known;
  const name = freeFrontendName(set, service, request, allocator);
  const resource = { name, properties: { publicIPAddress: { id: ip.id } } };
  return { ...observedFrontend(resource, set.observed), family: request.family, isNew: true, pin };
}

function privateFrontend(
  set: BalancerSet,
  service: ManagedService,
  request: AddressRequest,
  allocator: FrontendAllocator,
): DesiredFrontend {
  const balancer = balancerOf(set, service);
  const { config } = set.desired;
  const { zones } = set.observed;
  const subnetId = subnetPath(config, service.spec.subnet);
  const own = ownPrivateFrontend(balancer, service, request, subnetId);
  // On a move between two internal balancers, it takes its published address along.
  const carried = (own ? [] : otherBalancersOfKind(set, service))
    .map((other) => ownPrivateFrontend(other, service, request, subnetId)?.address)
    .find((address = "") => service.published.includes(address));
  const pin = request.address ?? carried ?? lostAddress(set, service, request);
  const known =
    pin === undefined
      ? reusedFrontend(own, pin)
      : (reusedFrontend(balancer.frontendsByAddress.get(pin), pin) ?? allocator.frontendAt(pin));
  if (known) return known;
  const name = freeFrontendName(set, service, request, allocator);
  const replaced = balancer.frontends.get(name.toLowerCase())?.resource;
  const resource: Frontend = {
    name,
    // Azure does not let a frontend's zones change.
    zones: replaced ? replaced.zones : balancer.sku === "Standard" && zones.length > 0 ? zones : undefined,
    properties: {
      subnet: { id: subnetId },
      privateIPAddressVersion: request.family,
      privateIPAllocationMethod: pin === undefined ? "Dynamic" : "Static",
      privateIPAddress: pin,
    },
  };
  // Until Azure has assigned a private address it may be anyone's, so no security rule may name it.
  return { ...observedFrontend(resource, set.observed), address: undefined, isNew: true, pin };
}

function reusedFrontend(
  frontend: ObservedFrontend | undefined,
  pin: string | undefined,
): DesiredFrontend | undefined {
  if (!frontend) return undefined;
  // Every plan does this for every Service, and a spread that adds fields takes many times as long.
  const { resource, key, family, address, ipId } = frontend;
  return { resource, key, family, address, ipId, isNew: false, pin };
}

function ownPrivateFrontend(
  balancer: BalancerView,
  { namePrefix, spec, published }: ManagedService,
  { family }: AddressRequest,
  subnetId: string,
): ObservedFrontend | undefined {
  const own = balancer.frontendsByPrefix.get(namePrefix)?.filter((one) => one.family === family) ?? [];
  const inSubnet = own.filter(({ resource }) => sameId(resource.properties.subnet?.id, subnetId));
  // A Service that names no subnet stays where it is when the cluster's default subnet changes.
  const inFormerDefault = ({ key }: ObservedFrontend): boolean =>
    spec.subnet === undefined && key.replace(/-ipv6$/, "") === namePrefix;
  return (
    inSubnet.find(({ address = "" }) => published.includes(address)) ??
    inSubnet[0] ??
    own.find(inFormerDefault)
  );
}

/** A frontend under the usual name is replaced in place, unless it is still needed as it is. */
function freeFrontendName(
  set: BalancerSet,
  service: ManagedService,
  { family }: AddressRequest,
  allocator: FrontendAllocator,
): string {
  const balancer = balancerOf(set, service);
  const base = frontendName(service.namePrefix, service.spec.subnet);
  return firstFreeName(base + familySuffix(family, service.spec.requests.length > 1), base, (name) => {
    const frontend = balancer.frontends.get(name.toLowerCase());
    if (!frontend) return true;
    const isShared =
      isUsedByOthers(balancer, frontend, service) || allocator.isPinnedByOthers(frontend, service);
    return frontend.family === family && !isShared && !identifiesSecurityRules(set, service, frontend);
  });
}

/** Stock security rules do not name their Service, so a frontend can be all that shows whose they are. */
function identifiesSecurityRules(
  { securityGroup, placement }: BalancerSet,
  service: ManagedService,
  { address = "", ipId }: ObservedFrontend,
): boolean {
  if (placement === "own" || ipId?.includes(service.ipNamePrefix)) return false;
  // The status also shows whose an allow rule is, since that rule goes before the status changes.
  return (securityGroup.properties.securityRules ?? [])
    .map(ruleSpecOf)
    .filter(({ destinations }) => destinations.includes(address))
    .some(({ effect }) => effect === "deny" || !service.published.includes(address));
}
