import { type Account, type Actions, addTags, page, REGION, vpcOf } from "./account.ts";
import {
  checkedGroups,
  checkedName,
  checkZones,
  holdGroups,
  limitsView,
  MAX_PER_PAGE,
  namesToDescribe,
  pairsView,
  runningInstances,
  sameSettings,
  schemeIn,
  subnetNamed,
} from "./balancers.ts";
import { addListeners, classicIn, classicNamed, listenersIn, misconfigured } from "./classic-listeners.ts";
import { classicCheck, passesCheck } from "./reach.ts";
import type { Attachment, ClassicBalancer } from "./resources.ts";
import { AwsError, invalid, type Params, type XmlObject } from "./wire.ts";

const DEFAULT_ATTRIBUTES = {
  "CrossZoneLoadBalancing.Enabled": "false",
  "AccessLog.Enabled": "false",
  "ConnectionDraining.Enabled": "false",
  "ConnectionDraining.Timeout": "300",
  "ConnectionSettings.IdleTimeout": "60",
};
const ATTRIBUTE_SETS = ["CrossZoneLoadBalancing", "AccessLog", "ConnectionDraining", "ConnectionSettings"];
const DEFAULT_TIMING = { Interval: 30, Timeout: 5, HealthyThreshold: 10, UnhealthyThreshold: 2 };

export const CLASSIC_BALANCER_ACTIONS: Actions = {
  CreateLoadBalancer(account, params) {
    const name = checkedName(params.text("LoadBalancerName"));
    const settings = {
      scheme: schemeIn(params),
      attachments: withSubnets(account, [], params),
      groupIds: checkedGroups(account, params.texts("SecurityGroups")),
    };
    const listeners = listenersIn(params);
    const existing = account.classicBalancers.get(name);
    if (existing && sameSettings(existing, settings) && !account.switches.classicCreateRefusesRepeat)
      return { DNSName: existing.dnsName };
    if (existing) throw new AwsError("DuplicateLoadBalancerName", `A load balancer named '${name}' exists`);
    if (account.exceeds("classicBalancers", account.classicBalancers.size + 1)) {
      throw new AwsError("TooManyLoadBalancers", "Exceeded quota of account");
    }
    const host = `${settings.scheme === "internal" ? "internal-" : ""}${name}-${Number(`0x${account.hex(7)}`)}`;
    const balancer: ClassicBalancer = {
      id: name,
      createdAtMs: account.nowMs(),
      tags: addTags(new Map(), params.list("Tags")),
      name,
      dnsName: `${host}.${REGION}.elb.amazonaws.com`,
      ...settings,
      attributes: new Map(Object.entries(DEFAULT_ATTRIBUTES)),
      listeners: new Map(),
      check: { Target: `TCP:${listeners[0]?.InstancePort}`, ...DEFAULT_TIMING },
      instanceIds: new Set(),
      policies: new Map(),
      backendPolicies: new Map(),
    };
    addListeners(account, balancer, listeners);
    account.classicBalancers.set(name, balancer);
    return { DNSName: balancer.dnsName };
  },

  DescribeLoadBalancers(account, params) {
    const named = params.texts("LoadBalancerNames").map((name) => classicNamed(account, name));
    const balancers = named.length > 0 ? named : account.listed(account.classicBalancers);
    const size = params.integer("PageSize", 1, MAX_PER_PAGE, MAX_PER_PAGE);
    const { items, next } = page(balancers, params.optional("Marker"), size);
    return { LoadBalancerDescriptions: items.map(classicView), NextMarker: next };
  },

  DescribeAccountLimits: ({ quotas }) =>
    limitsView({
      "classic-load-balancers": quotas.classicBalancers,
      "classic-listeners": quotas.classicListeners,
      "classic-registered-instances": quotas.classicInstances,
    }),

  DeleteLoadBalancer(account, params) {
    const balancer = account.classicBalancers.get(params.text("LoadBalancerName"));
    if (balancer && account.classicBalancers.delete(balancer.id)) holdGroups(account, balancer);
    return {};
  },

  AttachLoadBalancerToSubnets(account, params) {
    const balancer = classicIn(account, params);
    balancer.attachments = withSubnets(account, balancer.attachments, params);
    return { Subnets: subnetIds(balancer) };
  },

  DetachLoadBalancerFromSubnets(account, params) {
    const balancer = classicIn(account, params);
    const kept = balancer.attachments.filter(({ subnet }) => !params.texts("Subnets").includes(subnet.id));
    if (kept.length === 0) throw misconfigured("The last subnet cannot be detached.");
    balancer.attachments = kept;
    return { Subnets: subnetIds(balancer) };
  },

  ApplySecurityGroupsToLoadBalancer(account, params) {
    const balancer = classicIn(account, params);
    balancer.groupIds = checkedGroups(account, params.texts("SecurityGroups"));
    return { SecurityGroups: balancer.groupIds };
  },

  RegisterInstancesWithLoadBalancer(account, params) {
    const { instanceIds } = classicIn(account, params);
    const ids = runningInstances(account, instancesIn(params), "InvalidInstance").map(({ id }) => id);
    if (account.exceeds("classicInstances", new Set([...instanceIds, ...ids]).size)) {
      throw invalid("The maximum number of registered instances has been reached");
    }
    for (const id of ids) instanceIds.add(id);
    return { Instances: instancesView(instanceIds) };
  },

  DeregisterInstancesFromLoadBalancer(account, params) {
    const { instanceIds } = classicIn(account, params);
    for (const id of instancesIn(params)) instanceIds.delete(id);
    return { Instances: instancesView(instanceIds) };
  },

  /** The states and the reason are those of the API reference's InstanceState. */
  DescribeInstanceHealth(account, params) {
    const balancer = classicIn(account, params);
    const stateOf = (InstanceId: string): XmlObject => {
      const instance = account.instances.get(InstanceId);
      return instance && passesCheck(account, balancer, instance, classicCheck(balancer), account.kubeProxy)
        ? { InstanceId, State: "InService", ReasonCode: "N/A" }
        : { InstanceId, State: "OutOfService", ReasonCode: "Instance" };
    };
    return { InstanceStates: [...balancer.instanceIds].map(stateOf) };
  },

  DescribeLoadBalancerAttributes: (account, params) => ({
    LoadBalancerAttributes: classicAttributesView(classicIn(account, params)),
  }),

  ModifyLoadBalancerAttributes(account, params) {
    const balancer = classicIn(account, params);
    const sets = params.child("LoadBalancerAttributes");
    const logs = sets?.child("AccessLog");
    if (logs?.text("Enabled") === "true") logs.text("S3BucketName");
    for (const set of ATTRIBUTE_SETS) {
      for (const [key, value] of sets?.child(set)?.values() ?? [])
        balancer.attributes.set(`${set}.${key}`, value);
    }
    return { LoadBalancerAttributes: classicAttributesView(balancer) };
  },

  DescribeTags: (account, params) => ({
    TagDescriptions: namesToDescribe(params, "LoadBalancerNames").map((name) => ({
      LoadBalancerName: name,
      Tags: pairsView(classicNamed(account, name).tags),
    })),
  }),

  AddTags(account, params) {
    for (const name of params.texts("LoadBalancerNames")) {
      addTags(classicNamed(account, name).tags, params.list("Tags"));
    }
    return {};
  },
};

