// The reasons that Elastic Load Balancing gives for a target that takes no traffic.
import { seenIn } from "./definition.ts";

export const TARGET_HEALTH = [
  ...seenIn("AWS's API reference for Elastic Load Balancing, TargetHealth", [
    {
      codes: ["Target.Timeout"],
      cause: "The target does not answer the health check in time. Most often a security group drops it.",
      remedy:
        "Allow the health check's port from the load balancer in the node's or pod's security group, and check network ACLs.",
    },
    {
      codes: ["Target.FailedHealthChecks"],
      cause: "The health check cannot connect to the target, or gets a malformed reply.",
      remedy:
        "Check its port and protocol, and the security groups. With externalTrafficPolicy Local, a node without a ready pod fails by design.",
    },
    {
      codes: ["Target.ResponseCodeMismatch"],
      phrases: ["Health checks failed with these codes"],
      cause: "The target answers the health check with a status that does not count as success.",
      remedy: "Set the health check's path to one that answers 200, or add the status to its success codes.",
    },
    {
      codes: ["Target.NotInUse"],
      phrases: ["Target is in an Availability Zone that is not enabled for the load balancer"],
      cause: "No listener uses the target group, or the load balancer has no subnet in the target's zone.",
      remedy: "Give the load balancer a subnet in each zone that has nodes, and check its listeners.",
    },
  ]),
];
