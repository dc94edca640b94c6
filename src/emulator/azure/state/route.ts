import type { Cloud } from "./cloud.ts";

/** A resource as its GET returns it. */
export interface ArmResource {
  readonly id: string;
  readonly name: string;
  readonly type?: string;
  readonly etag?: string;
  readonly tags?: Readonly<Record<string, string>>;
  readonly properties: Readonly<Record<string, unknown>>;
  readonly [field: string]: unknown;
}

/** A resource that is rendered only if a reply needs it. */
export interface ResourceView {
  readonly order: number;
  readonly etag: string | undefined;
  /** Only on the top-level resources, which ARM lists from its own cache. */
  readonly listedMs?: number;
  render(withInstanceView?: boolean): ArmResource;
}

/** A write that has passed its checks and has not yet touched anything. */
export interface ValidatedWrite {
  /** Ids of the resources that nothing else may write while it runs. */
  readonly locks: readonly string[];
  /** Ids that must be free for it to start, though it does not hold them. */
  readonly waitsFor?: readonly string[];
  /** Ids that the caller needs the right to join. */
  readonly joins?: readonly string[];
  /** Done within the request, with no operation to poll. */
  readonly immediate?: boolean;
  /** Present on a write that a PUT of its parent cancels rather than waits for. */
  readonly cancel?: () => void;
  begin(): void;
  /** May still throw an ArmError, which fails the operation. */
  finish(): void;
  fail(): void;
}

export type Write = (cloud: Cloud, id: string, body: unknown) => ValidatedWrite;

/** What can be done with one type of resource. */
export interface Route {
  readonly type: string;
  find(cloud: Cloud, id: string): ResourceView | undefined;
  /** `scope` is the id of a subscription, a resource group or a parent. */
  list(cloud: Cloud, scope: string, filter?: string): ResourceView[];
  readonly put?: Write;
  readonly patch?: Write;
  readonly delete?: (cloud: Cloud, id: string) => ValidatedWrite;
  /** Where recordings or the API's model show others than 201 and 202. */
  readonly createStatus?: number;
  readonly deleteStatus?: number;
  /** POSTs, by their lower-case names. */
  readonly actions?: Readonly<Record<string, Write>>;
  /** GETs of one document below a resource, by their lower-case paths. */
  readonly documents?: Readonly<Record<string, (cloud: Cloud, id: string) => object>>;
}

export function applyNow(change: ValidatedWrite): void {
  change.begin();
  try {
    change.finish();
  } catch (error) {
    change.fail();
    throw error;
  }
}
