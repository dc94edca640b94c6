import { type Clock, MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import type { ResourceId } from "../rules/resource-id.ts";

/** How long after Weir gave up on a write it may still take effect. */
const MAY_LAND_FOR_MS = 2 * MINUTE_MS;
/** ARM gives a resource provider this long to take a call (Azure/azure-resource-manager-rpc, "Client Request Timeout"). */
const CREATE_MAY_ARRIVE_FOR_MS = 60 * SECOND_MS;

interface UnansweredWrite {
  readonly id: ResourceId;
  /** Undefined for a create. */
  readonly etag: string | undefined;
  readonly untilMs: number;
}

/** The writes that got no answer, for as long as they may still take effect. */
export class UnansweredWrites {
  readonly #clock: Clock;
  #writes: UnansweredWrite[] = [];
  readonly #createMayArriveUntilMs = new Map<ResourceId, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(id: ResourceId, etag: string | undefined): void {
    this.#writes.push({ id, etag, untilMs: this.#clock.nowMs() + MAY_LAND_FOR_MS });
  }

  has(id: ResourceId): boolean {
    return this.#writes.some((write) => write.id === id);
  }

  /** A write can land only on the ETag that it carries, and a create only while the resource is absent. */
  mayLand(etagOf: (id: ResourceId) => string | undefined): Set<ResourceId> {
    const nowMs = this.#clock.nowMs();
    this.#writes = this.#writes.filter(({ untilMs }) => nowMs < untilMs);
    return new Set(this.#writes.filter(({ id, etag }) => etagOf(id) === etag).map(({ id }) => id));
  }

  /** Azure may ignore If-None-Match, so a create that arrives late would undo a second one and all that followed it. */
  expectLateCreate(id: ResourceId): void {
    this.#createMayArriveUntilMs.set(id, this.#clock.nowMs() + CREATE_MAY_ARRIVE_FOR_MS);
  }

  isCreateExpected(id: ResourceId): boolean {
    return this.#clock.nowMs() < (this.#createMayArriveUntilMs.get(id) ?? 0);
  }
}
