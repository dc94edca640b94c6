import type { Quotas } from "../../../model/size-limit.ts";
import type { AwsSizeLimitName } from "./size-limits.ts";

/** What Weir reads from cloud-provider-aws's INI file, and from its own. */
export interface AwsConfig {
  /** From `--config`. */
  readonly quotas?: Quotas<AwsSizeLimitName>;
  /** Left out, these two come from the nodes' instances. */
  readonly vpcId?: string;
  readonly clusterTag?: ClusterTag;
  /** One security group for every Classic Load Balancer, in place of one each. */
  readonly elbSecurityGroup?: string;
  /** The operator opens the nodes' security groups; Weir leaves them alone. */
  readonly disableSecurityGroupIngress?: boolean;
  /** New unclassed Network Load Balancers get a security group. */
  readonly managedNlbGroups?: boolean;
  /** One health check of kube-proxy for every Service with the Cluster traffic policy. */
  readonly sharedProbe?: { readonly port: number; readonly path: string };
}

/** How the stock controller marks what belongs to a cluster. */
export interface ClusterTag {
  readonly id: string;
  /** The old `KubernetesCluster` tag is written as well. */
  readonly legacy: boolean;
}
