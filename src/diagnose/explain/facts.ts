// Works with the numbers and names in a message. Only what these patterns match is ever shown, so that a
// secret beside an error cannot reach the output.
import { hintedWaitMs, namesOneIdTwice, resourceIdsIn } from "../../cloud/azure/rules/arm-error.ts";
import { SAME_ID_TWICE } from "../../cloud/azure/rules/catalogue.ts";
import { SECOND_MS } from "../../runtime/clock.ts";
import { grouped, ipCount } from "../../snat/describe.ts";
import { maxMembers, maxPortsPerNode, minIps } from "../../snat/ports.ts";
import { OUTBOUND_TIMEOUT, TIMEOUT_PEERS } from "./catalogue/connections.ts";
import { AKS_PORTS_EXCEEDED, PORTS_EXCEEDED } from "./catalogue/weir-controller.ts";

export type Facts = Readonly<Record<string, string | number | boolean | readonly string[]>>;

/** What one message adds to its code's catalogue entry. */
interface MessageDetails {
  readonly facts: Facts;
  readonly cause?: string;
  readonly remedy?: string;
  /** Errors of one code are listed apart when this differs. */
  readonly variant?: string;
}

type FactReader = (message: string, code: string) => MessageDetails | undefined;

/** The next line must not be taken for the rest of an id that ends a sentence. */
const SENTENCE_END = /(?<!Microsoft)\.\n/gi;

export function readFacts(code: string, wrapped: string): MessageDetails {
  const message = wrapped.replace(SENTENCE_END, ". ");
  // A terminal wraps in mid-word, and a formatter in place of a space.
  const unwrapped = [
    ...new Set([
      message.replaceAll("\n", ""),
      message.replace(/\n[ \t]*/g, ""),
      message.replace(/\s+/g, " "),
    ]),
  ];
  const reader = readerFor(code);
  const candidates = unwrapped.flatMap((text) => reader(text, code) ?? []);
  const candidate = candidates.find(({ facts }) => facts.platformBug) ?? candidates[0] ?? { facts: {} };
  const waitMs = unwrapped.map(waitMsIn).find((wait) => wait !== undefined);
  if (waitMs === undefined) return candidate;
  return { ...candidate, facts: { ...candidate.facts, retryAfterSeconds: waitMs / SECOND_MS } };
}

/** AKS words its wait in a way that no reply to the controller does. */
function waitMsIn(message: string): number | undefined {
  return hintedWaitMs(message.replace("retry again in", "retry after"));
}

function readerFor(code: string): FactReader {
  if (code === PORTS_EXCEEDED) return readRulePorts;
  if (code === AKS_PORTS_EXCEEDED || code === "InsufficientOutboundPorts") return readAksPorts;
  if (code.startsWith("DifferentSku")) return readSkuConflict;
  if (code === OUTBOUND_TIMEOUT) return readTimeout;
  if (code === "InsufficientSubnetSize") return readSubnetSize;
  if (code === "NoSubnetDiscovered") return readSubnetDiscovery;
  if (/Quota|^OperationNotAllowed$/.test(code)) return readQuota;
  if (code === "InvalidConfigurationRequest") return readSameZone;
  if (/Throttled$|TooMany(?:Requests|Calls)$/.test(code)) return readThrottle;
  return /[Aa]uthoriz|AccessDenied/.test(code) ? readPermission : () => undefined;
}

function readRulePorts(text: string): MessageDetails | undefined {
  const message = text.replace(/(?<=\d),(?=\d{3}\b)/g, "");
  const match =
    /Ports (\d{1,6}) .{0,600}?exceeds [a-z ]{0,80}(\d{1,6})\b/i.exec(message) ??
    /\b(\d{1,6})[ .]{1,6}exceeds[ .]{1,6}(\d{1,6})\b/.exec(message);
  const [portsPerNode, availablePerNode] = [Number(match?.[1]), Number(match?.[2])];
  if (!(portsPerNode > availablePerNode && availablePerNode > 0)) return undefined;
  // The message does not give the number of IPs.
  const members = maxMembers(availablePerNode, 1);
  const shortage = portShortage(members, portsPerNode, 1, availablePerNode);
  return {
    ...shortage,
    cause: `The outbound rule asks for ${grouped(portsPerNode)} SNAT ports a node, and only ${grouped(availablePerNode)} are left for each. On one IP, that means ${grouped(members)} members; with more IPs, that many for each. Even removing nodes can fail until this is fixed.`,
  };
}

