import { FailureError } from "../../../model/failure.ts";
import { BackoffMap, type FailedAction } from "../../../reconcile/backoff.ts";
import { CachedRead } from "../../../reconcile/cached-read.ts";
import { SECOND_MS, TimeoutError, withTimeout } from "../../../runtime/clock.ts";
import { ArmCallError, failureOf } from "../client/call-error.ts";
import type { ScaleSet } from "../client/compute-types.ts";
import type { AzureContext } from "../client/context.ts";
import type { Caller } from "../client/send.ts";
import type { OutboundAddress, Subnet } from "../client/types.ts";
import type { Machines } from "../desired/machines.ts";
import { listScaleSets } from "../nodegroups/inventory.ts";
import { subnetPath } from "../rules/names.ts";
import { resourceId } from "../rules/resource-id.ts";
import type { OutboundAddresses } from "./outbound-rule.ts";

/** These reads hold up a pass, and Services must not wait for Compute's rate limits. */
const READ_TIMEOUT_MS = 10 * SECOND_MS;

/** Why something is read: to plan outbound or security rules, to assign nodes to balancers, or for one of the two warnings. */
type ReadPurpose = "rules" | "subnet" | "vmSets" | "headroom" | "egress";

/** Resources that Weir reads and never writes in a network pass. Each is read when first needed, and again after each resync. */
export class DependencyCache {
  readonly backoff: BackoffMap<ReadPurpose>;
  readonly context: AzureContext;
  readonly #reads = new Map<string, CachedRead<unknown>>();

  constructor(context: AzureContext) {
    this.context = context;
    this.backoff = new BackoffMap(context.runtime);
  }

  clear(): void {
    this.#reads.clear();
  }

  /** Undefined if `read` fails, and without a call until the backoff of that failure has passed. */
  async unlessFailing<T>(
    key: ReadPurpose,
    read: () => Promise<T>,
    action?: FailedAction,
  ): Promise<T | undefined> {
    if (this.backoff.isWaiting(key)) return undefined;
    try {
      const result = await read();
      this.backoff.clear(key);
      return result;
    } catch (error) {
      this.backoff.fail(key, failureOf(error), action);
      return undefined;
    }
  }

  resource<T>(caller: Caller, path: string): Promise<T | undefined> {
    return this.read(caller, resourceId(path), (limited) =>
      this.context.client.get<T>(limited, path).catch(absentIfMistyped),
    );
  }

  subnet(caller: Caller): Promise<Subnet | undefined> {
    return this.resource<Subnet>(caller, subnetPath(this.context.config));
  }

  scaleSets(caller: Caller, machines: Machines): Promise<readonly ScaleSet[]> {
    return this.read(caller, "scale sets", (limited) => listScaleSets(this.context, limited, machines));
  }

  /** Those that exist, with one read each. */
  async addresses(caller: Caller, paths: readonly string[]): Promise<OutboundAddresses> {
    const found = await Promise.all(paths.map((path) => this.resource<OutboundAddress>(caller, path)));
    return new Map(found.flatMap((address) => (address ? [[resourceId(address.id), address]] : [])));
  }

  /** Calls `read` once for each key. */
  async read<T>(caller: Caller, key: string, read: (limited: Caller) => Promise<T>): Promise<T> {
    const { clock } = this.context.runtime;
    const cached = (this.#reads.get(key) as CachedRead<T> | undefined) ?? new CachedRead<T>(clock);
    this.#reads.set(key, cached);
    try {
      return await cached.since(0, () =>
        withTimeout(clock, READ_TIMEOUT_MS, caller.signal, (signal) => read({ signal })),
      );
    } catch (error) {
      if (!(error instanceof TimeoutError)) throw error;
      throw new FailureError({
        code: "SlowRead",
        class: "transient",
        cause: `A read had ${error.message}, most likely because it waited for the budget.`,
        remedy: "If it lasts, find out who spends the subscription's quota.",
      });
    }
  }
}

/** An id with a wrong subscription names nothing, just as one with a wrong name does. */
function absentIfMistyped(error: unknown): undefined {
  if (error instanceof ArmCallError && error.failure.code === "SubscriptionNotFound") return undefined;
  throw error;
}
