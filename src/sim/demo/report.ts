import { describeProblemOf } from "../../app/controller-report.ts";
import type { Problem } from "../../model/failure.ts";
import { type Paint, printable, table } from "../../runtime/terminal.ts";
import { counted } from "../../runtime/words.ts";
import type { DemoResult, DemoService } from "./demo.ts";
import type { DemoWarning } from "./manifests.ts";

const MAX_ROWS = 12;
const MAX_PROBLEMS = 10;
const MISSING_RESOURCE = /NotFound|InvalidResourceReference/;

/** The shape that scripts rely on. */
export function demoJson(result: DemoResult): object {
  const { converged, cloudSeconds, calls, services, clusterError, warnings } = result;
  const inOneLine = ({ code, cause, remedy }: Problem): string => `${code}: ${cause} ${remedy}`;
  return {
    converged,
    cloudSeconds,
    calls,
    services: services.map(({ name, addresses, reachableNodes, problem }) => ({
      name,
      address: addresses[0] ?? null,
      reachable: reachableNodes > 0,
      error: problem ? inOneLine(problem) : null,
    })),
    ...(clusterError && { error: inOneLine(clusterError) }),
    warnings: [...quotaWarnings(result), ...warnings].map(({ subject, problem }) => ({
      subject,
      message: inOneLine(problem),
    })),
  };
}

export function describeDemo(result: DemoResult, paint: Paint): string {
  const { cloud, nodes, services, clusterError, warnings } = result;
  const errors = [
    { name: "cluster", problem: clusterError },
    ...services.filter(({ problem }) => problem !== clusterError),
  ].flatMap(({ name, problem }) => (problem ? [{ subject: name, problem }] : []));
  const problems = [
    ...errors.map((entry) => ({ label: paint("red", "error"), ...entry })),
    ...warnings.map((entry) => ({ label: paint("yellow", "warning"), ...entry })),
  ];
  return [
    `Weir's controller on an emulated ${cloud} with ${counted(nodes, "node")}. No real cloud was called.`,
    services.length > 0
      ? serviceTable(services, paint)
      : "There is no Service of type LoadBalancer to serve.",
    ...problems
      .slice(0, MAX_PROBLEMS)
      .map(({ label, subject, problem }) => `${label} ${describeProblemOf(subject, problem)}`),
    ...(problems.length > MAX_PROBLEMS
      ? [`And ${problems.length - MAX_PROBLEMS} more; --json gives them all.`]
      : []),
    // These are few, and must not be cut off with the rest.
    ...quotaWarnings(result).map(
      ({ subject, problem }) => `${paint("yellow", "warning")} ${describeProblemOf(subject, problem)}`,
    ),
    ...footnotes(result),
    summary(result, paint),
  ].join("\n\n");
}

function quotaWarnings({ passedQuotas }: DemoResult): DemoWarning[] {
  return passedQuotas.map((problem) => ({ subject: "account", problem }));
}

/** What a newcomer could take for a fault in their manifests, or in Weir. */
function footnotes({ services, skipped }: DemoResult): string[] {
  const lacksResource = services.some(({ problem }) => MISSING_RESOURCE.test(problem?.code ?? ""));
  const unreached = services.some(({ problem, reachableNodes }) => !problem && reachableNodes === 0);
  return [
    lacksResource && "The emulated account is new: your own subnets, IPs and certificates are not in it.",
    unreached &&
      "A served Service is not reachable if it has no node, allows only a service tag or the other IP family, or lacks a rule that is yours to add.",
    skipped > 0 && `Skipped ${counted(skipped, "Service")} of another type or class.`,
  ].filter((note) => note !== false);
}

function serviceTable(services: readonly DemoService[], paint: Paint): string {
  const isHealthy = ({ problem, reachableNodes }: DemoService): number =>
    Number(!problem && reachableNodes > 0);
  const shown =
    services.length > MAX_ROWS ? services.toSorted((a, b) => isHealthy(a) - isHealthy(b)) : services;
  const rows = shown
    .slice(0, MAX_ROWS)
    .map(({ name, addresses, ports, reachableNodes }) => [
      printable(name),
      addresses.join(", ") || "-",
      ports.join(", "),
      reachableNodes > 0 ? paint("green", `yes, ${counted(reachableNodes, "node")}`) : paint("red", "no"),
    ]);
  const heads = ["SERVICE", "ADDRESS", "PORTS", "REACHABLE"].map((head) => paint("dim", head));
  const rest = services.length - rows.length;
  return table([heads, ...rows]) + (rest > 0 ? `\n... and ${rest} more` : "");
}

function summary({ services, cloudSeconds, calls }: DemoResult, paint: Paint): string {
  const served = services.filter(({ problem }) => !problem).length;
  const outcome = `${served} of ${counted(services.length, "Service")} served in ${cloudSeconds} s of cloud time`;
  const cost = `${counted(calls.writes, "write")}, ${counted(calls.reads, "read")}, ${calls.throttled} throttled`;
  return `${paint("bold", outcome)}. API calls: ${cost}.`;
}
