import { hasCode } from "../../cloud/aws/client/call-error.ts";
import { inChunks } from "../../cloud/aws/client/wire.ts";
import { MAX_READ_LAG_MS } from "../../cloud/aws/observed/security-group-cache.ts";
import { MAX_RELEASE_MS, NOT_FOUND_AFTER_CREATE_MS } from "../../cloud/aws/observed/service-cache.ts";
import { SECOND_MS } from "../../runtime/clock.ts";
import {
  asAssumed,
  type CloudExperiment,
  differs,
  failed,
  type Observation,
  refusalOf,
  secondsUntil,
} from "../experiment.ts";
import { SERVICE_ASSUMPTION, serveAndDelete } from "../service.ts";
import {
  type AwsScratch,
  createBalancer,
  createGroup,
  createTargetGroup,
  EACH_SECOND,
  EACH_TEN_SECONDS,
  ifFound,
  onceFound,
} from "./scratch.ts";

const INTERNAL = { "service.beta.kubernetes.io/aws-load-balancer-internal": "true" };
const RULE = { IpProtocol: "tcp", FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: "192.0.2.0/24" }] };
/** The default quota. */
const TARGETS_PER_ZONE = 500;

export const AWS_EXPERIMENTS: readonly CloudExperiment<AwsScratch>[] = [
  {
    name: "service",
    assumes: `An internal Service of Weir's class, on a Network Load Balancer, ${SERVICE_ASSUMPTION}`,
    run: (aws) => serveAndDelete({ ...aws, placement: "own", annotations: INTERNAL, nodes: [] }),
  },
  {
    name: "classic-service",
    assumes: `An internal Service with no class, on a Classic Load Balancer, ${SERVICE_ASSUMPTION}`,
    run: (aws) => serveAndDelete({ ...aws, placement: "stock", annotations: INTERNAL, nodes: [] }),
  },
  {
    name: "slow-work",
    assumes: "A Network Load Balancer is active, and a deleted one frees its security group, within seconds.",
    async run(aws) {
      const GroupId = await createGroup(aws);
      const { arn, seconds } = await createBalancer(aws, [GroupId]);
      await aws.call("elbv2", "DeleteLoadBalancer", { LoadBalancerArn: arn });
      const heldSeconds = await secondsUntil(aws, EACH_TEN_SECONDS, () =>
        succeeds(aws.call("ec2", "DeleteSecurityGroup", { GroupId }), "DependencyViolation"),
      );
      const { status, saw } = delay("its group was free", heldSeconds, 30, MAX_RELEASE_MS);
      const isSlow = status === "as-assumed" && seconds > 30;
      return {
        status: isSlow ? "differs" : status,
        saw: `It was active after ${seconds} s. Once it was deleted, ${saw}`,
      };
    },
  },
  {
    name: "draining",
    assumes: "A deregistered target is listed as draining, and does not count against the quota of targets.",
    async run(aws) {
      const { Limits = [] } = await aws.call("elbv2", "DescribeAccountLimits", {});
      const quota = Limits.find(
        ({ Name }) => Name === "targets-per-availability-zone-per-network-load-balancer",
      );
      if (Number(quota?.Max) !== TARGETS_PER_ZONE)
        throw new Error("AWS does not list 500 as the quota of targets in a zone.");
      const TargetGroupArn = await createTargetGroup(aws);
      const { arn } = await createBalancer(aws);
      const DefaultActions = [{ Type: "forward" as const, TargetGroupArn }];
      await onceFound(aws, () =>
        aws.call("elbv2", "CreateListener", {
          LoadBalancerArn: arn,
          Protocol: "TCP",
          Port: 80,
          DefaultActions,
        }),
      );
      const target = (index: number): { Id: string } => ({
        Id: `10.250.${8 + Math.floor(index / 250)}.${1 + (index % 250)}`,
      });
      const all = Array.from({ length: TARGETS_PER_ZONE }, (_, index) => target(index));
      for (const Targets of inChunks(all, 100))
        await aws.call("elbv2", "RegisterTargets", { TargetGroupArn, Targets });

      await aws.call("elbv2", "DeregisterTargets", { TargetGroupArn, Targets: [target(0)] });
      const drains = await secondsUntil(
        aws,
        { everyMs: 5 * SECOND_MS, limitMs: 30 * SECOND_MS },
        async () => {
          const health = await ifFound(aws.call("elbv2", "DescribeTargetHealth", { TargetGroupArn }));
          return (
            health?.TargetHealthDescriptions?.some(({ TargetHealth }) =>
              TargetHealth?.State?.endsWith("draining"),
            ) ?? false
          );
        },
      );
      if (drains === undefined) return differs("It was never listed as draining.");
      const another = { TargetGroupArn, Targets: [target(TARGETS_PER_ZONE)] };
      return (await succeeds(aws.call("elbv2", "RegisterTargets", another), "TooManyTargets"))
        ? asAssumed("It was listed as draining, and another target took its place in the quota.")
        : differs("It was listed as draining, and kept its place in the quota.");
    },
  },
  {
    name: "read-lag",
    assumes: "A read by id shows a new resource within seconds.",
    async run(aws) {
      const TargetGroupArns = [await createTargetGroup(aws)];
      const seconds = await secondsUntil(aws, EACH_SECOND, async () =>
        Boolean(await ifFound(aws.call("elbv2", "DescribeTargetGroups", { TargetGroupArns }))),
      );
      return delay("A read showed a new target group", seconds, 10, MAX_READ_LAG_MS);
    },
  },
  {
    name: "list-lag",
    assumes: "A list shows a new resource as soon as a read by id does.",
    async run(aws) {
      const id = await createGroup(aws);
      await onceFound(aws, () => aws.call("ec2", "DescribeSecurityGroups", { GroupIds: [id] }));
      const Filters = [{ Name: "vpc-id", Values: [aws.vpcId] }];
      const seconds = await secondsUntil(aws, EACH_SECOND, async () => {
        const { SecurityGroups = [] } = await aws.call("ec2", "DescribeSecurityGroups", { Filters });
        return SecurityGroups.some(({ GroupId }) => GroupId === id);
      });
      if (seconds === 0) return asAssumed("The first list showed a new security group.");
      return differs(
        seconds ? `A list showed it ${seconds} s later.` : "No list showed it within 6 minutes.",
      );
    },
  },
  {
    name: "write-lag",
    assumes: "A write can name a new resource at once.",
    async run(aws) {
      const GroupId = await createGroup(aws);
      const seconds = await secondsUntil(aws, EACH_SECOND, async () =>
        Boolean(
          await ifFound(aws.call("ec2", "AuthorizeSecurityGroupIngress", { GroupId, IpPermissions: [RULE] })),
        ),
      );
      return delay("A new security group took a rule", seconds, 0, NOT_FOUND_AFTER_CREATE_MS);
    },
  },
  {
    name: "repeated-create",
    assumes: "Creating a Classic Load Balancer again with the same settings succeeds.",
    async run(aws) {
      const Listeners = [{ Protocol: "TCP", LoadBalancerPort: 80, InstancePort: 80 }];
      const input = { LoadBalancerName: aws.name, Scheme: "internal", Subnets: [aws.subnetId], Listeners };
      await onceFound(aws, () => aws.call("elb", "CreateLoadBalancer", input));
      const refusal = await refusalOf(aws.call("elb", "CreateLoadBalancer", input));
      if (!refusal) return asAssumed("It succeeded.");
      const saw = `It was refused with ${refusal.code}`;
      return refusal.code === "DuplicateLoadBalancerName"
        ? differs(`${saw}.`)
        : failed(`${saw}, which Weir does not expect.`);
    },
  },
  {
    name: "error-codes",
    assumes:
      "EC2 refuses a second group or rule, and the revoking of a missing rule, with the codes that Weir looks for.",
    async run(aws) {
      const input = { GroupId: await createGroup(aws), IpPermissions: [RULE] };
      const authorize = (): Promise<unknown> => aws.call("ec2", "AuthorizeSecurityGroupIngress", input);
      const missingRule = { ...input, IpPermissions: [{ ...RULE, FromPort: 81, ToPort: 81 }] };
      await onceFound(aws, authorize);
      const calls = {
        "InvalidGroup.Duplicate": () => createGroup(aws),
        "InvalidPermission.Duplicate": authorize,
        "InvalidPermission.NotFound": () => aws.call("ec2", "RevokeSecurityGroupIngress", missingRule),
      };
      for (const [code, call] of Object.entries(calls)) {
        const refusal = await refusalOf(call());
        if (refusal?.code !== code)
          return failed(`Weir looks for ${code}, and the answer was ${refusal?.code ?? "success"}.`);
      }
      return asAssumed(`They were ${Object.keys(calls).join(", ")}.`);
    },
  },
];

/** False if AWS refuses the call with that code. Any other failure is thrown. */
async function succeeds(call: Promise<unknown>, refusal: string): Promise<boolean> {
  try {
    await call;
    return true;
  } catch (error) {
    if (!hasCode(error, refusal)) throw error;
    return false;
  }
}

/** Judges a wait by what the emulator takes, and by what Weir waits before it reports a failure. */
function delay(
  event: string,
  seconds: number | undefined,
  assumedSeconds: number,
  limitMs: number,
): Observation {
  if (seconds === undefined || seconds * SECOND_MS > limitMs)
    return failed(
      `${event} ${seconds ? `only after ${seconds} s` : "at no try"}, and Weir waits ${limitMs / SECOND_MS} s.`,
    );
  return (seconds <= assumedSeconds ? asAssumed : differs)(`${event} after ${seconds} s.`);
}
