import { capitalised, listed, sentences } from "../../runtime/words.ts";
import { type Finding, findingOn, type Violation } from "../finding.ts";
import { ifKnown, isUnknown } from "../known.ts";
import type { Backend, Cluster, LoadBalancer, NodePool, PublicIp, Resource, ResourceRef } from "../model.ts";
import { poolsByCluster } from "./egress.ts";
import { type WordingByDialect, wordingFor } from "./remedies.ts";
import type { Topology } from "./topology.ts";

const TO_STANDARD: WordingByDialect = {
  terraform: 'set sku = "Standard"',
  template: 'set "sku": { "name": "Standard" }',
  az: "move to the Standard SKU",
};

const CLUSTER_TO_STANDARD: WordingByDialect = {
  terraform: 'Set load_balancer_sku = "standard" in network_profile.',
  template: 'Set networkProfile.loadBalancerSku to "standard".',
  az: "Move it to Standard: az aks update --load-balancer-sku standard.",
  "cluster-api": 'Set spec.loadBalancerSKU to "Standard".',
  "aks-engine": 'Set kubernetesConfig.loadBalancerSku to "Standard".',
};

export function checkSkus(topology: Topology): Finding[] {
  const { inventory } = topology;
  const poolsOf = poolsByCluster(inventory);
  return [
    ...inventory.all("cluster").flatMap((cluster) => {
      const refs = "value" in cluster.ips ? [] : cluster.ips;
      const addresses = refs.flatMap(({ ref }) => inventory.find("public-ip", ref, cluster) ?? []);
      const violations = [
        ...retired(cluster),
        ...publicIpSkus(cluster, addresses),
        ...nodeIps(cluster, poolsOf(cluster)),
      ];
      return violations.map((violation) => findingOn(cluster, violation));
    }),
    ...inventory.all("load-balancer").flatMap((balancer) => {
      const addresses = balancer.frontends.flatMap(
        ({ publicIp: address }) => inventory.find("public-ip", address?.ref, balancer) ?? [],
      );
      const violations = [
        ...retired(balancer),
        ...publicIpSkus(balancer, addresses),
        ...basicOutboundRules(balancer, topology),
      ];
      return violations.map((violation) => findingOn(balancer, violation));
    }),
    ...inventory
      .all("backend")
      .flatMap((backend) =>
        [...mixedOnBackend(backend, topology), ...basicBehindNatGateway(backend, topology)].map((one) =>
          findingOn(backend, one),
        ),
      ),
    ...retiredPublicIps(topology),
  ];
}

/** Azure Stack Hub still makes Basic IPs, and a template with this API version or an older one may be for it. */
const NEWEST_ON_AZURE_STACK = "2018-11-01";

/** A Basic IP on a load balancer, a cluster, a pool member or a NAT gateway has a finding there already. */
function retiredPublicIps(topology: Topology): Finding[] {
  const { inventory } = topology;
  const usesOf = (owner: Resource, refs: readonly (ResourceRef | undefined)[]): (PublicIp | undefined)[] =>
    refs.map((ref) => inventory.find("public-ip", ref, owner));
  const covered = new Set([
    ...inventory.all("load-balancer").flatMap((one) =>
      usesOf(
        one,
        one.frontends.map(({ publicIp }) => publicIp?.ref),
      ),
    ),
    ...inventory
      .all("cluster")
      .flatMap((one) => usesOf(one, "value" in one.ips ? [] : one.ips.map(({ ref }) => ref))),
    ...inventory.all("backend").flatMap((one) => usesOf(one, one.pools.length > 0 ? one.publicIps : [])),
    ...inventory.all("nat-gateway-ip").flatMap((one) => usesOf(one, [one.publicIp.ref])),
  ]);
  return inventory
    .all("public-ip")
    .filter((ip) => ip.sku.value === "basic" && !covered.has(ip))
    .map((ip) => {
      // Terraform and az describe what exists, and an IP that exists goes on working.
      const isRefused =
        ip.dialect === "template" &&
        !ip.sku.defaulted &&
        (ifKnown(ip.apiVersion) ?? "") > NEWEST_ON_AZURE_STACK;
      return findingOn(ip, {
        rule: "basic-sku",
        severity: isRefused ? "error" : "warning",
        position: ip.sku.position,
        message: sentences(
          ip.sku.defaulted ? "It names no SKU, which has meant Basic." : "It is a Basic public IP.",
          "Azure has refused new ones since 31 March 2025, with IPv4BasicSkuPublicIpCountLimitReached. One that exists goes on working, with no support.",
        ),
        remedy: `${capitalised(wordingFor(TO_STANDARD, ip.dialect) ?? "")}, with static allocation. A Standard IP lets nothing in until a security rule allows it.`,
      });
    });
}

function basicBehindNatGateway(backend: Backend, topology: Topology): Violation[] {
  if (backend.subnets.length !== 1 || !topology.subnetEgress(backend)?.includes("nat-gateway")) return [];
  const basic = [
    ...backend.publicIps.map((ref) => topology.inventory.find("public-ip", ref, backend)),
    ...topology.poolsJoinedBy(backend).map((pool) => topology.balancerOf(pool)),
  ].find((one) => one?.sku.value === "basic");
  if (!basic) return [];
  const message = `Its subnet has a NAT gateway, and it uses ${basic.name}, which is Basic. Azure refuses to mix the two.`;
  const remedy = `For ${basic.name}, ${wordingFor(TO_STANDARD, basic.dialect)}.`;
  return [{ rule: "sku-mismatch", severity: "error", message, remedy, involves: [basic] }];
}

