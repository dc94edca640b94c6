// One experiment's resources in the scratch VPC. Names are the region's, so they begin with the VPC's.

import { isNotFound } from "../../cloud/aws/client/call-error.ts";
import type { Call } from "../../cloud/aws/client/client.ts";
import type { Provider } from "../../controller/provider.ts";
import { FailureError } from "../../model/failure.ts";
import { MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import { secondsUntil, type Waiter } from "../experiment.ts";

export interface AwsScratch extends Waiter {
  readonly name: string;
  readonly uid: string;
  readonly vpcId: string;
  /** Private, with the range 10.250.0.0/20. */
  readonly subnetId: string;
  readonly call: Call;
  createProvider(): Provider;
}

export const EACH_SECOND = { everyMs: SECOND_MS, limitMs: 6 * MINUTE_MS };
export const EACH_TEN_SECONDS = { everyMs: 10 * SECOND_MS, limitMs: 15 * MINUTE_MS };

/** Undefined if AWS says that something which the call names does not exist. */
export function ifFound<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    const isAbsent =
      error instanceof FailureError &&
      (isNotFound(error.failure) || error.failure.code === "InvalidSecurityGroup");
    if (!isAbsent) throw error;
    return undefined;
  });
}

/** Repeats a call that names something new, until AWS knows of it. */
export async function onceFound<T>(waiter: Waiter, call: () => Promise<T>): Promise<T> {
  let reply: T | undefined;
  await secondsUntil(waiter, EACH_SECOND, async () => {
    reply = await ifFound(call());
    return reply !== undefined;
  });
  return reply ?? call();
}

export async function createGroup({ call, name, vpcId }: AwsScratch): Promise<string> {
  const { GroupId = "" } = await call("ec2", "CreateSecurityGroup", {
    GroupName: name,
    Description: name,
    VpcId: vpcId,
  });
  return GroupId;
}

export async function createTargetGroup({ call, name, vpcId }: AwsScratch): Promise<string> {
  const input = { Name: name, VpcId: vpcId, Protocol: "TCP", Port: 80, TargetType: "ip" } as const;
  return (await call("elbv2", "CreateTargetGroup", input)).TargetGroups?.[0]?.TargetGroupArn ?? "";
}

/** An internal Network Load Balancer, once it is active. */
export async function createBalancer(
  aws: AwsScratch,
  SecurityGroups?: string[],
): Promise<{ arn: string; seconds: number }> {
  const input = { Name: aws.name, Type: "network", Scheme: "internal", SecurityGroups } as const;
  const reply = await onceFound(aws, () =>
    aws.call("elbv2", "CreateLoadBalancer", { ...input, Subnets: [aws.subnetId] }),
  );
  const arn = reply.LoadBalancers?.[0]?.LoadBalancerArn ?? "";
  const seconds = await secondsUntil(aws, EACH_TEN_SECONDS, async () => {
    const read = await ifFound(aws.call("elbv2", "DescribeLoadBalancers", { LoadBalancerArns: [arn] }));
    return read?.LoadBalancers?.[0]?.State?.Code === "active";
  });
  if (seconds === undefined) throw new Error("The load balancer was not active within 15 minutes.");
  return { arn, seconds };
}
