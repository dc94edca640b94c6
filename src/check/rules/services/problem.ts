import type { ServiceProblem } from "../../../model/verdict.ts";
import type { Severity } from "../../finding.ts";

/** What goes wrong when one controller serves a Service. */
export interface ControllerProblem {
  readonly severity: Severity;
  readonly cause: string;
  readonly remedy: string;
  /** The annotation at fault, by its whole key. */
  readonly annotation?: string;
  /** The field of the spec at fault. */
  readonly field?: string;
  /** The annotation shows it by itself, whatever else the Service holds. */
  readonly isSelfContained?: boolean;
  /** The load balancer admits more than the Service asks for. */
  readonly exposes?: boolean;
}

/** Entries may be false or undefined, so that a list of conditions reads as a table. */
export type PossibleProblems = readonly (ControllerProblem | false | undefined)[];

export function present(problems: PossibleProblems): ControllerProblem[] {
  return problems.filter((problem) => problem !== false && problem !== undefined);
}

const FIELDS_BY_CODE: Readonly<Record<string, string>> = {
  InvalidLoadBalancerIP: "loadBalancerIP",
  UnsupportedLoadBalancerIp: "loadBalancerIP",
  InvalidSourceRange: "loadBalancerSourceRanges",
  NoSourceAllowed: "loadBalancerSourceRanges",
  UnsupportedAffinity: "sessionAffinity",
  NodePortNeeded: "allocateLoadBalancerNodePorts",
  NoNodePort: "allocateLoadBalancerNodePorts",
  ProbeFromAppProtocol: "ports",
  ProtocolNotSupported: "ports",
  UnsupportedProtocol: "ports",
  Ipv4Only: "ipFamilies",
  HealthCheckCannotPass: "externalTrafficPolicy",
};

/** Whether the reader has reported this already, as something that the API server refuses. */
function isReportedByReader({ code, annotation }: ServiceProblem): boolean {
  return code === "NoPorts" || (code === "InvalidSourceRange" && annotation === undefined);
}

/** From a verdict of Weir's own controller. */
export function fromVerdict(problems: readonly ServiceProblem[], severity: Severity): ControllerProblem[] {
  return problems
    .filter((problem) => !isReportedByReader(problem))
    .map(({ code, cause, remedy, annotation }) => ({
      severity,
      cause,
      remedy,
      annotation,
      field: FIELDS_BY_CODE[code],
      isSelfContained:
        /^(Invalid|Unknown)/.test(code) && annotation !== undefined && !annotation.endsWith("probe_port"),
    }));
}
