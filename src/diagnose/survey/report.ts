// What a survey finds, as `--format json` prints it. `null` is a figure that is unknown or does not apply.
import type { Capacity, Finding, RuleId } from "../../check/finding.ts";
import type { Unknown } from "../../check/known.ts";

export type SurveyRuleId =
  | RuleId
  | "snat-exhausted"
  | "snat-near-limit"
  | "subnet-headroom"
  | "vcpu-quota"
  | "public-ip-quota"
  | "api-throttled";

/** `file` is the Azure id of the cluster, outbound rule or subscription that it belongs to, and `line` is 1. */
export interface SurveyFinding extends Omit<Finding, "rule"> {
  readonly rule: SurveyRuleId;
}

/** A finding without the resource that it is about. */
export type FindingText = Pick<SurveyFinding, "rule" | "severity" | "message" | "remedy">;

export interface SurveyedLimit {
  readonly kind:
    | "snat-ports"
    | "snat-allocation"
    | "nat-gateway"
    | "subnet"
    | "pod-cidr"
    | "nodes"
    | "rules"
    | "backends"
    | "vcpus"
    | "public-ips";
  readonly name: string;
  /** The same for every cluster that draws on the same subnet or quota. */
  readonly sharedAs?: string;
  readonly unit: string;
  readonly used: number | null;
  /** What would be used if this cluster alone grew to its largest size, with upgrade surge. */
  readonly atLargest: number | null;
  readonly limit: number | null;
  /** The first size that does not fit, if the cluster can get there. At most `nodesNow` if it is met already. */
  readonly reachedAtNodes: number | null;
}

/** Values at even steps from the start of the survey's period. */
export interface Timeline<Name extends string> {
  readonly stepMinutes: number;
  readonly values: Readonly<Record<Name, readonly (number | null)[]>>;
}

export interface NodeSnat {
  readonly address: string;
  /** Looked up only for nodes that are short of ports. */
  readonly name?: string;
  /** TCP and UDP have ports of their own. This is the one that came closer to its limit. */
  readonly protocol: string;
  /** The highest average over `grainMinutes`. */
  readonly usedPorts: number;
  readonly allocatedPorts: number | null;
  readonly grainMinutes: number;
  readonly at: string;
  readonly failedConnections: number | null;
}

export interface MeasuredSnat {
  readonly balancer: string;
  readonly failedConnections: number | null;
  /** Fullest first. */
  readonly nodes: readonly NodeSnat[];
  /** `used` and `allocated` are those of the fullest node in each step. */
  readonly timeline: Timeline<"used" | "allocated" | "failed">;
}

export interface MeasuredNatGateway {
  readonly id: string;
  readonly ips: number | null;
  readonly peakConnections: number | null;
  readonly failedConnections: number | null;
  readonly timeline: Timeline<"used" | "failed">;
}

export interface SnatRecommendation {
  readonly portsPerNode: number;
  readonly ips: number;
  /** Null if more is needed than one command can set. */
  readonly command: string | null;
}

/** An AKS cluster, or an outbound rule of any other load balancer. */
export interface SurveyedCluster extends Capacity {
  readonly type: "aks" | "outbound-rule";
  readonly location: string | null;
  /** The one that it meets first comes first. */
  readonly limits: readonly SurveyedLimit[];
  readonly measured: MeasuredSnat | null;
  readonly natGateways: readonly MeasuredNatGateway[];
  readonly recommended: SnatRecommendation | null;
}

export interface ApiCalls {
  readonly calls: number;
  readonly throttled: number;
  /** Most throttled first, then busiest. */
  readonly byType: readonly {
    readonly provider: string;
    readonly resourceType: string;
    readonly calls: number;
    readonly throttled: number;
  }[];
  readonly timeline: Timeline<"calls" | "throttled">;
}

export interface LoggedWrites {
  /** Later than the start of the survey's period if the log was too long to read whole. */
  readonly from: string;
  /** Busiest first. */
  readonly byCaller: readonly {
    readonly caller: string;
    readonly writes: number;
    readonly failed: number;
    readonly topOperation: string;
  }[];
}

export interface SurveyedSubscription {
  readonly id: string;
  readonly apiCalls: ApiCalls | null;
  readonly writes: LoggedWrites | null;
  /** The subnets and quotas that several clusters draw on. `atLargest` has all of them at their largest. */
  readonly sharedLimits: readonly SurveyedLimit[];
}

export interface SurveyReport {
  readonly from: string;
  readonly to: string;
  /** In the order of `clusters`, and then those of each subscription. */
  readonly findings: readonly SurveyFinding[];
  /** The one that meets a limit soonest comes first. */
  readonly clusters: readonly SurveyedCluster[];
  readonly subscriptions: readonly SurveyedSubscription[];
  /** What was assumed, and what the sources cannot show. */
  readonly notes: readonly string[];
}

export function unread(what: string, { reason, remedy }: Unknown): FindingText {
  return {
    rule: "unread",
    severity: "unknown",
    message: `${what} could not be read. ${reason}`,
    remedy: remedy ?? "Run the survey again.",
  };
}

export function findingAt(
  { rule, severity, message, remedy }: FindingText,
  file: string,
  resource: string,
): SurveyFinding {
  return { rule, severity, file, line: 1, resource, message, remedy };
}
