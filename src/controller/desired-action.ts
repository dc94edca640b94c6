import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { FINALIZERS, type Placement, placementOf } from "../model/placement.ts";
import type { Service } from "../model/service.ts";
import type { Provider, UnsupportedProblem, Work } from "./provider.ts";

export interface ControllerScope {
  readonly placements: readonly Placement[];
  readonly provider: Pick<Provider, "unsupported">;
}

export type DesiredAction =
  | { readonly intent: Work["intent"]; readonly placement: Placement }
  | { readonly intent: "leave"; readonly placement: Placement; readonly problem: UnsupportedProblem };

/**
 * What the controller should do for a Service now, if anything. Resources under the old placement are removed
 * before any are created under a new one. `servedBefore` matters because other controllers use the stock
 * finalizer too.
 */
export function desiredActionFor(
  service: Service,
  servedBefore: boolean,
  scope: ControllerScope,
): DesiredAction | undefined {
  const asked = placementOf(service);
  const wanted = service.deleting ? undefined : scope.placements.find((placement) => placement === asked);
  for (const placement of scope.placements) {
    if (placement === wanted || !service.finalizers.includes(FINALIZERS[placement])) continue;
    if (placement === "own" || servedBefore) return { intent: "remove", placement };
    const hasForeignClass = service.isLoadBalancer && asked === undefined;
    if (!hasForeignClass) return unlessUnsupported("remove", placement, service, scope);
  }

  return wanted && unlessUnsupported("ensure", wanted, service, scope);
}

function unlessUnsupported(
  intent: Work["intent"],
  placement: Placement,
  service: Service,
  scope: ControllerScope,
): DesiredAction {
  const problem = scope.provider.unsupported(service);
  if (!problem) return { intent, placement };
  if (intent === "ensure") return { intent: "leave", placement, problem };
  const cause = `${problem.cause} So Weir does not clean up after it, and leaves its finalizer.`;
  const remedy = `Delete its cloud resources yourself, then remove the finalizer ${FINALIZERS[placement]}.`;
  return { intent: "leave", placement, problem: { code: problem.code, cause, remedy } };
}

/** Services have no `generation`, so an edit is a change to any field that the controller does not write. */
export function wasEdited(before: Service, after: Service): boolean {
  return before !== after && !isDeepStrictEqual(userFields(before), userFields(after));
}

/** Changes with each edit. */
export function revisionOf(service: Service): string {
  const annotations = Object.entries(service.annotations).sort(([a], [b]) => (a < b ? -1 : 1));
  // Conditions hold revisions that were worked out without the target ports.
  const ports = service.ports.map((port) => ({ ...port, targetPort: undefined }));
  const text = JSON.stringify({ ...userFields(service), annotations, ports });
  return createHash("sha256").update(text).digest("hex").slice(0, 8);
}

/** Labels are left out, since tools change them at every release and they seldom bear on a load balancer. */
function userFields(service: Service): object {
  return { ...service, labels: undefined, finalizers: undefined, ingress: undefined };
}

export function oldestFirst(
  { service: a }: Pick<Work, "service">,
  { service: b }: Pick<Work, "service">,
): number {
  if (a.createdAt !== b.createdAt) return a.createdAt < b.createdAt ? -1 : 1;
  return a.fullName < b.fullName ? -1 : 1;
}
