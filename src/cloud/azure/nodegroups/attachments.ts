import type { Notice } from "../../../controller/provider.ts";
import { isFlexible, modelNics, type ScaleSet } from "../client/compute-types.ts";
import type { AzureContext } from "../client/context.ts";
import type { Caller } from "../client/send.ts";
import type { LoadBalancer, PublicIp } from "../client/types.ts";
import type { Sku } from "../rules/cloud-config.ts";
import { parentOf, resourceId, sameId, shortId } from "../rules/resource-id.ts";
import { describeGroup, listBeside, type NodeGroup } from "./inventory.ts";
import type { GroupMember } from "./members.ts";
import { balancersOf, configurationsOf, type NicPool } from "./pools.ts";

/** A balancer or public IP that a group already has, and that limits which balancers it can join. */
export interface NetworkAttachment {
  readonly kind: "public load balancer" | "internal load balancer" | "public IP" | "per-instance public IP";
  readonly id: string;
  readonly name: string;
  readonly sku: Sku;
}

function attachmentOf({ path, sku, internal }: NicPool): NetworkAttachment {
  const kind = internal ? "internal load balancer" : "public load balancer";
  return { kind, id: parentOf(path), name: shortId(parentOf(path)), sku };
}

/** It makes no call for a group that has no public IP, and no balancer but those of `known`. */
export async function readAttachments(
  context: AzureContext,
  caller: Caller,
  group: NodeGroup,
  members: readonly Pick<GroupMember, "nics">[],
  known: readonly NicPool[],
): Promise<NetworkAttachment[]> {
  const nics = [...(group.scaleSet ? modelNics(group.scaleSet) : []), ...members.flatMap(({ nics }) => nics)];
  const balancers = await Promise.all(
    balancersOf(nics).map((id) => {
      const pool = known.find((candidate) => parentOf(candidate.id) === id);
      return pool ? [attachmentOf(pool)] : readBalancer(context, caller, id);
    }),
  );
  const ipIds = configurationsOf(nics).flatMap(({ properties }) => properties?.publicIPAddress?.id ?? []);
  const ips = await listBeside<PublicIp>(context, caller, ipIds, "Microsoft.Network/publicIPAddresses");
  const attached = new Set(ipIds.map(resourceId));
  return [
    ...balancers.flat(),
    ...ips
      .filter(({ id }) => attached.has(resourceId(id)))
      .map(
        (ip): NetworkAttachment => ({
          kind: "public IP",
          id: ip.id,
          name: shortId(ip.id),
          sku: skuOf(ip.sku),
        }),
      ),
    ...(group.scaleSet ? await readInstanceIps(context, caller, group.scaleSet, balancers.flat()) : []),
  ];
}

async function readBalancer(
  { client }: AzureContext,
  caller: Caller,
  id: string,
): Promise<NetworkAttachment[]> {
  const balancer = await client.get<LoadBalancer>(caller, id);
  if (!balancer) return [];
  const internal = balancer.properties.frontendIPConfigurations?.some(({ properties }) => properties.subnet);
  const kind = internal ? "internal load balancer" : "public load balancer";
  return [{ kind, id, name: shortId(balancer.id), sku: skuOf(balancer.sku) }];
}

async function readInstanceIps(
  { client }: AzureContext,
  caller: Caller,
  scaleSet: ScaleSet,
  balancers: readonly NetworkAttachment[],
): Promise<NetworkAttachment[]> {
  const [template] = configurationsOf(modelNics(scaleSet)).flatMap(
    ({ properties }) => properties?.publicIPAddressConfiguration ?? [],
  );
  if (!template) return [];
  const [made] = isFlexible(scaleSet)
    ? []
    : await client.list<PublicIp>(caller, `${scaleSet.id}/publicipaddresses`);
  // Unless it is stated, these IPs take the SKU of the balancer that the set was created in, or else Basic.
  const sku = made?.sku ?? template.sku ?? { name: balancers[0]?.sku };
  return [
    {
      kind: "per-instance public IP",
      id: scaleSet.id,
      name: template.name ?? scaleSet.name,
      sku: skuOf(sku),
    },
  ];
}

function skuOf(sku: { readonly name?: string } | undefined): Sku {
  return /^standard/i.test(sku?.name ?? "") ? "Standard" : "Basic";
}

export interface JoinablePools {
  readonly admitted: readonly NicPool[];
  readonly notices: readonly Notice[];
}

/** Which pools Azure will let a group join, given what it has and what it joins before them. */
export function joinablePools(
  group: NodeGroup,
  pools: readonly NicPool[],
  attachments: readonly NetworkAttachment[],
): JoinablePools {
  const held = [...attachments];
  const admitted: NicPool[] = [];
  const notices: Notice[] = [];
  for (const pool of pools) {
    const balancer = attachmentOf(pool);
    const conflict = conflictOf(group, balancer, held);
    if (conflict) notices.push(conflict);
    else {
      admitted.push(pool);
      held.push(balancer);
    }
  }
  return { admitted, notices };
}

const ALIGN_BALANCERS =
  "Upgrade the Basic load balancer to Standard, or take these machines out of the other one.";

const SKU_REMEDIES: Readonly<Record<NetworkAttachment["kind"], string>> = {
  "public load balancer": ALIGN_BALANCERS,
  "internal load balancer": ALIGN_BALANCERS,
  "public IP": "Give that IP the load balancer's SKU (a static Basic IP can be upgraded), or detach it.",
  "per-instance public IP":
    "Recreate the scale set inside this load balancer, so that its IPs take that SKU, or without public IPs.",
};

export function conflictOf(
  group: NodeGroup,
  balancer: NetworkAttachment,
  held: readonly NetworkAttachment[],
): Notice | undefined {
  const opening = `The ${describeGroup(group)} cannot join ${describe(balancer)}: it has`;
  const otherSku = held.find(({ sku }) => sku !== balancer.sku);
  if (otherSku) {
    return {
      code: "SkuMismatch",
      cause: `${opening} ${describe(otherSku)}, and Azure does not mix SKUs.`,
      remedy: `${SKU_REMEDIES[otherSku.kind]} The cluster's other nodes join regardless.`,
    };
  }
  const rival = held.find(({ kind, id }) => kind === balancer.kind && !sameId(id, balancer.id));
  return (
    rival && {
      code: "SecondBalancerOfAKind",
      cause: `${opening} ${describe(rival)}, and NIC-based pools allow one of that kind.`,
      remedy: "Take these machines out of the other balancer, or use IP-based pools (`--pool-type ip`).",
    }
  );
}

function describe({ sku, kind, name }: NetworkAttachment): string {
  return `${sku} ${kind} ${name}`;
}
