import { type Quotas, withQuotas } from "../../../model/size-limit.ts";
import { CachedRead } from "../../../reconcile/cached-read.ts";
import { type Clock, MINUTE_MS } from "../../../runtime/clock.ts";
import { AwsCallError } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { allPages } from "../client/wire.ts";
import { isPrefixList } from "../rules/cidr.ts";
import {
  type AccountLimit,
  type AccountLimits,
  AWS_SIZE_LIMITS,
  type AwsSizeLimitName,
} from "../rules/size-limits.ts";
import type { SecurityGroups } from "./resources.ts";

/** By their names in the answers to DescribeAccountLimits. EC2 has no such call. */
const ELB_QUOTAS: ReadonlyMap<string, AwsSizeLimitName> = new Map([
  ["classic-load-balancers", "classicLoadBalancersPerRegion"],
  ["classic-listeners", "listenersPerClassicLoadBalancer"],
  ["classic-registered-instances", "instancesPerClassicLoadBalancer"],
  ["network-load-balancers", "networkLoadBalancersPerRegion"],
  ["network-load-balancer-enis-per-vpc", "networkLoadBalancerInterfacesPerVpc"],
  ["certificates-per-network-load-balancer", "certificatesPerNetworkLoadBalancer"],
  ["target-groups", "targetGroupsPerRegion"],
  ["targets-per-target-group", "targetsPerTargetGroup"],
  ["targets-per-network-load-balancer", "targetsPerNetworkLoadBalancer"],
  ["targets-per-availability-zone-per-network-load-balancer", "targetsPerZone"],
]);

/** "Amazon VPC quotas": rules in a group times groups on an interface. */
const MAX_RULES_PER_INTERFACE = 1000;

/** Just under the time between drift checks, so that each of them sees a raised quota. */
const MAX_AGE_MS = 4 * MINUTE_MS;

/** The account's limits: as configured, or else as AWS tells them, or else the defaults. */
export class QuotaCache {
  readonly #clock: Clock;
  readonly #configured: Quotas<AwsSizeLimitName>;
  readonly #read: CachedRead<void>;
  #fromAws: Quotas<AwsSizeLimitName> = {};
  #mayNotAsk = false;
  #hasAnswer = false;
  #mostRulesSeen = 0;
  #last: { readonly groups: SecurityGroups; readonly limits: AccountLimits } | undefined;

  constructor(clock: Clock, configured: Quotas<AwsSizeLimitName> = {}) {
    this.#clock = clock;
    this.#configured = configured;
    this.#read = new CachedRead(clock);
  }

  /** A failure is not thrown, since Weir can work without the answer and need not have the permission. */
  async refresh(call: Call, notBeforeMs: number): Promise<void> {
    const read = async (): Promise<void> => {
      try {
        this.#fromAws = await readElbQuotas(call);
        this.#mayNotAsk = false;
      } catch (error) {
        if (!(error instanceof AwsCallError && error.failure.class === "permanent")) throw error;
        this.#mayNotAsk = true;
      }
      this.#hasAnswer = true;
      this.#last = undefined;
    };
    await this.#read.since(Math.min(notBeforeMs, this.#clock.nowMs() - MAX_AGE_MS), read).catch((error) => {
      if (!(error instanceof AwsCallError)) throw error;
    });
  }

  /** True until AWS has given the quotas or denied the call. The defaults are used meanwhile, and may be too low. */
  isProvisional(): boolean {
    return !this.#hasAnswer;
  }

  limits(groups: SecurityGroups): AccountLimits {
    if (this.#last?.groups !== groups) this.#last = { groups, limits: this.#limitsWith(groups) };
    return this.#last.limits;
  }

  #limitsWith(groups: SecurityGroups): AccountLimits {
    const limits: Record<AwsSizeLimitName, AccountLimit> = withQuotas(AWS_SIZE_LIMITS, {
      ...this.#fromAws,
      ...this.#configured,
    });
    for (const name of this.#mayNotAsk ? ELB_QUOTAS.values() : []) {
      if (!limits[name].isConfigured) limits[name] = { ...limits[name], mayBeHigher: true };
    }
    // The quota is the same for all groups, so one that is over the default shows that it was raised.
    for (const { rules } of groups.values()) {
      // Each family has the quota to itself, and a prefix list may be of either.
      const count = (): number =>
        rules.filter(({ source }) => !source.includes(":") && !isPrefixList(source)).length;
      if (rules.length > this.#mostRulesSeen) this.#mostRulesSeen = Math.max(this.#mostRulesSeen, count());
    }
    const rules = limits.rulesPerSecurityGroup;
    if (!rules.isConfigured && this.#mostRulesSeen > rules.max)
      limits.rulesPerSecurityGroup = { ...rules, max: this.#mostRulesSeen, mayBeHigher: true };
    // AWS raises one of these two quotas only by lowering the other.
    const perInterface = limits.securityGroupsPerInterface;
    const most = Math.max(1, Math.floor(MAX_RULES_PER_INTERFACE / limits.rulesPerSecurityGroup.max));
    if (!perInterface.isConfigured && most < perInterface.max)
      limits.securityGroupsPerInterface = { ...perInterface, max: most };
    return limits;
  }
}

export async function readElbQuotas(call: Call): Promise<Quotas<AwsSizeLimitName>> {
  const read = (api: "elb" | "elbv2") =>
    allPages(
      (Marker) => call(api, "DescribeAccountLimits", { Marker }),
      (page) => page.Limits,
    );
  const entries = (await Promise.all([read("elb"), read("elbv2")])).flat().flatMap(({ Name = "", Max }) => {
    const name = ELB_QUOTAS.get(Name);
    return name && Number(Max) >= 0 ? [[name, Number(Max)]] : [];
  });
  return Object.fromEntries(entries);
}
