// The cloud's network: a namespace that routes between the client and the nodes, and that balances and filters with
// nftables. It judges the emulator and the doctor, so it and its two translators import nothing from src/.
import { setTimeout as delay } from "node:timers/promises";
import { type HealthProbe, HealthProbes } from "./health-probes.ts";
import { NetworkNamespace } from "./namespace.ts";
import { openSockets, type Protocol } from "./sockets.ts";

export const GATEWAY = "100.64.0.1";
const POLL_MS = 100;

export interface Machine {
  readonly name: string;
  readonly providerId: string;
  readonly address: string;
  /** Its link in the cloud's namespace. */
  readonly link: string;
  /** Its packet mark and routing table. */
  readonly number: number;
}

/** New connections to one frontend port go to the targets in turn. */
export interface ForwardingRule {
  readonly address: string;
  readonly protocol: Protocol;
  readonly port: number;
  /** A machine gets the packet with its destination unchanged. */
  readonly targets: readonly ({ readonly address: string; readonly port: number } | Machine)[];
  /** Replaces the client's address. */
  readonly sourceAddress?: string;
}

/** In nftables' syntax. The first rule that matches a new connection decides, and with none it is dropped. */
export interface Firewall {
  /** A frontend's address, before the load balancer; or a machine, after it. */
  readonly protects: string | Machine;
  readonly rules: readonly string[];
}

type DnsRecords = ReadonlyMap<string, readonly string[]>;

interface DataPlaneConfig {
  readonly forwarding: readonly ForwardingRule[];
  readonly firewalls: readonly Firewall[];
  /** Those that probes and translated packets come from. */
  readonly ownAddresses: readonly string[];
  readonly dnsRecords: DnsRecords;
}

/** Reads a cloud's resources, in the form that its API gives them. */
export type Translator = (
  resources: readonly object[],
  machines: readonly Machine[],
  isHealthy: (probe: HealthProbe) => boolean,
) => DataPlaneConfig;

export type DataPlane = Awaited<ReturnType<typeof startDataPlane>>;

export async function startDataPlane(
  name: string,
  machines: readonly Machine[],
  clientAddresses: readonly string[],
  readResources: () => readonly object[],
  translate: Translator,
) {
  const namespace = await NetworkNamespace.create(name);
  await namespace.shell(`ip address add ${GATEWAY} dev lo; nft -f -`, arrivalsTable(machines));
  const sockets = openSockets(namespace);
  const clientSockets = openSockets(await namespace.attach("client", "client", clientAddresses, GATEWAY));
  const probes = new HealthProbes(sockets);
  const ownAddresses = new Set<string>();
  let ruleset = "";
  let dnsRecords: DnsRecords = new Map();
  let isRunning = true;

  async function apply(config: DataPlaneConfig) {
    for (const address of config.ownAddresses.filter((one) => !ownAddresses.has(one))) {
      await namespace.shell(`ip address add ${address} dev lo`);
      ownAddresses.add(address);
    }
    const previous = ruleset;
    ruleset = cloudTable(config);
    if (ruleset !== previous) {
      // The client caches no DNS answer, so it has stopped using an address before that address stops forwarding.
      dnsRecords = recordsInBoth(dnsRecords, config.dnsRecords);
      await clientSockets.flush();
      await namespace.shell("nft -f -", ruleset);
    }
    ({ dnsRecords } = config);
  }

  const following = (async () => {
    while (isRunning) {
      await apply(translate(readResources(), machines, probes.isHealthy));
      probes.stopUnused();
      await delay(POLL_MS);
    }
    probes.stopUnused();
  })();

  return {
    namespace,
    sockets,
    clientSockets,
    ruleset: () => ruleset,
    owns: (address: string) => ownAddresses.has(address),
    /** What DNS answers now. An address stands for itself. */
    resolve: (host: string) => dnsRecords.get(host) ?? (/^[\d.]+$/.test(host) ? [host] : []),
    async attachMachine({ address, link, number }: Machine) {
      const machine = await namespace.attach(link, link, [address], GATEWAY);
      await namespace.shell(`ip rule add fwmark ${number} table ${number}
        ip route add default via ${address} dev ${link} onlink table ${number}`);
      return machine;
    },
    /** By the client's port, the machine that each connection so far was delivered to. */
    async arrivals() {
      const { nftables } = JSON.parse(await namespace.shell("nft --json list table ip arrivals"));
      const portsAt = (link: string) => nftables.find(({ set }) => set?.name === link).set.elem ?? [];
      return new Map<number, Machine>(
        machines.flatMap((one) => portsAt(one.link).map((port) => [port, one])),
      );
    },
    stop() {
      isRunning = false;
      return following;
    },
  };
}

