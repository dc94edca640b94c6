import { parseOutboundConfig } from "../../../cloud/azure/config/config-file.ts";
import type { OutboundRuleConfig } from "../../../cloud/azure/config/outbound-rule.ts";
import type { AzureEmulator } from "../../../emulator/azure/emulator.ts";
import type { ArmResource } from "../../../emulator/azure/state/route.ts";
import type { StringMap } from "../../../model/objects.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { ChaosOutbound } from "../cloud.ts";
import type { RandomChoices } from "../random-choices.ts";
import { MAX_STALENESS_MS } from "../workload/service.ts";
import { childrenOf, hasSucceeded, type Inventory, referenceIn, withChildren } from "./resources.ts";

const RULE = "default";
const PORTS_PER_IP = 64_000;

// Each fits the largest cluster of a run. The last needs another IP for every four nodes.
const SIZES = [
  { portsPerNode: 1024, ips: 1 },
  { portsPerNode: 1024, ips: 3 },
  { portsPerNode: 4000, ips: 2 },
  { portsPerNode: 4000, ips: "auto", maxNodes: 20 },
  { portsPerNode: 16_000, ips: "auto" },
] as const;

type Settings = (typeof SIZES)[number] & { readonly allowReduction: boolean };

/** What an outbound rule gives the nodes. */
interface Allocation {
  readonly ports: number;
  readonly addresses: readonly string[];
}

/** One managed outbound rule: the `--config` file that asks for it, and what must hold of it. */
export class AzureOutbound implements ChaosOutbound {
  readonly #emulator: AzureEmulator;
  readonly #inventory: Inventory;
  readonly #clock: Clock;
  readonly #random: RandomChoices;
  readonly #nodesWithEgress = new Set<string>();
  #settings: Settings;
  #lastAllocation: Allocation | undefined;
  /** A write that was sent under an earlier file may land until then. */
  #mayReduceUntilMs = 0;

  constructor(emulator: AzureEmulator, inventory: Inventory, clock: Clock, random: RandomChoices) {
    this.#emulator = emulator;
    this.#inventory = inventory;
    this.#clock = clock;
    this.#random = random;
    this.#settings = this.#randomSettings();
  }

  /** What a replica that starts now reads from the file. */
  rules(): OutboundRuleConfig[] {
    return parseOutboundConfig(
      JSON.stringify({ outbound: [{ name: RULE, ...this.#settings }] }),
      "weir.yaml",
    );
  }

  describe(): string {
    return `the outbound rule ${JSON.stringify(this.#settings)}`;
  }

  reconfigure(): void {
    if (this.#settings.allowReduction) this.#mayReduceUntilMs = this.#clock.nowMs() + MAX_STALENESS_MS;
    this.#settings = this.#randomSettings();
  }

  removeRule(): string | undefined {
    const balancer = this.#balancer();
    if (!balancer || !hasSucceeded(balancer) || !this.#allocation()) return undefined;
    this.#nodesWithEgress.clear();
    this.#lastAllocation = undefined;
    this.#emulator.outside.put(balancer.id, withChildren(balancer, "outboundRules", []));
    return `remove the outbound rule from ${balancer.name}`;
  }

  lostEgress(): string | undefined {
    for (const node of this.#nodeNames()) {
      if (this.#hasEgress(node)) this.#nodesWithEgress.add(node);
      else if (this.#nodesWithEgress.has(node)) return `${node} has lost its outbound rule`;
    }
    // The name of a machine that was scaled in can be given to a new one.
    for (const node of this.#nodesWithEgress) if (!this.#hasEgress(node)) this.#nodesWithEgress.delete(node);
    return undefined;
  }

  forbiddenReduction(): string | undefined {
    const balancer = this.#balancer();
    // Azure shows a write that is running or has failed, although it is not in force.
    if (balancer && !hasSucceeded(balancer)) return undefined;
    const [before, now] = [this.#lastAllocation, this.#allocation()];
    this.#lastAllocation = now;
    if (!before || this.#settings.allowReduction || this.#clock.nowMs() < this.#mayReduceUntilMs)
      return undefined;
    if (!now) return "the outbound rule was removed";
    if (now.ports < before.ports) return `the ports of each node fell from ${before.ports} to ${now.ports}`;
    const dropped = before.addresses.find((address) => !now.addresses.includes(address));
    return dropped && `the outbound rule lost the address ${dropped}`;
  }

  whyUnconverged(published: StringMap | undefined): string | undefined {
    const { portsPerNode, ips, allowReduction } = this.#settings;
    const nodes = this.#nodeNames();
    const cutOff = nodes.find((node) => !this.#hasEgress(node));
    const allocation = this.#allocation();
    if (cutOff || !allocation) return `${cutOff ?? "the cluster"} has no outbound rule`;
    const { ports, addresses } = allocation;
    if (allowReduction ? ports !== portsPerNode : ports < portsPerNode)
      return `each node has ${ports} SNAT ports, not ${portsPerNode}`;
    const size = "maxNodes" in this.#settings ? this.#settings.maxNodes : nodes.length;
    const wanted = ips === "auto" ? Math.ceil(((size + Math.ceil(size / 10)) * ports) / PORTS_PER_IP) : ips;
    if (allowReduction && ips !== "auto" ? addresses.length !== wanted : addresses.length < wanted)
      return `the outbound rule has ${addresses.length} IPs, not ${wanted}`;
    const made = this.#inventory("publicIPAddresses").filter(isOutbound);
    if (allowReduction && made.length > addresses.length) return "an unused outbound IP is left";
    const listed = published?.[RULE]?.split(",").sort();
    return String(listed) === String(addresses)
      ? undefined
      : `the egress ConfigMap lists [${listed ?? ""}], not [${addresses}]`;
  }

  #randomSettings(): Settings {
    const size = this.#random.pick<(typeof SIZES)[number]>(SIZES);
    return { ...size, allowReduction: this.#random.chance(0.3) };
  }

  #nodeNames(): string[] {
    return this.#emulator.nodes().map(({ metadata }) => metadata.name);
  }

  #hasEgress(node: string): boolean {
    return this.#emulator.egressType(node) === "outbound-rule";
  }

  #balancer(): ArmResource | undefined {
    return this.#inventory("loadBalancers").find(({ name }) => name === "kubernetes");
  }

  #allocation(): Allocation | undefined {
    const balancer = this.#balancer();
    const [rule] = childrenOf(balancer, "outboundRules");
    if (!rule) return undefined;
    const frontendIds = childrenOf(rule, "frontendIPConfigurations").map(({ id }) => id.toLowerCase());
    const ipIds = childrenOf(balancer, "frontendIPConfigurations")
      .filter(({ id }) => frontendIds.includes(id.toLowerCase()))
      .map((frontend) => referenceIn(frontend, "publicIPAddress")?.toLowerCase());
    const addresses = this.#inventory("publicIPAddresses")
      .filter(({ id }) => ipIds.includes(id.toLowerCase()))
      .map(({ properties }) => String(properties.ipAddress));
    return { ports: Number(rule.properties.allocatedOutboundPorts), addresses: addresses.sort() };
  }
}

/** Whether Weir made it for an outbound rule, which outlives the Services. */
export function isOutbound({ name }: ArmResource): boolean {
  return name.startsWith("weir-outbound-");
}