function readAksPorts(message: string): MessageDetails | undefined {
  const match = /node count (\d{1,6}) requires (\d{1,12}) ports .{0,80}?given (\d{1,4}) outbound/.exec(
    message,
  );
  const [members, neededPorts, ips] = [Number(match?.[1]), Number(match?.[2]), Number(match?.[3])];
  if (!(members > 0 && neededPorts > 0 && ips > 0)) return undefined;
  const portsPerNode = Math.ceil(neededPorts / members);
  return {
    ...portShortage(members, portsPerNode, ips, maxPortsPerNode(members, ips)),
    cause: `AKS counts ${grouped(members)} nodes, surge included, at ${grouped(portsPerNode)} SNAT ports each. That is more than ${ipCount(ips)} can give.`,
  };
}

function portShortage(members: number, portsPerNode: number, ips: number, mostPorts: number): MessageDetails {
  const neededIps = Math.max(ips + 1, minIps(members, portsPerNode));
  return {
    facts: {
      members,
      portsPerNode,
      ips,
      maxMembers: maxMembers(portsPerNode, ips),
      maxPortsPerNode: mostPorts,
      minIps: neededIps,
    },
    remedy: `Use ${ipCount(neededIps)}, or lower the ports per node to ${grouped(mostPorts)}. To leave room for growth, run \`weir snat --nodes LARGEST_SIZE --ports ${portsPerNode}\`.`,
  };
}

function readSkuConflict(text: string, code: string): MessageDetails | undefined {
  // People blank out parts of an id before they share it.
  const message = text.replace(
    /(?<=\/)(?:<[\w -]{0,40}>|\$?\{[\w -]{0,40}\}|\[[\w -]{0,40}\]|\$\w{1,40})|\*{1,40}|…/g,
    "-",
  );
  const named = /\/subscriptions\/[\w./()-]{1,400},? and ["']?\/subscriptions\/[\w./()-]{1,400}/i.exec(
    message,
  )?.[0];
  const pair = named ?? (message.match(/\/subscriptions\/[\w./()-]{1,400}/gi) ?? []).slice(-2).join(" ");
  const resources = resourceIdsIn(pair);
  if (resources.length < 2) return undefined;
  if (!namesOneIdTwice(code, pair)) {
    return {
      facts: { platformBug: false, resources },
      cause:
        "Two different resources are named, so the conflict is real: one is Basic and the other Standard.",
    };
  }
  const { cause, remedy } = SAME_ID_TWICE;
  return {
    facts: { platformBug: true, resources: resources.slice(0, 1) },
    cause,
    remedy,
    variant: "platform bug",
  };
}

function readSameZone(message: string): MessageDetails | undefined {
  if (!/multiple subnets in the same/.test(message)) return undefined;
  return {
    facts: { subnetsInOneZone: true },
    cause: "Two of the load balancer's subnets are in one availability zone. No retry can succeed.",
    remedy:
      "Name or tag exactly one subnet for each zone. Until then, stop the retries: they can get the account throttled.",
    variant: "same zone",
  };
}

function readTimeout(message: string): MessageDetails | undefined {
  const peer = TIMEOUT_PEERS.find(({ sign }) => sign.test(message));
  if (peer) return { facts: { api: peer.api }, cause: peer.cause, remedy: peer.remedy, variant: peer.cause };
  const api =
    /\b(sts|ec2|eks|iam|ssm|autoscaling|elasticloadbalancing|wafv2|shield|acm)\.[a-z0-9.-]{0,30}amazonaws\.com/.exec(
      message,
    )?.[1];
  if (!api) return undefined;
  return {
    facts: { api },
    cause: `A connection to AWS's ${api} API timed out, so no call was sent. The pod has no route to it, or its DNS does not answer.`,
    remedy:
      "Check the cluster's DNS and the security groups, and give the subnet a NAT gateway or a VPC endpoint for that API.",
    variant: api,
  };
}

function readSubnetSize(message: string): MessageDetails | undefined {
  const match = /IPs (\d{1,9}) exceeds IPs available (\d{1,9})/.exec(message);
  const [neededAddresses, availableAddresses] = [Number(match?.[1]), Number(match?.[2])];
  if (!(neededAddresses > 0)) return undefined;
  const isPodCidr = /podCIDR/i.test(message);
  const prefixLength = 32 - Math.ceil(Math.log2(neededAddresses + (isPodCidr ? 0 : RESERVED_IN_SUBNET)));
  const facts = { neededAddresses, availableAddresses, prefixLength };
  if (!isPodCidr) {
    return {
      facts,
      cause: `The node pools need ${grouped(neededAddresses)} addresses at their autoscaler maximum, and the subnet has ${grouped(availableAddresses)}. With Azure CNI each node also takes one for every pod that it may run.`,
      remedy: `Use a subnet of /${prefixLength} or larger, with room for upgrade surge. Or lower the pools' largest size or their pods a node, or use Azure CNI Overlay.`,
    };
  }
  const nodes = Math.ceil(neededAddresses / POD_CIDR_PER_NODE);
  return {
    facts: { ...facts, nodes },
    cause: `Each node takes a /24 of the pod CIDR, so it holds ${Math.floor(availableAddresses / POD_CIDR_PER_NODE)} nodes. The node pools can reach ${nodes}.`,
    remedy: `For ${nodes} nodes, make the pod CIDR a /${prefixLength} or larger, with room for upgrade surge. Or lower the pools' largest size.`,
    variant: "pod CIDR",
  };
}

