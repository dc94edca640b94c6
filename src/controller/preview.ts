import pLimit from "p-limit";
import { readyCondition } from "../kube/status.ts";
import { uniqueBy } from "../model/collections.ts";
import { type Placement, placementOf } from "../model/placement.ts";
import type { ClusterView } from "./cluster-view.ts";
import { type ControllerParts, observeCluster, placementsOf } from "./controller.ts";
import { type ControllerScope, desiredActionFor, oldestFirst } from "./desired-action.ts";
import type { Notice, Preview, Provider, Work } from "./provider.ts";

const MAX_CONCURRENT_PREVIEWS = 8;

export interface Previewer {
  readonly view: ClusterView;
  /** What a leader would do now, from fresh reads of the cloud. */
  preview(): Promise<Preview>;
}

/** Takes no Lease, and writes to neither the cluster nor the cloud. Watches until the signal aborts. */
export async function openPreviewer(parts: ControllerParts, signal: AbortSignal): Promise<Previewer> {
  const { view, identity } = await observeCluster(parts, signal);
  const placements = placementsOf(parts);
  const provider = parts.createProvider(view.nodes());
  const preview = async (): Promise<Preview> => {
    const { workByKey, objections, notices } = groupWork(view, { placements, provider }, signal);
    const shared = { ...view.snapshot(), cluster: identity, placements, resync: true };
    const limit = pLimit(MAX_CONCURRENT_PREVIEWS);
    const previews = await Promise.all(
      [...workByKey].map(([key, work]) => limit(() => provider.preview({ ...shared, key, work }))),
    );
    return {
      writes: previews.flatMap(({ writes }) => writes),
      objections: distinct([...objections, ...previews.flatMap((part) => part.objections)]),
      notices: distinct([
        ...unclaimed(view, placements),
        ...notices,
        ...previews.flatMap((part) => part.notices),
      ]),
    };
  };
  return { view, preview };
}

function groupWork(
  view: ClusterView,
  scope: ControllerScope & { readonly provider: Provider },
  withdrawn: AbortSignal,
): { workByKey: Map<string, Work[]>; objections: Preview["objections"]; notices: Notice[] } {
  const workByKey = new Map<string, Work[]>(scope.provider.staticKeys.map((key) => [key, []]));
  const objections: Preview["objections"][number][] = [];
  const notices: Notice[] = [];
  for (const service of view.services()) {
    const object = view.serviceInformer.get(service.fullName);
    const action = desiredActionFor(service, Boolean(object && readyCondition(object)), scope);
    if (action?.intent === "leave" && action.problem.belongsToAnother) {
      const { code, cause, remedy } = action.problem;
      notices.push({ code, cause: `${service.fullName}: ${cause}`, remedy });
    } else if (action?.intent === "leave") objections.push({ ...action.problem, subject: service.fullName });
    else if (action) {
      const key = scope.provider.keyOf(service);
      const work = workByKey.get(key) ?? [];
      work.push({ service, ...action, due: true, inherited: true, provisioned: false, withdrawn });
      workByKey.set(key, work);
    }
  }
  for (const work of workByKey.values()) work.sort(oldestFirst);
  return { workByKey, objections, notices };
}

/** Without this notice, a dry run that lacks --claim-unclassed would look like a clean take-over. */
function unclaimed(view: ClusterView, placements: readonly Placement[]): Notice[] {
  const count = view.services().filter((service) => placementOf(service) === "stock").length;
  if (count === 0 || placements.includes("stock")) return [];
  const cause = `Services with no class (${count}) are left out of this plan.`;
  return [{ code: "UnclassedLeftOut", cause, remedy: "To check a take-over, add --claim-unclassed." }];
}

function distinct<T>(items: readonly T[]): T[] {
  return uniqueBy(items, (item) => JSON.stringify(item));
}
