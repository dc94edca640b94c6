// Load balancers, target groups and security groups that a controller made for a Service which no longer uses them.
import { ifKnown, isUnknown, type Known } from "../../../check/known.ts";
import { fromPairs } from "../../../cloud/aws/client/wire.ts";
import { clusterIdsIn, OTHER_CONTROLLER_TAG, SERVICE_TAGS } from "../../../cloud/aws/rules/tags.ts";
import { unique } from "../../../model/collections.ts";
import type { StringMap } from "../../../model/objects.ts";
import type { Service } from "../../../model/service.ts";
import type { ClusterNode } from "../cluster.ts";
import { addressesOf } from "../inspection.ts";
import { type Orphan, unsearched } from "../report.ts";
import type { AwsAccount } from "./account.ts";
import { balancersIn } from "./balancer.ts";
import { instanceIdsOf } from "./members.ts";

interface PossibleOrphan {
  readonly id: string;
  readonly title: string;
  readonly tags: StringMap;
  /** Where the tags do not say. */
  readonly madeFor?: string | undefined;
}

/** Weir's, cloud-provider-aws's, the AWS Load Balancer Controller's and EKS Auto Mode's. */
const SERVICE_KEYS = [
  SERVICE_TAGS.own,
  SERVICE_TAGS.stock,
  "service.k8s.aws/stack",
  "service.eks.amazonaws.com/stack",
];
const CLUSTER_KEYS = [OTHER_CONTROLLER_TAG, "eks:eks-cluster-name", "eks:cluster-name"];
const REMEDY = "Delete them once you are sure that nothing else uses them.";

export async function orphansIn(
  account: AwsAccount,
  nodes: Known<readonly ClusterNode[]>,
  services: readonly Service[],
  clusterName: string | undefined,
): Promise<Orphan[]> {
  const known = isUnknown(nodes) ? nodes : await account.instances(instanceIdsOf(nodes));
  if (isUnknown(known)) return [unsearched("The nodes' instances", known)];
  const instances = [...known.values()];
  const clusters = clusterName
    ? [clusterName]
    : unique(instances.flatMap(({ Tags }) => clustersIn(fromPairs(Tags))));
  const vpcIds = unique(instances.flatMap(({ VpcId }) => VpcId ?? []));
  const { candidates, gaps } = await unusedIn(
    account,
    vpcIds,
    new Set(services.flatMap(addressesOf).map((address) => address.toLowerCase())),
  );
  // A controller may be at work on a Service that is still pending, or that it is cleaning up after.
  const busy = services.filter((service) =>
    service.isLoadBalancer ? addressesOf(service).length === 0 : service.finalizers.length > 0,
  );
  const orphans = candidates.flatMap(({ id, title, tags, madeFor }): Orphan[] => {
    const service = SERVICE_KEYS.map((key) => tags[key]).find(Boolean) ?? madeFor;
    const named = clustersIn(tags);
    const isOurs = named.some((cluster) => clusters.includes(cluster));
    if (!service || busy.some(({ fullName }) => fullName === service) || (named.length > 0 && !isOurs))
      return [];
    const state = services.some(({ fullName }) => fullName === service)
      ? "does not use it"
      : "does not exist";
    const doubt = isOurs ? "" : " Its tags do not name its cluster.";
    return [
      {
        status: "warning",
        resource: id,
        detail: `${title} was made for the Service ${service}, which ${state}.${doubt}`,
        remedy: REMEDY,
      },
    ];
  });
  return [...orphans, ...gaps];
}

function clustersIn(tags: StringMap): string[] {
  return [...clusterIdsIn(tags), ...CLUSTER_KEYS.flatMap((key) => tags[key] ?? [])];
}

/** What is in these VPCs and behind no published address. */
async function unusedIn(
  account: AwsAccount,
  vpcIds: readonly string[],
  published: ReadonlySet<string>,
): Promise<{ candidates: PossibleOrphan[]; gaps: Orphan[] }> {
  const [{ balancers, gap }, targetGroups, vpcs] = await Promise.all([
    balancersIn(account),
    account.targetGroups(),
    Promise.all(vpcIds.map((id) => account.vpc(id))),
  ]);
  if (gap) return { candidates: [], gaps: [unsearched("The load balancers", gap)] };
  const unpublished = balancers.filter(
    ({ vpcId, dnsName }) => vpcIds.includes(vpcId) && !published.has(dnsName.toLowerCase()),
  );
  const detached = (ifKnown(targetGroups) ?? [])
    .filter(
      ({ VpcId = "", LoadBalancerArns = [] }) => vpcIds.includes(VpcId) && LoadBalancerArns.length === 0,
    )
    .map(({ TargetGroupArn: id = "", TargetGroupName }) => ({
      id,
      title: `Target group ${TargetGroupName}`,
    }));
  const ofKind = (wanted: string): string[] =>
    unpublished.filter(({ kind }) => kind === wanted).map(({ id }) => id);
  const tags = await Promise.all([
    account.tags("elb", ofKind("classic")),
    account.tags("elbv2", [...ofKind("network"), ...detached.map(({ id }) => id)]),
  ]);
  const tagsById = new Map(tags.flatMap((each) => [...(ifKnown(each) ?? [])]));
  const attached = new Set(balancers.flatMap(({ groupIds }) => groupIds));
  const groups = vpcs
    .flatMap((vpc) => ifKnown(vpc.groups) ?? [])
    .filter(({ GroupId = "" }) => !attached.has(GroupId))
    .map(({ GroupId: id = "", GroupName, Description = "", Tags }) => ({
      id,
      title: `Security group ${id} (${GroupName})`,
      tags: fromPairs(Tags),
      madeFor: /^Security group for Kubernetes ELB \w+ \((.+)\)$/.exec(Description)?.[1],
    }));
  const unread = [targetGroups, ...tags, ...vpcs.map((vpc) => vpc.groups)].filter(isUnknown);
  return {
    candidates: [
      ...[...unpublished, ...detached].map(({ id, title }) => ({ id, title, tags: tagsById.get(id) ?? {} })),
      ...groups,
    ],
    gaps: unread.map((why) => unsearched("Some resources", why)),
  };
}
