// Which of several balancers each unclassed Service and each node belongs on. The choices are cloud-provider-azure's.
// They are stored nowhere but in the cloud: a Service is where its rules are, and a node is where its address is.

import type { Notice } from "../../../controller/provider.ts";
import { unique } from "../../../model/collections.ts";
import { awaitingChange, type Failure } from "../../../model/failure.ts";
import { selects } from "../../../model/label-selector.ts";
import { type DesiredState, type ManagedService, pinsOf } from "../desired/state.ts";
import type { ObservedState } from "../observed/state.ts";
import { CONFIGURATIONS_ANNOTATION, CONFIGURATIONS_KEY, MODE_ANNOTATION } from "../rules/balancer-request.ts";
import { type ResourceId, sameId } from "../rules/resource-id.ts";
import {
  type BalancerPair,
  balancerPairsOf,
  isInUse,
  pairNotices,
  servesUnclassed,
} from "./balancer-pairs.ts";
import { type BalancerView, frontendsOf } from "./balancer-set.ts";
import { assignNodes } from "./node-assignment.ts";
import { addressOf, idOf } from "./public-ip.ts";

/** The desired state with each Service on its balancer, and each balancer with its nodes. */
export function chooseBalancers(
  desired: DesiredState,
  observed: ObservedState,
): { desired: DesiredState; notices: Notice[] } {
  const pairs = balancerPairsOf(desired, observed);
  // A list whose every entry is skipped gives no pair, and must still be reported.
  if (pairs.length === 0)
    return { desired, notices: servesUnclassed(desired) ? pairNotices(desired, []) : [] };
  const inUse = pairs.filter(isInUse);
  const present = assignNodes(desired, observed, inUse);
  // Nodes move only to a balancer that exists, but a Service is counted against the nodes that it will have.
  const future = inUse.length === pairs.length ? present : assignNodes(desired, observed, pairs);

  const balancers = new Map(desired.balancers);
  for (const pair of pairs) {
    const backends = (inUse.includes(pair) ? present : future).backends.get(pair);
    for (const { id, path, placement, internal, sku, securityGroupId } of [pair.public, pair.internal]) {
      const vmSet = sku === "Basic" ? pair.primaryVmSet : undefined;
      balancers.set(id, { id, path, placement, internal, sku, securityGroupId, backends, vmSet });
    }
  }
  const hasNodes = ({ IPv4, IPv6 } = desired.backends): boolean => IPv4.size + IPv6.size > 0;
  const withNodes = new Set(pairs.filter((pair) => hasNodes(future.backends.get(pair))));
  const chooser = new BalancerChooser(desired, observed, pairs, withNodes);
  const services = desired.services.map((one) => (one.placement === "stock" ? chooser.place(one) : one));
  return {
    desired: { ...desired, balancers, services },
    notices: [...pairNotices(desired, pairs), ...future.notices],
  };
}

/** Places Services one after another, oldest first. */
class BalancerChooser {
  readonly #desired: DesiredState;
  readonly #pairs: readonly BalancerPair[];
  readonly #withNodes: ReadonlySet<BalancerPair>;
  readonly #ipIdsByAddress = new Map<string, ResourceId>();
  /** The rules that this plan adds to each balancer. */
  readonly #addedRules = new Map<BalancerView, number>();
  /** Where this plan has put each pinned address that is on no balancer yet. */
  readonly #pairsByPin = new Map<string, BalancerPair>();

  constructor(
    desired: DesiredState,
    { publicIps }: ObservedState,
    pairs: readonly BalancerPair[],
    withNodes: ReadonlySet<BalancerPair>,
  ) {
    this.#desired = desired;
    this.#pairs = pairs;
    this.#withNodes = withNodes;
    for (const ip of desired.inUse.pinned.size > 0 ? publicIps.values() : [])
      this.#ipIdsByAddress.set(addressOf(ip) ?? "", idOf(ip));
  }