function recordsInBoth(before: DnsRecords, after: DnsRecords): DnsRecords {
  return new Map(
    [...before].map(([name, addresses]) => [name, addresses.filter((one) => after.get(name)?.includes(one))]),
  );
}

/** Its chain runs after the firewalls. */
function arrivalsTable(machines: readonly Machine[]) {
  const record = ({ link }: Machine, protocol: Protocol) =>
    `iifname client oifname ${link} meta l4proto ${protocol} add @${link} { ct original proto-src }`;
  return `table ip arrivals {
    ${machines.map(({ link }) => `set ${link} { type inet_service; flags dynamic; size 65535; }`).join("\n")}
    chain record {
      type filter hook postrouting priority 300
      ${machines.flatMap((machine) => [record(machine, "tcp"), record(machine, "udp")]).join("\n")}
    }
  }\n`;
}

/** One transaction, so no packet meets half of a change. */
function cloudTable({ forwarding, firewalls }: DataPlaneConfig) {
  const filter = (match: string, { rules }: Firewall) =>
    [...rules, "drop"].map((rule) => `ct state new ${match} ${rule}`);
  const chain = (name: string, hook: string, rules: readonly string[]) =>
    `chain ${name} {\n  type ${hook}\n${rules.map((rule) => `  ${rule}\n`).join("")}}`;
  const chains = [
    chain(
      "frontend_firewalls",
      "filter hook prerouting priority -150",
      firewalls.flatMap((one) =>
        typeof one.protects === "string" ? filter(`ip daddr ${one.protects}`, one) : [],
      ),
    ),
    chain("balance", "nat hook prerouting priority -100", forwarding.flatMap(balancingRules)),
    chain("route_floating_ip", "filter hook prerouting priority -50", [
      "iifname client meta mark set ct mark",
    ]),
    chain("hide_client", "nat hook postrouting priority 100", forwarding.flatMap(sourceRules)),
    chain(
      "machine_firewalls",
      "filter hook postrouting priority 200",
      firewalls.flatMap((one) =>
        typeof one.protects === "string" ? [] : filter(`oifname ${one.protects.link}`, one),
      ),
    ),
  ];
  return `add table ip cloud\nflush table ip cloud\ntable ip cloud {\n${chains.join("\n")}\n}\n`;
}

/** Of n targets the first takes every nth connection, the second every (n - 1)th of the rest, and so on. */
function balancingRules({ address, protocol, port, targets }: ForwardingRule) {
  const match = `ip daddr ${address} ${protocol} dport ${port}`;
  const rules = targets.map((target, index) => {
    const action =
      "link" in target ? `ct mark set ${target.number} accept` : `dnat to ${target.address}:${target.port}`;
    return `${match} numgen inc mod ${targets.length - index} 0 ${action}`;
  });
  return [...rules, `${match} drop`];
}

function sourceRules({ address, protocol, port, sourceAddress }: ForwardingRule) {
  const match = `meta l4proto ${protocol} ct original ip daddr ${address} ct original proto-dst ${port}`;
  return sourceAddress ? [`${match} snat to ${sourceAddress}`] : [];
}

/** A setting that is passed over would make the packets agree or disagree by chance. */
export function notModelled(what: string): never {
  throw new Error(`The data plane does not model ${what}.`);
}
