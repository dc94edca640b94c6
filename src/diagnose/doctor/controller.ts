// The steps before the cloud: which controller owns the Service, what it has reported, and whether there is an address.
import { ifKnown, isUnknown } from "../../check/known.ts";
import type { Controller } from "../../check/rules/options.ts";
import { problemsOf } from "../../check/rules/services/controllers.ts";
import { PREFIX } from "../../cloud/aws/rules/annotations.ts";
import { readyCondition } from "../../kube/status.ts";
import { FINALIZERS, WEIR_CLASS } from "../../model/placement.ts";
import type { Service } from "../../model/service.ts";
import { sentences } from "../../runtime/words.ts";
import { explain } from "../explain/explain.ts";
import type { ServiceEvent } from "./cluster.ts";
import { addressesOf, type Inspector, type ServiceState } from "./inspection.ts";
import { failed, ok, problem, type Step, unknown, warning } from "./report.ts";

type Cloud = Inspector["cloud"] | undefined;

export interface ServiceOwner {
  readonly name: string;
  /** Undefined for a controller whose rules and resources Weir does not know. */
  readonly controller: Controller | undefined;
  /** What shows that it is the owner. */
  readonly because: string;
  /** What to do if it has not taken the Service up. */
  readonly remedy: string;
}

const LOAD_BALANCER_CONTROLLER = "the AWS Load Balancer Controller";
const SUCCESS_REASONS = ["EnsuredLoadBalancer", "SuccessfullyReconciled"];
/** The API server's check of its allocations gives these for a Service that has just been created, and repairs them itself. */
const REPAIRED_REASONS = ["ClusterIPNotAllocated", "PortNotAllocated"];
const MAX_WARNINGS = 5;
const MAX_MESSAGE_LENGTH = 600;

export function ownerOf(serviceState: ServiceState, cloud: Cloud): ServiceOwner {
  const { service } = serviceState;
  const { loadBalancerClass, annotations, finalizers } = service;
  const type = annotations[`${PREFIX}type`];
  const because = loadBalancerClass ? `by the class ${loadBalancerClass}` : "as the Service has no class";
  if (loadBalancerClass === WEIR_CLASS || (!loadBalancerClass && isReportedByWeir(serviceState))) {
    const remedy =
      "Install Weir's controller, or see why it does not run: kubectl get pods -A -l app.kubernetes.io/name=weir";
    return {
      name: "Weir",
      controller: "weir",
      because: loadBalancerClass ? because : "by its condition",
      remedy,
    };
  }
  if (loadBalancerClass === "eks.amazonaws.com/nlb") {
    const remedy =
      "Turn on load balancing in the cluster's Auto Mode settings, or create the Service again with another class.";
    return { name: "EKS Auto Mode", controller: "aws-load-balancer-controller", because, remedy };
  }
  const isHandedOver = !loadBalancerClass && cloud !== "azure" && (type === "external" || type === "nlb-ip");
  if (
    loadBalancerClass === "service.k8s.aws/nlb" ||
    isHandedOver ||
    finalizers.includes("service.k8s.aws/resources")
  ) {
    const lacksTargetType = isHandedOver && type === "external" && !annotations[`${PREFIX}nlb-target-type`];
    return {
      name: LOAD_BALANCER_CONTROLLER,
      controller: "aws-load-balancer-controller",
      because: loadBalancerClass ? because : isHandedOver ? `by ${PREFIX}type: ${type}` : "by its finalizer",
      remedy: lacksTargetType
        ? `Set ${PREFIX}nlb-target-type to instance or ip. Without it, neither controller takes the Service.`
        : "Install that controller, or see why it does not run: kubectl logs -n kube-system deployment/aws-load-balancer-controller",
    };
  }
  if (loadBalancerClass) {
    const remedy =
      "Install the controller for that class, or create the Service again with another class or none. The field cannot be changed.";
    return { name: "another controller", controller: undefined, because, remedy };
  }
  const controller = cloud && (`cloud-provider-${cloud}` as const);
  const remedy =
    "Check that a cloud-controller-manager runs, with its service controller on. Weir serves such a Service only with --claim-unclassed.";
  return { name: controller ?? "the cluster's default controller", controller, because, remedy };
}

/** Weir's condition stays on a Service that was handed back, so the newest Event has the last word. */
function isReportedByWeir({ object, events }: ServiceState): boolean {
  const [newest] = newestFirst(ifKnown(events) ?? []);
  return readyCondition(object) !== undefined && (!newest || writerOf(newest) !== "service-controller");
}