function withSubnets(account: Account, attached: readonly Attachment[], params: Params): Attachment[] {
  const added = params.texts("Subnets").filter((id) => !attached.some(({ subnet }) => subnet.id === id));
  const attachments = [...attached, ...added.map((id) => ({ subnet: subnetNamed(account, id) }))];
  // The text and status as reported in hashicorp/terraform-aws-vault issue 65.
  checkZones(attachments, misconfigured("ELB cannot be attached to multiple subnets in the same AZ."));
  return attachments;
}

function instancesIn(params: Params): string[] {
  const ids = params.list("Instances").map((instance) => instance.text("InstanceId"));
  if (ids.length === 0) throw invalid("At least one instance must be specified");
  return ids;
}

function instancesView(ids: ReadonlySet<string>): XmlObject[] {
  return [...ids].map((InstanceId) => ({ InstanceId }));
}

function subnetIds({ attachments }: ClassicBalancer): string[] {
  return attachments.map(({ subnet }) => subnet.id);
}

export function classicAttributesView({ attributes }: ClassicBalancer): XmlObject {
  const setView = (set: string): XmlObject => {
    const inSet = [...attributes].filter(([key]) => key.startsWith(`${set}.`));
    return Object.fromEntries(inSet.map(([key, value]) => [key.slice(set.length + 1), value]));
  };
  return Object.fromEntries(ATTRIBUTE_SETS.map((set) => [set, setView(set)]));
}

export function classicView(balancer: ClassicBalancer): XmlObject {
  return {
    LoadBalancerName: balancer.name,
    DNSName: balancer.dnsName,
    Scheme: balancer.scheme,
    VPCId: vpcOf(balancer),
    Subnets: subnetIds(balancer),
    AvailabilityZones: balancer.attachments.map(({ subnet }) => subnet.zone),
    SecurityGroups: balancer.groupIds,
    ListenerDescriptions: [...balancer.listeners.values()].map(({ listener, policyNames }) => ({
      Listener: { ...listener },
      PolicyNames: policyNames,
    })),
    Policies: { OtherPolicies: [...balancer.policies.keys()] },
    BackendServerDescriptions: [...balancer.backendPolicies].map(([InstancePort, PolicyNames]) => ({
      InstancePort,
      PolicyNames,
    })),
    HealthCheck: balancer.check,
    Instances: instancesView(balancer.instanceIds),
  };
}