  place(service: ManagedService): ManagedService {
    const used = this.#pairsUsedBy(service);
    const stay = (refusal?: Failure): ManagedService => {
      const balancerId = used[0] ? balancerIn(used[0], service).id : service.balancerId;
      return { ...service, balancerId, refusal };
    };
    if (service.mode !== "ensure" || service.refusal) return stay(service.refusal);
    // The stock controller places a Service on Basic afresh when it changes between public and internal.
    const current = used.filter(
      (pair) => pair.public.sku === "Standard" || frontendsOf(balancerIn(pair, service), service).length > 0,
    );
    const verdicts = new Map(this.#pairs.map((pair) => [pair, whyIneligible(pair, service, current)]));
    const eligible = preferringSelectors(this.#pairs.filter((pair) => !verdicts.get(pair)));
    if (eligible.length === 0) return stay(noEligibleBalancer(service, verdicts));

    const pins = pinsOf(this.#desired.config, service.spec).map(
      (pin) => this.#ipIdsByAddress.get(pin) ?? pin,
    );
    const holder = pins.map((pin) => this.#holderOf(pin, service)).find(Boolean);
    if (holder && !eligible.includes(holder)) return stay(pinnedElsewhere(holder, verdicts.get(holder)));
    const kept = holder ?? current.find((pair) => eligible.includes(pair));
    const [chosen, ...others] = kept ? [kept] : this.#emptiestFirst(eligible, service);
    if (!chosen) return stay();
    const obstacle = used.includes(chosen) ? undefined : this.#whyCannotMove(service, used, chosen);
    if (obstacle) return stay(obstacle);
    for (const pin of pins) this.#pairsByPin.set(pin, chosen);
    const balancer = balancerIn(chosen, service);
    if (!balancer.rulesByPrefix.has(service.namePrefix)) {
      const { ports, requests } = service.spec;
      this.#addedRules.set(balancer, (this.#addedRules.get(balancer) ?? 0) + ports.length * requests.length);
    }
    // Services that pin one address must all go the same way.
    const fallbackIds = pins.length > 0 ? [] : others.map((pair) => balancerIn(pair, service).id);
    return { ...service, balancerId: balancer.id, fallbackIds };
  }

  /** More than one while it moves. The one that serves its published address comes first. */
  #pairsUsedBy(service: ManagedService): BalancerPair[] {
    const { namePrefix, published, spec } = service;
    const hasRules = (balancer: BalancerView): boolean => balancer.rulesByPrefix.has(namePrefix);
    const isPublished = (balancer: BalancerView): boolean =>
      frontendsOf(balancer, service).some(({ address = "" }) => published.includes(address));
    const hasRulesOfItsKind = this.#pairs.some((pair) => hasRules(balancerIn(pair, service)));
    const rank = (pair: BalancerPair): number => {
      const [own, other] = spec.internal ? [pair.internal, pair.public] : [pair.public, pair.internal];
      if (hasRules(own)) return isPublished(own) ? 4 : 3;
      // A frontend that other Services still use can bear its name long after it has left. It returns to that one
      // only when it changes between public and internal, which gives it its old address back.
      const hasFrontend = own.frontendsByPrefix
        .get(namePrefix)
        ?.some(({ key }) => !hasRulesOfItsKind || !own.rulesByFrontend.has(key));
      return hasFrontend ? 2 : Number(hasRules(other));
    };
    return this.#pairs.filter((pair) => rank(pair) > 0).sort((a, b) => rank(b) - rank(a));
  }

  #holderOf(pin: string, service: ManagedService): BalancerPair | undefined {
    return (
      this.#pairs.find((pair) => balancerIn(pair, service).frontendsByAddress.has(pin)) ??
      this.#pairsByPin.get(pin)
    );
  }

  /** A Service gives up its old balancer before it has the new one, so it leaves only for one that can serve it. */
  #whyCannotMove(
    service: ManagedService,
    used: readonly BalancerPair[],
    to: BalancerPair,
  ): Failure | undefined {
    if (!used.some((pair) => balancerIn(pair, service).rulesByPrefix.has(service.namePrefix)))
      return undefined;
    const { sku, resource } = balancerIn(to, service);
    if (sku === "Basic" && !resource) {
      return cannotMove(
        to,
        "it does not exist, and Azure refuses to create Basic load balancers",
        `Remove the annotation ${MODE_ANNOTATION}, or name a VM set that has a load balancer.`,
      );
    }
    if (this.#hasNodesFor(to, service)) return undefined;
    return cannotMove(
      to,
      "no node serves it",
      `Add nodes to its primaryVMSet, or correct its entry in ${CONFIGURATIONS_KEY}.`,
    );
  }

  #hasNodesFor(pair: BalancerPair, service: ManagedService): boolean {
    return service.hasLocalPools || this.#withNodes.has(pair);
  }