export function controllerSteps(serviceState: ServiceState, owner: ServiceOwner, cloud: Cloud): Step[] {
  const { service, object, events } = serviceState;
  const isPending = addressesOf(service).length === 0;
  if (!service.isLoadBalancer && isPending) {
    const detail = `The Service is of type ${object.spec.type}, so no controller gives it a load balancer.`;
    return [failed("controller", detail, "Set its type to LoadBalancer.")];
  }
  const trouble = isPending ? "failed" : "warning";
  const condition = readyCondition(object);
  const isTaken = !isPending || condition || service.finalizers.length > 0 || ifKnown(events)?.length;
  const steps = [
    isTaken
      ? ok("controller", `It belongs to ${owner.name}, ${owner.because}.`)
      : failed(
          "controller",
          `It belongs to ${owner.name}, ${owner.because}, but no controller has taken it up: it has no finalizer and no address.`,
          owner.remedy,
        ),
  ];
  if (condition && condition.status !== "True") {
    const detail = `Its condition ${condition.type} is ${condition.status} (${condition.reason}): ${shortened(condition.message)}`;
    steps.push(
      problem(trouble, "controller", detail, "Follow that message. The controller tries again by itself."),
    );
  } else if (owner.controller) {
    const refusals = problemsOf(service, { cloud, controller: owner.controller }, false);
    for (const { severity, cause, remedy } of refusals) {
      if (severity === "error") steps.push(problem(trouble, "controller", cause, remedy));
    }
  }
  return service.deleting ? [...steps, deletionStep(service)] : steps;
}

function deletionStep({ finalizers }: Service): Step {
  const hint = finalizers.includes(FINALIZERS.own) ? "Weir" : "its controller";
  return warning(
    "controller",
    `The Service is being deleted, and waits for the finalizer ${finalizers.join(", ")}.`,
    `If that lasts, see the Events for what ${hint} cannot remove. Taking the finalizer off leaves the cloud's resources behind.`,
  );
}

/** Only warnings since the controller last succeeded still hold. */
export function eventSteps({ service, events }: ServiceState): Step[] {
  if (isUnknown(events)) return [unknown("events", "The Events", events)];
  const sorted = newestFirst(events).filter(({ reason = "" }) => !REPAIRED_REASONS.includes(reason));
  const success = sorted.find(({ reason = "" }) => SUCCESS_REASONS.includes(reason));
  const current = sorted.filter(
    (event) => event.type === "Warning" && (!success || timeOf(event) > timeOf(success)),
  );
  if (current.length === 0) {
    return [
      ok(
        "events",
        success ? `No warning since ${success.reason}.` : "No warning. Events expire, usually after an hour.",
      ),
    ];
  }
  const status = addressesOf(service).length === 0 ? "failed" : "warning";
  // A retry's message differs from the last in its request id, so the same error is told by its code.
  const byCause = new Map<string, Step>();
  for (const event of current) {
    const { reason, message = "" } = event;
    const times = event.series?.count ?? event.count ?? 1;
    const heading = `${reason}${times > 1 ? `, ${times} times` : ""}:`;
    // Weir's own messages already give the cause and the remedy.
    const [error] = writerOf(event) === "weir" ? [] : explain(message).errors;
    const step = error?.known
      ? problem(status, "events", `${heading} ${error.code}. ${error.cause}`, error.remedy)
      : problem(
          status,
          "events",
          sentences(heading, shortened(message)),
          error?.remedy ?? "Follow that message.",
        );
    const key = `${reason} ${error?.code}`;
    if (!byCause.has(key)) byCause.set(key, step);
    if (byCause.size === MAX_WARNINGS) break;
  }
  return [...byCause.values()];
}

export const PENDING: Step = failed(
  "address",
  "The Service is pending: it has no address yet.",
  "Fix what the steps before this one report. If they report nothing, wait a few minutes, then read the controller's log.",
);

function writerOf({ source, reportingComponent }: ServiceEvent): string | undefined {
  return source?.component ?? reportingComponent;
}

function newestFirst(events: readonly ServiceEvent[]): ServiceEvent[] {
  return events.toSorted((a, b) => timeOf(b) - timeOf(a));
}

function timeOf({ series, lastTimestamp, eventTime }: ServiceEvent): number {
  return Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? "") || 0;
}

function shortened(message = ""): string {
  const line = message.replace(/\s+/g, " ").trim();
  return line.length > MAX_MESSAGE_LENGTH ? `${line.slice(0, MAX_MESSAGE_LENGTH)}...` : line;
}
