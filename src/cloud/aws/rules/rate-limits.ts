// From AWS's guides "Request throttling for the Elastic Load Balancing API" and "... for the Amazon EC2 API".
import type { Limit } from "../../../budget/limit.ts";

export type Api = "elb" | "elbv2" | "ec2";

type Bucket = readonly [name: string, capacity: number, refillPerSecond: number];

const ELB_ACCOUNT: Bucket = ["all", 40, 10];
const ELB_READS: Bucket = ["reads", 200, 50];
const ELB_CREATES: Bucket = ["creates", 10, 0.2];
const ELB_REGISTRATIONS: Bucket = ["registrations", 20, 4];
const ELB_WRITES: Bucket = ["writes", 20, 3];

/** AWS never says how many tokens are left, so a part of each burst is kept for delays on the way there. */
const BURST_SHARE = 0.8;

export function isRead(action: string): boolean {
  return action.startsWith("Describe");
}

export function permissionFor(api: Api, action: string): string {
  return `${api === "ec2" ? "ec2" : "elasticloadbalancing"}:${action}`;
}

/** The action's own bucket comes first. `account` includes the region. */
export function limitsOf(account: string, api: Api, action: string): [Limit, ...Limit[]] {
  const limit = ([bucket, capacity, refillPerSecond]: Bucket): Limit => ({
    key: `${account}/${api}-${bucket}`,
    account,
    name: `${api}-${bucket}`,
    shape: { kind: "bucket", capacity: capacity * BURST_SHARE, refillPerSecond },
  });
  // Weir filters or pages every EC2 read, so the smaller bucket for those that do neither never applies.
  if (api === "ec2") return [limit(isRead(action) ? [action, 100, 20] : [action, 50, 5])];
  return [limit(elbBucket(action)), limit(ELB_ACCOUNT)];
}

function elbBucket(action: string): Bucket {
  if (isRead(action)) return ELB_READS;
  if (action === "CreateLoadBalancer" || action.endsWith("Subnets")) return ELB_CREATES;
  return /^(Register|Deregister)/.test(action) ? ELB_REGISTRATIONS : ELB_WRITES;
}