  /**
   * By number of rules, and an empty balancer before one that is yet to be made. Those that could not serve are left
   * out, unless none could.
   */
  #emptiestFirst(pairs: readonly BalancerPair[], service: ManagedService): BalancerPair[] {
    const rulesOn = (balancer: BalancerView): number =>
      (balancer.resource?.properties.loadBalancingRules?.length ?? 0) + (this.#addedRules.get(balancer) ?? 0);
    const isAbsent = (balancer: BalancerView): number =>
      Number(!balancer.resource && !this.#addedRules.has(balancer));
    const compare = (a: BalancerView, b: BalancerView): number =>
      rulesOn(a) - rulesOn(b) || isAbsent(a) - isAbsent(b);
    const canServe = (pair: BalancerPair): boolean =>
      !balancerIn(pair, service).isForeign && this.#hasNodesFor(pair, service);
    return (pairs.some(canServe) ? pairs.filter(canServe) : [...pairs]).sort((a, b) =>
      compare(balancerIn(a, service), balancerIn(b, service)),
    );
  }
}

function balancerIn(pair: BalancerPair, { spec }: ManagedService): BalancerView {
  return spec.internal ? pair.internal : pair.public;
}

const NOT_ASKED_FOR = "is not among those that the Service asks for";

/** The reason, as the rest of a sentence that begins with the pair's name. */
function whyIneligible(
  pair: BalancerPair,
  { spec: { balancer: asked }, labels, namespaceLabels = {} }: ManagedService,
  used: readonly BalancerPair[],
): string | undefined {
  const isUsed = used.includes(pair);
  if (pair.public.sku === "Basic") {
    if (typeof asked.vmSet === "object")
      return sameId(asked.vmSet.name, pair.primaryVmSet) ? undefined : NOT_ASKED_FOR;
    return isUsed || (asked.vmSet === "any" ? pair.allowsPlacement : pair.isDefault)
      ? undefined
      : NOT_ASKED_FOR;
  }
  if (asked.configurations && !asked.configurations.some((name) => sameId(name, pair.name)))
    return NOT_ASKED_FOR;
  if (pair.fault) return isUsed ? undefined : `has a wrong entry (${pair.fault})`;
  if (!pair.allowsPlacement && !isUsed) return "has allowServicePlacement: false";
  if (!selects(pair.serviceSelector, labels))
    return "has a serviceLabelSelector that the Service does not match";
  if (selects(pair.namespaceSelector, namespaceLabels)) return undefined;
  return "has a serviceNamespaceSelector that the Service's namespace does not match";
}

/** An entry with no selector is for the Services that no selector matches. A wrong entry's selectors are not known. */
function preferringSelectors(pairs: readonly BalancerPair[]): readonly BalancerPair[] {
  const hasSelector = (pair: BalancerPair): boolean =>
    Boolean(pair.serviceSelector ?? pair.namespaceSelector);
  return pairs.some(hasSelector) ? pairs.filter((pair) => hasSelector(pair) || pair.fault) : pairs;
}

function noEligibleBalancer(
  { spec }: ManagedService,
  verdicts: ReadonlyMap<BalancerPair, string | undefined>,
): Failure {
  const { vmSet } = spec.balancer;
  if (typeof vmSet === "object") {
    const sets = unique([...verdicts.keys()].flatMap(({ primaryVmSet }) => primaryVmSet ?? []));
    return awaitingChange({
      code: "VMSetNotFound",
      cause: `The annotation ${MODE_ANNOTATION} names ${vmSet.name}, and no node is in a scale set or availability set of that name.`,
      remedy: `Choose among ${[...sets, "__auto__"].join(", ")}.`,
    });
  }
  const reasons = [...verdicts]
    .filter(([, why]) => why !== NOT_ASKED_FOR)
    .map(([{ name }, why]) => `${name} ${why}`);
  return awaitingChange({
    code: "NoEligibleLoadBalancer",
    cause: `No load balancer may take the Service: ${reasons.join("; ")}.`,
    remedy: `Change the labels, the annotation ${CONFIGURATIONS_ANNOTATION}, or ${CONFIGURATIONS_KEY} in the cloud config.`,
  });
}

function pinnedElsewhere(
  { name }: BalancerPair,
  why = "has no selector, while another entry's matches the Service",
): Failure {
  return awaitingChange({
    code: "NoEligibleLoadBalancer",
    cause: `The address that the Service pins is on the load balancer ${name}, which ${why}.`,
    remedy: `Pin another address, or make that load balancer eligible in ${CONFIGURATIONS_KEY} or by the Service's labels.`,
  });
}

function cannotMove({ name }: BalancerPair, why: string, remedy: string): Failure {
  const cause = `The Service stays where it is. It belongs on the load balancer ${name}, but ${why}.`;
  return awaitingChange({ code: "CannotChangeLoadBalancer", cause, remedy });
}
