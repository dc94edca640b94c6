// Parsers for the values that several formats share.

import { parseSurge, type Surge } from "../../snat/surge.ts";
import type { Field } from "../input/field.ts";
import { isUnknown, type Known, mapKnown, Unknown } from "../known.ts";
import {
  type ClusterNetwork,
  fixedSize,
  type NamedSetting,
  type NodeRange,
  type PoolNetwork,
  type ResourceRef,
  type Setting,
  type Sku,
} from "../model.ts";

const IPV4_BITS = 32;
const IPV6_BITS = 128;

/** Also takes StandardV2, and Terraform's Standard_Regional. */
export function skuOf(field: Field): Known<Sku> | undefined {
  const name = field.lowerText();
  if (name === undefined || isUnknown(name)) return name;
  const sku = (["basic", "standard", "gateway"] as const).find((known) => name.startsWith(known));
  return sku ?? new Unknown("its SKU is neither Basic nor Standard", "Correct the SKU.");
}

export function surgeOf(field: Field): Known<Surge> | undefined {
  const text = field.text();
  if (text === undefined || isUnknown(text)) return text;
  return (
    parseSurge(text) ??
    new Unknown(`${field.key} is neither a count nor a percentage`, `Correct ${field.key}.`)
  );
}

/** A Spot pool cannot set a surge. AKS counts one node for it, as its refusal of jenkins-infra's privatek8s showed. */
export function spotSurge(priority: Field): Surge | undefined {
  return priority.lowerText() === "spot" ? { nodes: 1 } : undefined;
}

export function poolSize(fields: { autoscales: Field; count: Field; least: Field; most: Field }): NodeRange {
  const autoscales = fields.autoscales.flag();
  const count = fields.count.count();
  if (!autoscales) return { ...fixedSize(count ?? fields.count.missing()), position: fields.count };
  const smallest = fields.least.count() ?? count ?? 0;
  const now = typeof count === "number" ? count : smallest;
  // State holds a maximum of 0 where none is set.
  const most = fields.most.count() || fields.most.missing();
  const largest = mapKnown(autoscales, () => most);
  return { smallest, now, largest, position: fields.most };
}

export function prefixSize(length: Known<number>, ipv6: boolean): Known<number> {
  return mapKnown(length, (bits) => 2 ** Math.max(0, (ipv6 ? IPV6_BITS : IPV4_BITS) - bits));
}

/** The range that an autoscale setting's profiles allow between them. */
export function autoscaleRange(capacities: readonly Field[]): Pick<NodeRange, "smallest" | "largest"> {
  const extreme = (key: string, pick: (a: number, b: number) => number): Known<number> => {
    const counts = capacities.map((capacity) => capacity.get(key).count() ?? capacity.get(key).missing());
    return counts.find(isUnknown) ?? (counts as number[]).reduce((a, b) => pick(a, b));
  };
  return { smallest: extreme("minimum", Math.min), largest: extreme("maximum", Math.max) };
}

export const AUTO_PROVISIONED = fixedSize(
  new Unknown("node auto-provisioning adds nodes that no pool declares"),
);

/** The share of a scale set that a rolling upgrade adds at once, when it surges. */
export function rollingSurge(surges: Field, batchPercent: Field): Surge | undefined {
  if (surges.flag() !== true) return undefined;
  const percent = batchPercent.count();
  return { percent: typeof percent === "number" ? percent : 20 };
}

/** Undefined if the file leaves the setting out. */
export function settingOf<T>(field: Field, value: Known<T> | undefined): Setting<T> | undefined {
  return value === undefined ? undefined : { value, position: field };
}

/** A list of strings, or one string. Undefined if it is empty, and unknown if any item is. */
function textListOf(field: Field): Setting<readonly string[]> | undefined {
  const items = Array.isArray(field.value) ? field.items() : [field];
  const texts = items.flatMap((item) => item.text() ?? []);
  return texts.length === 0 ? undefined : settingOf(field, texts.find(isUnknown) ?? (texts as string[]));
}

export const zonesOf = textListOf;
export const addressPrefixes = textListOf;

type ClusterNetworkFields = Record<
  | "outboundType"
  | "plugin"
  | "pluginMode"
  | "podCidr"
  | "serviceCidr"
  | "dnsServiceIp"
  | "ports"
  | "idleTimeout"
  | "managedIps"
  | "ips"
  | "prefixes"
  | "natGatewayIps"
  | "natGatewayIdleTimeout",
  Field
>;

export function clusterNetwork(fields: ClusterNetworkFields): ClusterNetwork {
  const text = (field: Field): Setting<string> | undefined => settingOf(field, field.lowerText());
  // State holds 0 for a number that is not set.
  const number = (field: Field): Setting<number> | undefined =>
    settingOf(field, field.integer() || undefined);
  const outboundIpSettings = attributesSet([fields.managedIps, fields.ips, fields.prefixes]);
  return {
    outboundType: text(fields.outboundType),
    plugin: fields.plugin.lowerText(),
    pluginMode: fields.pluginMode.lowerText(),
    pluginModePosition: fields.pluginMode,
    podCidr: text(fields.podCidr),
    serviceCidr: text(fields.serviceCidr),
    dnsServiceIp: text(fields.dnsServiceIp),
    outboundSettings: [...outboundIpSettings, ...attributesSet([fields.ports, fields.idleTimeout])],
    outboundIpSettings,
    idleTimeoutMinutes: number(fields.idleTimeout),
    natGatewayIps: number(fields.natGatewayIps),
    natGatewayIdleTimeoutMinutes: number(fields.natGatewayIdleTimeout),
  };
}

/** An unknown value may turn out to be null, so it does not count. */
function attributesSet(fields: readonly Field[]): NamedSetting[] {
  return fields
    .filter(({ value }) => (Array.isArray(value) ? value.some(Boolean) : Boolean(value) && !isUnknown(value)))
    .map((field) => ({ name: String(field.key), position: field }));
}

/** Of each pair of a single value and a list, the single value if both are sure to be set. */
export function setBesideList(pairs: readonly (readonly [one: Field, list: Field])[]): NamedSetting[] {
  return pairs.flatMap((pair) => (attributesSet(pair).length === 2 ? attributesSet([pair[0]]) : []));
}

export function poolNetwork(given: {
  subnet: ResourceRef | undefined;
  podSubnet: ResourceRef | undefined;
  maxPods: Field;
  podIpAllocationMode?: Field;
}): PoolNetwork {
  const { subnet, podSubnet, maxPods, podIpAllocationMode } = given;
  return {
    subnet,
    podSubnet,
    hasStaticBlocks: podIpAllocationMode?.lowerText() === "staticblock",
    maxPods: settingOf(maxPods, maxPods.count() || undefined),
  };
}

/** Whether a SKU's name is StandardV2. */
export function isV2(sku: Field): Known<boolean> {
  return mapKnown(sku.lowerText(), (name) => name === "standardv2");
}
