import type { Failure } from "../../../model/failure.ts";
import { HOUR_MS, MINUTE_MS } from "../../../runtime/clock.ts";
import { poolsCreatedBy } from "../plan/load-balancer.ts";
import type { Write } from "../plan/write.ts";
import { type ResourceId, shortId } from "../rules/resource-id.ts";
import type { ResourceChange } from "./kinds.ts";

interface PastChange {
  readonly text: string;
  /** How many times in a row this same change had to be made again. */
  readonly repeats: number;
  readonly atMs: number;
}

const REPEATS_BEFORE_PAUSING = 2;
const PAUSE_MS = 15 * MINUTE_MS;
/** A source that should be shut out cannot wait a quarter of an hour. */
const RESTRICT_PAUSE_MS = MINUTE_MS;
const MEMORY_MS = HOUR_MS;

/**
 * Tells drift, which is repaired, from another writer that keeps undoing the same change. Repairing after that
 * one each time would spend the subscription's writes and leave the Service flapping.
 */
export class WriteConflictDetector {
  readonly #changes = new Map<ResourceId, Map<string, PastChange>>();

  record(write: Write, changes: readonly ResourceChange[], nowMs: number): void {
    const { id, after } = write;
    // A new pool is empty, so giving it the members that an earlier one of its name had is no repair.
    for (const poolId of poolsCreatedBy(write)) this.#changes.delete(poolId);
    if (!after) {
      // Weir has deleted the resource, so writing the same again is no repair.
      for (const known of this.#changes.keys())
        if (`${known}/`.startsWith(`${id}/`)) this.#changes.delete(known);
      return;
    }
    const byPart = this.#changes.get(id) ?? new Map<string, PastChange>();
    this.#changes.set(id, byPart);
    for (const { part, text } of changes) {
      const last = byPart.get(part);
      byPart.set(part, { text, repeats: last?.text === text ? last.repeats + 1 : 0, atMs: nowMs });
    }
  }

  /** Set if a write would do nothing but what has been undone again and again. */
  objectionTo(
    { id, path, phase }: Write,
    changes: readonly ResourceChange[],
    nowMs: number,
  ): Failure | undefined {
    const pauseMs = phase === "restrict" ? RESTRICT_PAUSE_MS : PAUSE_MS;
    const keepsBeingUndone = ({ part, text }: ResourceChange): boolean => {
      const last = this.#changes.get(id)?.get(part);
      return last?.text === text && last.repeats >= REPEATS_BEFORE_PAUSING && nowMs < last.atMs + pauseMs;
    };
    const [first] = changes;
    if (!first || !changes.every(keepsBeingUndone)) return undefined;
    return {
      class: "permanent",
      code: "AnotherController",
      cause: `Something else keeps undoing Weir's writes to ${shortId(path)} (${first.part}), so Weir now waits ${pauseMs / MINUTE_MS} min between repairs.`,
      remedy:
        "Find the other writer in Azure's activity log, and stop it. If it is cloud-controller-manager, run it with --controllers=*,-service-lb-controller.",
    };
  }

  expire(nowMs: number): void {
    for (const [id, byPart] of this.#changes) {
      for (const [part, { atMs }] of byPart) if (atMs + MEMORY_MS < nowMs) byPart.delete(part);
      if (byPart.size === 0) this.#changes.delete(id);
    }
  }
}
