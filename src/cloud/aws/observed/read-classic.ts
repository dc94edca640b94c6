import type * as sdk from "@aws-sdk/client-elastic-load-balancing";
import { ignoreNotFound } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { allPages } from "../client/wire.ts";
import type { HealthCheck } from "../rules/health-check.ts";
import type { ClassicBalancer, ClassicListener } from "./resources.ts";

/** All but tags and attributes. */
export async function listClassicBalancers(call: Call): Promise<ClassicBalancer[]> {
  const balancers = await allPages(
    (Marker) => call("elb", "DescribeLoadBalancers", { Marker }),
    (page) => page.LoadBalancerDescriptions,
  );
  return balancers.map(balancerFrom);
}

export async function findClassicBalancer(call: Call, name: string): Promise<ClassicBalancer | undefined> {
  const reply = await call("elb", "DescribeLoadBalancers", { LoadBalancerNames: [name] }).catch(
    ignoreNotFound,
  );
  return reply?.LoadBalancerDescriptions?.map(balancerFrom)[0];
}

export async function completeClassicBalancer(call: Call, listed: ClassicBalancer): Promise<ClassicBalancer> {
  const reply = await call("elb", "DescribeLoadBalancerAttributes", { LoadBalancerName: listed.name });
  const attributes = Object.entries(reply.LoadBalancerAttributes ?? {}).flatMap(([outer, set]) =>
    Object.entries(set).map(([inner, value]) => [`${outer}.${inner}`, String(value)]),
  );
  return { ...listed, attributes: Object.fromEntries(attributes) };
}

function balancerFrom(balancer: sdk.LoadBalancerDescription): ClassicBalancer {
  const name = balancer.LoadBalancerName ?? "";
  const backends = balancer.BackendServerDescriptions ?? [];
  return {
    kind: "classic",
    id: name,
    name,
    dnsName: balancer.DNSName ?? "",
    internal: balancer.Scheme === "internal",
    subnetMappings: (balancer.Subnets ?? []).map((subnetId) => ({ subnetId })),
    groupIds: balancer.SecurityGroups ?? [],
    tags: {},
    attributes: {},
    listeners: (balancer.ListenerDescriptions ?? []).map(listenerFrom),
    check: balancer.HealthCheck && checkFrom(balancer.HealthCheck),
    instanceIds: new Set(balancer.Instances?.flatMap(({ InstanceId }) => InstanceId ?? [])),
    policies: balancer.Policies?.OtherPolicies ?? [],
    backendPolicies: new Map(
      backends.map(({ InstancePort = 0, PolicyNames = [] }) => [InstancePort, PolicyNames]),
    ),
  };
}

function listenerFrom({ Listener, PolicyNames = [] }: sdk.ListenerDescription): ClassicListener {
  return {
    port: Listener?.LoadBalancerPort ?? 0,
    protocol: Listener?.Protocol?.toUpperCase() ?? "",
    backendPort: Listener?.InstancePort ?? 0,
    backendProtocol: Listener?.InstanceProtocol?.toUpperCase() ?? "",
    certificate: Listener?.SSLCertificateId || undefined,
    policies: PolicyNames,
  };
}

function checkFrom(check: sdk.HealthCheck): HealthCheck {
  const [, protocol = "", port, path = ""] = /^(\w+):(\d+)(.*)$/.exec(check.Target ?? "") ?? [];
  return {
    protocol: protocol.toUpperCase(),
    port: Number(port),
    path,
    intervalSeconds: check.Interval ?? 0,
    timeoutSeconds: check.Timeout,
    healthyThreshold: check.HealthyThreshold ?? 0,
    unhealthyThreshold: check.UnhealthyThreshold ?? 0,
  };
}