const RESERVED_IN_SUBNET = 5;
const POD_CIDR_PER_NODE = 256;

/** Newer releases of the AWS Load Balancer Controller say why they passed over the subnets that they found. */
function readSubnetDiscovery(message: string): MessageDetails | undefined {
  const match =
    /Evaluated (\d{1,4}) subnets: (\d{1,4}) are tagged for other clusters, (?:and )?(\d{1,4}) have/.exec(
      message,
    );
  const [subnets = 0, taggedForOtherClusters = 0, tooFull = 0] = match?.slice(1).map(Number) ?? [];
  if (taggedForOtherClusters + tooFull === 0) return undefined;
  return {
    facts: { subnets, taggedForOtherClusters, tooFull },
    cause: `The controller found ${subnets} subnets and can use none: ${taggedForOtherClusters} are tagged for other clusters only, and ${tooFull} have under 8 free addresses.`,
    remedy: [
      taggedForOtherClusters > 0 && "Add the tag kubernetes.io/cluster/CLUSTER_NAME=shared to the subnets.",
      tooFull > 0 && "Free some addresses, or tag a larger subnet.",
    ]
      .filter(Boolean)
      .join(" "),
  };
}

function readQuota(message: string): MessageDetails | undefined {
  const match =
    /(?:Current Limit|Maximum allowed): (\d{1,9}), Current (?:Usage|in use): (\d{1,9}), Additional (?:Required|requested): (\d{1,9})/.exec(
      message,
    );
  if (!match) return undefined;
  const [limit = 0, used = 0, requested = 0] = match.slice(1).map(Number);
  const quota = /approved ([A-Za-z][\w ]{0,60}?) quota/.exec(message)?.[1];
  return {
    facts: { ...(quota && { quota }), limit, used, requested, minLimit: used + requested },
    ...(quota && { variant: quota }),
  };
}

function readThrottle(message: string): MessageDetails | undefined {
  // The portal prints the keys in lower case.
  const field = (name: string): string | undefined =>
    new RegExp(`${name}["']? ?: ?["']?([\\w:.+-]{1,80})`, "i").exec(message)?.[1];
  const [operationGroup, allowed, measured, endTime] = THROTTLE_FIELDS.map(field);
  if (!operationGroup || !Number(allowed) || !Number(measured)) return readArmThrottle(message);
  const facts = {
    operationGroup,
    allowedRequestCount: Number(allowed),
    measuredRequestCount: Number(measured),
  };
  return {
    facts: endTime ? { ...facts, endTime } : facts,
    cause: `Compute throttled ${operationGroup}: ${grouped(Number(measured))} calls were counted and ${grouped(Number(allowed))} are allowed.${endTime ? ` The window ends at ${endTime}.` : ""} Refused calls can count too, so retries prolong it.`,
    variant: operationGroup,
  };
}

const THROTTLE_FIELDS = ["operationGroup", "allowedRequestCount", "measuredRequestCount", "endTime"];

function readArmThrottle(message: string): MessageDetails | undefined {
  const match = /exceeded the limit of '(\d{1,9})' for time interval '([\d:]{1,12})'/.exec(message);
  return match?.[2] ? { facts: { allowedRequestCount: Number(match[1]), interval: match[2] } } : undefined;
}

const GRANT_NETWORK =
  "Give the identity in the message a role with that action, such as Network Contributor, on the scope that it lacks. For a Service on AKS that is the cluster's identity, not the kubelet's. A new role can take up to an hour to apply.";

function readPermission(message: string): MessageDetails | undefined {
  const actions = [
    ...message.matchAll(
      /not (?:have \w+|authorized) to perform(?: action(?:\(s\))? '|: )(Microsoft\.[\w./]{1,200}|[a-z2]{2,30}:\w{1,80})/g,
    ),
  ];
  const action = actions.at(-1)?.[1];
  if (action === undefined) return undefined;
  return {
    facts: { action },
    variant: action,
    ...(action.startsWith("Microsoft.Network/") && { remedy: GRANT_NETWORK }),
  };
}