function retired({ kind, sku, dialect }: Cluster | LoadBalancer): Violation[] {
  const base = { rule: "basic-sku", position: sku.position } as const;
  if (isUnknown(sku.value)) {
    const message = `Whether its balancer is Basic or Standard is unknown: ${sku.value.reason}.`;
    return [{ ...base, severity: "unknown", message, remedy: sku.value.remedy ?? "Name the SKU." }];
  }
  if (sku.value !== "basic") return [];
  const message = sentences(
    sku.defaulted ? "It names no SKU, which means Basic." : "It uses a Basic load balancer.",
    "Azure retired Basic on 30 September 2025: it has no support, and new ones may be refused.",
  );
  const forBalancer = `${capitalised(wordingFor(TO_STANDARD, dialect) ?? "")}, for its public IPs too. Standard then needs a security group rule to let traffic in, and an outbound rule or NAT gateway to let it out.`;
  const remedy = kind === "cluster" ? (wordingFor(CLUSTER_TO_STANDARD, dialect) ?? "") : forBalancer;
  return [{ ...base, severity: "warning", message, remedy }];
}

function publicIpSkus(owner: Cluster | LoadBalancer, addresses: readonly PublicIp[]): Violation[] {
  return [...new Set(addresses)].flatMap((address) =>
    skuMismatch(owner, address, `It uses the public IP ${address.name}`),
  );
}

/** Reports the two if their SKUs differ, or might. */
function skuMismatch(one: Cluster | LoadBalancer, other: PublicIp | LoadBalancer, lead: string): Violation[] {
  const [a, b] = [one.sku.value, other.sku.value];
  const base = { rule: "sku-mismatch", involves: [one, other] } as const;
  // An unknown SKU on a balancer has its own finding.
  if (isUnknown(a) || (isUnknown(b) && other.kind === "load-balancer")) return [];
  if (isUnknown(b)) {
    const message = `${lead}, whose SKU is unknown: ${b.reason}.`;
    return [{ ...base, severity: "unknown", message, remedy: b.remedy ?? "Name the SKU." }];
  }
  if ((a === "basic") === (b === "basic")) return [];
  const basic = a === "basic" ? one : other;
  const described = ({ name, sku }: Cluster | LoadBalancer | PublicIp): string =>
    `${name} is ${capitalised(String(sku.value))}${sku.defaulted ? " by default" : ""}`;
  const message = `${lead}, but ${described(other)} and ${described(one)}. Azure refuses to mix the two.`;
  return [
    {
      ...base,
      severity: "error",
      message,
      remedy: `For ${basic.name}, ${wordingFor(TO_STANDARD, basic.dialect)}.`,
    },
  ];
}

function basicOutboundRules(balancer: LoadBalancer, topology: Topology): Violation[] {
  const rules = topology.outboundRulesOf(balancer);
  if (balancer.sku.value !== "basic" || rules.length === 0) return [];
  const message = `It is Basic, and only a Standard balancer can have outbound rules: ${listed(rules.map(({ name }) => name))}.`;
  const remedy = `For the balancer and its public IPs, ${wordingFor(TO_STANDARD, balancer.dialect)}.`;
  return [{ rule: "sku-mismatch", severity: "error", message, remedy, position: balancer.sku.position }];
}

/** aks-engine gives nodes Basic IPs. AKS gives them Standard ones. */
function nodeIps({ dialect, sku }: Cluster, pools: readonly NodePool[]): Violation[] {
  if (dialect !== "aks-engine" || sku.value !== "standard") return [];
  return pools
    .filter(({ hasNodePublicIps }) => hasNodePublicIps)
    .map((pool) => ({
      rule: "sku-mismatch",
      severity: sku.defaulted ? "warning" : "error",
      position: pool.position,
      message: sentences(
        `${pool.name} sets enableVMSSNodePublicIP, whose IPs are Basic, so its nodes cannot join the Standard balancer.`,
        sku.defaulted && "Standard is assumed, as the default since aks-engine v0.49.",
      ),
      remedy: "Remove enableVMSSNodePublicIP.",
    }));
}

function mixedOnBackend(backend: Backend, topology: Topology): Violation[] {
  const pools = topology.poolsJoinedBy(backend);
  const balancers = [...new Set(pools.flatMap((pool) => topology.balancerOf(pool) ?? []))];
  const first = balancers.find(({ sku }) => ifKnown(sku.value));
  if (!first) return [];
  const lead = `It joins ${first.name} and`;
  const addresses = backend.publicIps.flatMap(
    (ref) => topology.inventory.find("public-ip", ref, backend) ?? [],
  );
  return [
    ...balancers.flatMap((other) => skuMismatch(first, other, `${lead} ${other.name}`)),
    ...addresses.flatMap((address) =>
      skuMismatch(first, address, `${lead} has the public IP ${address.name}`),
    ),
    ...instanceIps(backend, first),
  ];
}

function instanceIps({ instanceIps: ips }: Backend, balancer: LoadBalancer): Violation[] {
  if (!ips?.sku || (ips.sku === "basic") === (balancer.sku.value === "basic")) return [];
  return [
    {
      rule: "sku-mismatch",
      severity: "error",
      position: ips.position,
      involves: [balancer],
      message: `Each instance gets a ${capitalised(ips.sku)} public IP, but it joins ${balancer.name}, which is ${capitalised(String(balancer.sku.value))}. Azure refuses to mix the two.`,
      remedy: "Make both Standard, or drop the public IP for each instance.",
    },
  ];
}
