import type { Service } from "../../../model/service.ts";
import type { ManifestService } from "../../model.ts";
import type { Controller } from "../options.ts";

export interface DeclaredService {
  readonly manifest: ManifestService;
  readonly service: Service;
}

export interface ServiceWithController extends DeclaredService {
  readonly controller: Controller;
  /** The options or the Service itself name the cloud. */
  readonly isOnCloud: boolean;
}

/** The cluster at its largest, with upgrade surge. */
export interface NodeEstimate {
  readonly low: number;
  readonly high: number;
  /** A sentence on where the figure comes from. */
  readonly origin: string;
  readonly isAssumed: boolean;
}
