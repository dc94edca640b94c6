// These are stored in AWS, so they can never change. The stock ones are cloud-provider-aws's.
import { createHash } from "node:crypto";
import type { Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { BalancerKind } from "./annotations.ts";
import type { LoadBalancerSettings } from "./settings.ts";
import { AWS_SIZE_LIMITS } from "./size-limits.ts";
import type { TargetType } from "./target-type.ts";

export interface ResourceNames {
  readonly balancer: string;
  /** The security group that Weir makes for the balancer. */
  readonly groups: Readonly<Record<BalancerKind, { readonly name: string; readonly description: string }>>;
  /** For the rules that the first group has no room for. The stock layout has none. */
  readonly furtherGroups: readonly string[];
  /** On the rules in those groups, and on those that admit it to the nodes. */
  readonly ruleDescription: string;
  readonly targetGroupPrefix: string;
  targetGroup(
    listener: LoadBalancerSettings["listeners"][number],
    clusterId: string,
    targetType?: TargetType,
  ): string;
  readonly proxyPolicy: string;
  readonly tlsPolicyPrefix: string;
}

/** How the names of each placement look, to tell without a call that a resource cannot be Weir's. */
export const NAME_PATTERNS: Readonly<Record<Placement, RegExp>> = {
  own: /^weir-/,
  stock: /^(a[\da-f]{31}$|k8s-)/,
};

/** From 2 up to the most groups that any account's load balancers can have. */
const FURTHER_GROUP_NUMBERS = Array.from(
  { length: (AWS_SIZE_LIMITS.securityGroupsPerInterface.adjustableTo ?? 1) - 1 },
  (_, index) => index + 2,
);

export const CLIENT_RULE = "kubernetes.io/rule/nlb/client=";
export const HEALTH_RULE = "kubernetes.io/rule/nlb/health=";
export const MTU_RULE = "kubernetes.io/rule/nlb/mtu";

/** On a rule that admits a user's group to the nodes. Many Services may rely on it. */
export function sharedRuleDescription(clusterUid: string): string {
  return `weir-shared=${clusterUid}`;
}

/** On a rule that admits load balancers with no security group to their targets. Many Services may rely on it. */
export function directRuleDescription(clusterUid: string): string {
  return `weir-direct=${clusterUid}`;
}

export function namesOf(service: Service, placement: Placement, clusterName: string): ResourceNames {
  return placement === "own" ? ownNames(service) : stockNames(service, clusterName);
}

export function stockBalancerName({ uid }: Service): string {
  return `a${uid.replaceAll("-", "")}`.slice(0, 32);
}

function ownNames({ uid, name, fullName }: Service): ResourceNames {
  const id = digest("sha256", [uid]).slice(0, 16);
  const balancer = `weir-${lettersOf(name, 10)}-${id}`;
  const group = { name: balancer, description: `Load balancer of Service ${fullName}` };
  return {
    balancer,
    groups: { network: group, classic: group },
    furtherGroups: FURTHER_GROUP_NUMBERS.map((number) => `${balancer}-${number}`),
    ruleDescription: balancer,
    targetGroupPrefix: `weir-${id}-`,
    targetGroup: ({ port, backendPort, backendProtocol, targetFamily }, _clusterId, targetType) =>
      `weir-${id}-${digest("sha256", [`${port} ${targetType === "ip" ? "ip" : backendPort} ${backendProtocol}`, targetFamily === "IPv6" ? " IPv6" : ""]).slice(0, 10)}`,
    proxyPolicy: "weir-proxy-protocol",
    tlsPolicyPrefix: "weir-tls-",
  };
}

function stockNames(service: Service, clusterName: string): ResourceNames {
  const { uid, namespace, name, fullName } = service;
  const balancer = stockBalancerName(service);
  const prefix = `k8s-${lettersOf(namespace, 8)}-${lettersOf(name, 8)}-`;
  return {
    balancer,
    groups: {
      network: {
        name: prefix + digest("sha256", [clusterName, name, namespace, uid]).slice(0, 10),
        description: "[k8s] Managed SecurityGroup for LoadBalancer",
      },
      classic: {
        name: `k8s-elb-${balancer}`,
        description: `Security group for Kubernetes ELB ${balancer} (${fullName})`,
      },
    },
    furtherGroups: [],
    ruleDescription: "",
    targetGroupPrefix: prefix,
    targetGroup({ port, backendPort, backendProtocol, check }, clusterId) {
      const target = [port, backendPort, backendProtocol, "instance", check.protocol, check.intervalSeconds];
      return prefix + digest("sha1", [clusterId, namespace, name, ...target]).slice(0, 10);
    },
    proxyPolicy: "k8s-proxyprotocol-enabled",
    tlsPolicyPrefix: "k8s-SSLNegotiationPolicy-",
  };
}

function digest(algorithm: "sha1" | "sha256", parts: readonly (string | number)[]): string {
  return createHash(algorithm).update(parts.join("")).digest("hex");
}

function lettersOf(text: string, most: number): string {
  return text.replace(/[^a-z\d]/gi, "").slice(0, most);
}
