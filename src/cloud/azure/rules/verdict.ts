import { type Placement, placementOf } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { Verdict } from "../../../model/verdict.ts";
import type { ServiceSettings } from "./parser.ts";
import { readSpec } from "./spec.ts";

const USUAL_SETTINGS: ServiceSettings = { sku: "Standard", sharedProbe: undefined };

/** Judges a Service by itself, with no cloud config and no call. Node ports need not be assigned yet. */
export function judgeAzureService(
  service: Service,
  placement: Placement = placementOf(service) ?? "stock",
): Verdict {
  return readSpec(service, placement, USUAL_SETTINGS).verdict;
}
