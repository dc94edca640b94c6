import { memoryBudget } from "../../budget/memory-budget.ts";
import { AwsCallError, hasCode } from "../../cloud/aws/client/call-error.ts";
import { AwsClient, type Call } from "../../cloud/aws/client/client.ts";
import type { Connection } from "../../cloud/aws/client/sdk.ts";
import { allPages } from "../../cloud/aws/client/wire.ts";
import { AwsProvider } from "../../cloud/aws/provider.ts";
import { FailureError } from "../../model/failure.ts";
import { MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import { type Transport, textOf } from "../../runtime/http.ts";
import { randomUuid } from "../../runtime/random.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type ExperimentSuite, scratchName, secondsUntil, type UntriedAssumption } from "../experiment.ts";
import { AWS_EXPERIMENTS } from "./experiments.ts";
import { type AwsScratch, ifFound, onceFound } from "./scratch.ts";

interface Leftover {
  /** For the AWS CLI. */
  readonly command: string;
  remove(): Promise<unknown>;
}

const UNTRIED: readonly UntriedAssumption[] = [
  {
    name: "throttling",
    assumes: "The buckets are as documented, and a throttled reply does not say how long to wait.",
    reason: "It would use up a limit that all callers in the account share.",
  },
];

const CIDR = "10.250.0.0/20";
const CLEAN_UP_ROUNDS = { everyMs: 10 * SECOND_MS, limitMs: 20 * MINUTE_MS };
/** Until then, reads may not show what a create made. */
const CREATE_SHOWS_MS = MINUTE_MS;

export function awsVerification(
  connection: Connection,
  runtime: Runtime,
  network: Transport,
): ExperimentSuite<AwsScratch> {
  const { clock, random } = runtime;
  const { region } = connection;
  const name = scratchName(random);
  // A target group does not keep its VPC from being deleted, so one that a list lacks would stay unnoticed.
  const targetGroupNames = new Set<string>();
  let lastCreateAtMs = -Infinity;
  const transport: Transport = async (request) => {
    const form = new URLSearchParams(textOf(request.body));
    const targetGroup = form.get("Action") === "CreateTargetGroup" && form.get("Name");
    if (form.get("Action")?.startsWith("Create")) lastCreateAtMs = clock.nowMs();
    if (targetGroup) targetGroupNames.add(targetGroup);
    const reply = await network(request);
    if (targetGroup && reply.status === 403) targetGroupNames.delete(targetGroup);
    return reply;
  };
  const budget = memoryBudget(runtime);
  const client = new AwsClient(connection, runtime, transport, budget);
  const callsUntil = (signal: AbortSignal): Call => client.callsOf({ signal, beforeWrite() {} });
  let vpcId: string | undefined;
  let mayExist = false;
  let isAllShown = false;
  let leftovers: Leftover[] = [];

  return {
    cloud: "aws",
    region,
    plan: `This creates the VPC ${name} in ${region}, in the account of your AWS credentials, and in it:
  3 Network and 2 Classic Load Balancers, all internal
  a subnet, security groups and target groups`,
    experiments: AWS_EXPERIMENTS,
    untried: UNTRIED,

    async create(signal) {
      const call = callsUntil(signal);
      const waiter = { clock, signal };
      const { AvailabilityZones = [] } = await call("ec2", "DescribeAvailabilityZones", {});
      const zone = AvailabilityZones.find(({ ZoneType }) => ZoneType === "availability-zone")?.ZoneName;
      const Tags = [{ Key: "Name", Value: name }];
      mayExist = true;
      const { Vpc } = await call("ec2", "CreateVpc", {
        CidrBlock: CIDR,
        TagSpecifications: [{ ResourceType: "vpc", Tags }],
      }).catch((error: unknown) => {
        mayExist = !(error instanceof AwsCallError) || error.mayHaveLanded;
        throw error;
      });
      const VpcId = Vpc?.VpcId ?? "";
      vpcId = VpcId;
      // Limits are kept by account, and the Providers learn it too.
      client.learnAccount(Vpc?.OwnerId);
      const subnet = { VpcId, CidrBlock: CIDR, AvailabilityZone: zone };
      const subnetId =
        (await onceFound(waiter, () => call("ec2", "CreateSubnet", subnet))).Subnet?.SubnetId ?? "";
      await onceFound(waiter, () => call("ec2", "DescribeSubnets", { SubnetIds: [subnetId] }));
      const config = { vpcId, clusterTag: { id: name, legacy: false } };
      return (experiment) => ({
        ...waiter,
        name: `${name}-${AWS_EXPERIMENTS.findIndex((each) => each.name === experiment)}`,
        uid: randomUuid(random),
        vpcId: VpcId,
        subnetId,
        call,
        createProvider: () => new AwsProvider({ config, connection }, runtime, transport, budget),
      });
    },

    async remove(signal) {
      if (!mayExist) return;
      const call = callsUntil(signal);
      const look = async (): Promise<void> => {
        const Filters = [{ Name: "tag:Name", Values: [name] }];
        vpcId ??= (await call("ec2", "DescribeVpcs", { Filters })).Vpcs?.[0]?.VpcId;
        leftovers = vpcId === undefined ? [] : await leftoversIn(call, vpcId, targetGroupNames);
      };
      let errors: FailureError[] = [];
      const note = (error: unknown): void => {
        if (!(error instanceof FailureError)) throw error;
        errors.push(error);
      };
      const seconds = await secondsUntil({ clock, signal }, CLEAN_UP_ROUNDS, async () => {
        isAllShown = clock.nowMs() >= lastCreateAtMs + CREATE_SHOWS_MS;
        const refusal = errors.find(({ failure }) => failure.class === "permanent");
        errors = [];
        await look().catch(note);
        if (isAllShown && errors.length === 0 && leftovers.length === 0) return true;
        if (isAllShown && refusal) throw refusal;
        for (const leftover of leftovers) {
          await ifFound(leftover.remove()).then(() => {
            leftovers = leftovers.filter((other) => other !== leftover);
          }, note);
        }
        return false;
      });
      if (seconds === undefined)
        throw errors[0] ?? new Error("Resources are still listed after their deletion.");
    },

    removalCommands: () => [
      ...leftovers.map(({ command }) => `aws --region ${region} ${command}`),
      ...(isAllShown && leftovers.length > 0
        ? []
        : [`# AWS may not have shown everything. Look for more in the VPC named ${name}.`]),
    ],
  };
}

/** In the order in which to delete them. Each is shown by AWS to be in the scratch VPC. */
async function leftoversIn(
  call: Call,
  vpcId: string,
  targetGroupNames: ReadonlySet<string>,
): Promise<Leftover[]> {
  const Filters = [{ Name: "vpc-id", Values: [vpcId] }];
  // A load balancer that this misses keeps the VPC from being deleted, so it cannot stay unnoticed.
  const noneIfDenied = (error: unknown): never[] => {
    if (!hasCode(error, "AccessDenied")) throw error;
    return [];
  };
  const [network, classic, targetGroups, groups, subnets, vpcs] = await Promise.all([
    allPages(
      (Marker) => call("elbv2", "DescribeLoadBalancers", { Marker }),
      (page) => page.LoadBalancers,
    ).catch(noneIfDenied),
    allPages(
      (Marker) => call("elb", "DescribeLoadBalancers", { Marker }),
      (page) => page.LoadBalancerDescriptions,
    ).catch(noneIfDenied),
    Promise.all(
      [...targetGroupNames].map((name) => ifFound(call("elbv2", "DescribeTargetGroups", { Names: [name] }))),
    ),
    call("ec2", "DescribeSecurityGroups", { Filters }),
    call("ec2", "DescribeSubnets", { Filters }),
    call("ec2", "DescribeVpcs", { Filters }),
  ]);
  return [
    ...network
      .filter(({ VpcId }) => VpcId === vpcId)
      .map(({ LoadBalancerArn }) => ({
        command: `elbv2 delete-load-balancer --load-balancer-arn ${LoadBalancerArn}`,
        remove: () => call("elbv2", "DeleteLoadBalancer", { LoadBalancerArn }),
      })),
    ...classic
      .filter(({ VPCId }) => VPCId === vpcId)
      .map(({ LoadBalancerName }) => ({
        command: `elb delete-load-balancer --load-balancer-name ${LoadBalancerName}`,
        remove: () => call("elb", "DeleteLoadBalancer", { LoadBalancerName }),
      })),
    ...targetGroups
      .flatMap((reply) => reply?.TargetGroups ?? [])
      .filter(({ VpcId }) => VpcId === vpcId)
      .map(({ TargetGroupArn }) => ({
        command: `elbv2 delete-target-group --target-group-arn ${TargetGroupArn}`,
        remove: () => call("elbv2", "DeleteTargetGroup", { TargetGroupArn }),
      })),
    ...(groups.SecurityGroups ?? [])
      .filter(({ GroupName }) => GroupName !== "default")
      .map(({ GroupId }) => ({
        command: `ec2 delete-security-group --group-id ${GroupId}`,
        remove: () => call("ec2", "DeleteSecurityGroup", { GroupId }),
      })),
    ...(subnets.Subnets ?? []).map(({ SubnetId }) => ({
      command: `ec2 delete-subnet --subnet-id ${SubnetId}`,
      remove: () => call("ec2", "DeleteSubnet", { SubnetId }),
    })),
    ...(vpcs.Vpcs ?? []).map(({ VpcId }) => ({
      command: `ec2 delete-vpc --vpc-id ${VpcId}`,
      remove: () => call("ec2", "DeleteVpc", { VpcId }),
    })),
  ];
}
