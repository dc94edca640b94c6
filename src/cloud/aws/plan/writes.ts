// The writes that a plan is a list of. A resource that an earlier write creates has no id yet, so it is named instead.
import type { IpFamily, StringMap } from "../../../model/objects.ts";
import type { Balancer, IngressRule, SubnetMapping, TargetGroup } from "../observed/resources.ts";
import type { BalancerKind } from "../rules/annotations.ts";
import { BALANCER_DEFAULTS, targetDefaultsOf } from "../rules/attributes.ts";
import type { HealthCheck } from "../rules/health-check.ts";
import type { Listener } from "../rules/listeners.ts";
import type { TargetType } from "../rules/target-type.ts";

interface OnGroup {
  /** An id, or the name of the group that the plan creates. */
  readonly group: string;
}

export interface OnBalancer {
  readonly kind: BalancerKind;
  readonly name: string;
}

interface OnTargetGroup {
  readonly targetGroup: string;
}

/** A target group, or a Classic Load Balancer. */
export type OnTargets = OnTargetGroup | OnBalancer;

interface FieldsByOp {
  createGroup: OnGroup & { description: string; tags: StringMap };
  tagGroup: OnGroup & { tags: StringMap };
  authorize: OnGroup & { rules: readonly IngressRule[] };
  /** `goingNext` are rules that a later write takes away, so they are no reason to keep a shared one. */
  revoke: OnGroup & { rules: readonly IngressRule[]; goingNext?: readonly IngressRule[] };
  /** Changes rules in place, all in one call, so a full group needs no free room for it. */
  modifyRules: OnGroup & { changes: readonly { readonly from: IngressRule; readonly to: IngressRule }[] };
  deleteGroup: OnGroup;

  createBalancer: OnBalancer & {
    internal: boolean;
    dualStack: boolean;
    sourceNat: boolean;
    subnetMappings: readonly SubnetMapping[];
    groups: readonly string[];
    /** Classic only: it cannot be made without. */
    listeners: readonly Listener[];
    tags: StringMap;
  };
  tagBalancer: OnBalancer & { tags: StringMap };
  setAttributes: OnBalancer & { attributes: StringMap };
  setGroups: OnBalancer & { groups: readonly string[] };
  setPrivateLinkEnforcement: OnBalancer & { enforcement: "on" | "off" };
  setCapacity: OnBalancer & { units: number };
  /** Of `subnetMappings` it takes the IPv6 addresses and prefixes, and changes no subnet. */
  setAddressing: OnBalancer & {
    dualStack: boolean;
    sourceNat: boolean;
    subnetMappings: readonly SubnetMapping[];
  };
  attachSubnets: OnBalancer & { subnetMappings: readonly SubnetMapping[] };
  detachSubnets: OnBalancer & { subnetIds: readonly string[] };
  deleteBalancer: OnBalancer;

  putNetworkListener: OnBalancer &
    OnTargetGroup & { listener: Listener; targetType: TargetType; tags: StringMap };
  setListenerAttributes: OnBalancer & { port: number; attributes: StringMap };
  addCertificate: OnBalancer & { port: number; certificate: string };
  removeCertificate: OnBalancer & { port: number; certificate: string };
  putClassicListener: OnBalancer & { listener: Listener };
  setClassicCertificate: OnBalancer & { listener: Listener };
  deleteListener: OnBalancer & { port: number };
  setClassicCheck: OnBalancer & { check: HealthCheck };
  /** With no `tlsPolicy`, the policy that switches the proxy protocol on. */
  createPolicy: OnBalancer & { policy: string; tlsPolicy?: string };
  setListenerPolicies: OnBalancer & { port: number; policies: readonly string[] };
  setBackendPolicies: OnBalancer & { backendPort: number; policies: readonly string[] };

  createTargetGroup: OnTargetGroup & {
    protocol: string;
    port: number;
    targetType: TargetType;
    family: IpFamily;
    vpcId: string;
    check: HealthCheck;
    tags: StringMap;
  };
  tagTargetGroup: OnTargetGroup & { tags: StringMap };
  setTargetCheck: OnTargetGroup & { check: HealthCheck };
  setTargetAttributes: OnTargetGroup & { attributes: StringMap };
  deleteTargetGroup: OnTargetGroup;

  register: OnTargets & { instanceIds: readonly string[] };
  deregister: OnTargets & { instanceIds: readonly string[]; removesMost: boolean };
}

export type Op = keyof FieldsByOp;
export type Write<O extends Op = Op> = { [K in O]: Readonly<{ op: K } & FieldsByOp[K]> }[O];

export function when(condition: unknown, write: Write): Write[] {
  return condition ? [write] : [];
}

export function changesTargets({ op }: Write): boolean {
  return op === "register" || op === "deregister";
}

/** Whether it writes tags and nothing else, so that traffic does not depend on it. */
export function onlyTags({ op }: Write): boolean {
  return op.startsWith("tag");
}

/** The security group rules that it takes away. */
export function rulesRemovedBy(write: Write): readonly IngressRule[] {
  if (write.op === "modifyRules") return write.changes.map(({ from }) => from);
  return write.op === "revoke" ? write.rules : [];
}

/** The wanted entries that are missing or differ, or nothing if none is. An empty value equals a missing one. */
export function changedEntries(
  wanted: StringMap,
  found: StringMap,
  emptyIsMissing = false,
): StringMap | undefined {
  const absent = emptyIsMissing ? "" : undefined;
  const changed = Object.entries(wanted).filter(([key, value]) => (found[key] ?? absent) !== value);
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}

/** The balancer as its create leaves it. */
export function newBalancer(write: Write<"createBalancer">, id: string, dnsName: string): Balancer {
  const { kind, name, internal, subnetMappings, groups: groupIds, tags } = write;
  const common = {
    id,
    name,
    dnsName,
    internal,
    subnetMappings,
    groupIds,
    tags,
    attributes: BALANCER_DEFAULTS[kind],
  };
  if (kind === "network") {
    const { dualStack, sourceNat } = write;
    return { ...common, kind, state: "provisioning", listeners: [], dualStack, sourceNat, capacityUnits: 0 };
  }
  return {
    ...common,
    kind,
    listeners: write.listeners.map((listener) => ({ ...listener, policies: [] })),
    check: undefined,
    instanceIds: new Set(),
    policies: [],
    backendPolicies: new Map(),
  };
}

export function newTargetGroup(write: Write<"createTargetGroup">, id: string): TargetGroup {
  const { targetGroup: name, protocol, port, targetType, family, check, tags } = write;
  return {
    id,
    name,
    protocol,
    port,
    targetType,
    family,
    check,
    tags,
    balancerIds: [],
    attributes: targetDefaultsOf(targetType, protocol),
    instanceIds: new Set(),
  };
}
