import type { Account } from "./account.ts";
import { pairsView } from "./balancers.ts";
import { classicAttributesView, classicView } from "./classic-balancers.ts";
import { groupView, instanceView, prefixListView, subnetView, vpcView } from "./ec2.ts";
import { listenerView } from "./listeners.ts";
import { balancerView } from "./network-balancers.ts";
import type { Resource } from "./resources.ts";
import { targetGroupView, targetsView } from "./target-groups.ts";
import type { XmlObject } from "./wire.ts";

/** As its Describe call shows it, with what other calls say of it: tags, attributes and targets. */
export interface AwsResource extends XmlObject {
  readonly id: string;
  /** CloudFormation's name for it. */
  readonly type: string;
}

export function inventory(account: Account): AwsResource[] {
  const all = <T extends Resource>(
    type: string,
    resources: Map<string, T>,
    view: (resource: T) => XmlObject,
  ): AwsResource[] =>
    [...resources.values()].map((one) => ({ id: one.id, type: `AWS::${type}`, ...view(one) }));
  return [
    ...all("EC2::VPC", account.vpcs, vpcView),
    ...all("EC2::Subnet", account.subnets, subnetView),
    ...all("EC2::PrefixList", account.prefixLists, prefixListView),
    ...all("EC2::Instance", account.instances, instanceView),
    ...all("EC2::SecurityGroup", account.groups, groupView),
    ...all("ElasticLoadBalancing::LoadBalancer", account.classicBalancers, (balancer) => ({
      ...classicView(balancer),
      LoadBalancerAttributes: classicAttributesView(balancer),
      Tags: pairsView(balancer.tags),
    })),
    ...all("ElasticLoadBalancingV2::LoadBalancer", account.networkBalancers, (balancer) => ({
      ...balancerView(account, balancer),
      Attributes: pairsView(balancer.attributes),
      CapacityUnits: balancer.capacityUnits,
      Tags: pairsView(balancer.tags),
    })),
    ...all("ElasticLoadBalancingV2::Listener", account.listeners, (listener) => ({
      ...listenerView(listener),
      CertificateList: [...listener.certificates],
      Attributes: pairsView(listener.attributes),
      Tags: pairsView(listener.tags),
    })),
    ...all("ElasticLoadBalancingV2::TargetGroup", account.targetGroups, (group) => ({
      ...targetGroupView(account, group),
      Attributes: pairsView(group.attributes),
      TargetHealthDescriptions: targetsView(account, group),
      Tags: pairsView(group.tags),
    })),
  ];
}
