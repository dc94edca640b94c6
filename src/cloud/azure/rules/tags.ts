import type { StringMap } from "../../../model/objects.ts";
import { CLUSTER_UID_TAG, type Placement } from "../../../model/placement.ts";
import { sameId } from "./resource-id.ts";

/** The names of the tags on a public IP. Each list has today's name first, then those of older releases. */
export interface IpTagNames {
  /** Holds `namespace/name` of the Services that use the IP, comma-joined. */
  readonly services: readonly [string, ...string[]];
  readonly cluster: readonly [string, ...string[]];
  /** Names the Service that set the DNS label. */
  readonly dnsLabel: readonly [string, ...string[]];
}

export const IP_TAGS: Readonly<Record<Placement, IpTagNames>> = {
  own: { services: ["weir-service"], cluster: ["weir-cluster-name"], dnsLabel: ["weir-dns-label-service"] },
  stock: {
    services: ["k8s-azure-service", "service"],
    cluster: ["k8s-azure-cluster-name", "kubernetes-cluster-name"],
    dnsLabel: ["k8s-azure-dns-label-service", "kubernetes-dns-label-service"],
  },
};

/** `owner` holds `namespace/name` of the one Service that may configure the Private Link service. */
export const PRIVATE_LINK_TAGS = {
  cluster: "k8s-azure-cluster-name",
  owner: "k8s-azure-owner-service",
} as const;

const RESERVED = new Set([
  CLUSTER_UID_TAG,
  PRIVATE_LINK_TAGS.owner,
  ...Object.values(IP_TAGS).flatMap((names) => Object.values(names).flat()),
]);

export function isReservedTag(name: string): boolean {
  return RESERVED.has(name.toLowerCase());
}

/** Reads `a=b,c=d`, and lays `more` over it. What is no pair is left out. */
export function parseTags(text: string, more: Readonly<Record<string, string | undefined>> = {}): StringMap {
  const pairs = text.split(",").map((pair) => pair.split("="));
  const byName = new Map<string, [string, string]>();
  for (const [name = "", value = ""] of [
    ...pairs.filter(({ length }) => length === 2),
    ...Object.entries(more),
  ]) {
    // ARM reserves the value "null", so the spaces that set a value apart from it must stay.
    const kept = value.trim().toLowerCase() === "null" ? value : value.trim();
    if (name.trim() !== "") byName.set(name.trim().toLowerCase(), [name.trim(), kept]);
  }
  return Object.fromEntries(byName.values());
}

/** The name as `tags` spells it: Azure ignores the letter case of tag names. */
function spellingIn(tags: StringMap | undefined, name: string): string | undefined {
  if (tags === undefined || Object.hasOwn(tags, name)) return tags && name;
  return Object.keys(tags).find((key) => key.toLowerCase() === name.toLowerCase());
}

/** The value of the first of `names` that has one. */
export function tagValue(tags: StringMap | undefined, names: readonly string[]): string | undefined {
  for (const name of names) {
    const value = tags?.[spellingIn(tags, name) ?? name];
    if (value) return value;
  }
  return undefined;
}

/** Gives `tags` itself if it has them all. */
export function withTags(tags: StringMap | undefined, wanted: StringMap | undefined): StringMap | undefined {
  let result = tags;
  for (const [name, value] of Object.entries(wanted ?? {})) {
    const spelling = spellingIn(result, name) ?? name;
    if (!sameId(result?.[spelling], value)) result = { ...result, [spelling]: value };
  }
  return result;
}

/** With `systemTags`, every other tag goes too, unless it begins with one of those or marks whose the resource is. */
export function withConfiguredTags(
  tags: StringMap | undefined,
  wanted: StringMap,
  systemTags: readonly string[] | undefined,
): StringMap | undefined {
  if (!systemTags) return withTags(tags, wanted);
  const stays = ([name]: [string, string]): boolean =>
    isReservedTag(name) || spellingIn(wanted, name) !== undefined || isSystemTag(name, systemTags);
  const all = Object.entries(tags ?? {});
  return withTags(all.every(stays) ? tags : Object.fromEntries(all.filter(stays)), wanted);
}

export function isSystemTag(name: string, systemTags: readonly string[] = []): boolean {
  return systemTags.some((prefix) => name.toLowerCase().startsWith(prefix.toLowerCase()));
}
