import pLimit, { type LimitFunction } from "p-limit";
import { CachedRead } from "../../../reconcile/cached-read.ts";
import { type Clock, MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import type { SecurityGroup, SecurityGroups } from "./resources.ts";

/** Applying one twice must change nothing more. */
type GroupEdit = (group: SecurityGroup | undefined) => SecurityGroup | undefined;

interface JournalEntry {
  readonly groupId: string;
  readonly edit: GroupEdit;
  atMs: number;
}

/** EC2's guide, "Eventual consistency", advises waiting this long for a new resource to show. */
export const MAX_READ_LAG_MS = 5 * MINUTE_MS;
const EDIT_LAG_MS = 5 * SECOND_MS;

/**
 * The VPC's security groups, shared by all passes: the last list, with Weir's own edits laid over it until a
 * later list must show them. Each group has one writer at a time.
 */
export class SecurityGroupCache {
  readonly #clock: Clock;
  readonly #list: CachedRead<void>;
  readonly #writers = new Map<string, LimitFunction>();
  #listed: SecurityGroups = new Map();
  #listedAtMs = -Infinity;
  #journal: JournalEntry[] = [];
  #current: SecurityGroups | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#list = new CachedRead(clock);
  }

  refresh(notBeforeMs: number, read: () => Promise<readonly SecurityGroup[]>): Promise<void> {
    return this.#list.since(notBeforeMs, async () => {
      const startedAtMs = this.#clock.nowMs();
      const groups = await read();
      if (startedAtMs >= this.#listedAtMs) this.#accept(groups, startedAtMs);
    });
  }

  current(): SecurityGroups {
    this.#current ??= edited(this.#listed, this.#journal);
    return this.#current;
  }

  record(groupId: string, edit: GroupEdit): void {
    this.#add({ groupId, edit, atMs: this.#clock.nowMs() });
  }

  /** Shows an edit from before its write leaves, so that no other pass comes to rely on a rule that is going. */
  async recordAhead(groupId: string, edit: GroupEdit, write: () => Promise<unknown>): Promise<void> {
    const entry = { groupId, edit, atMs: Infinity };
    this.#add(entry);
    try {
      await write();
      entry.atMs = this.#clock.nowMs();
    } catch (error) {
      this.#journal = this.#journal.filter((other) => other !== entry);
      this.#current = undefined;
      throw error;
    }
  }

  async exclusively(groupId: string, write: () => Promise<void>): Promise<void> {
    const writer = this.#writers.get(groupId) ?? pLimit(1);
    this.#writers.set(groupId, writer);
    await writer(write);
  }

  #add(entry: JournalEntry): void {
    this.#journal.push(entry);
    this.#current &&= edited(this.#current, [entry]);
  }

  #accept(groups: readonly SecurityGroup[], startedAtMs: number): void {
    const listed = new Map(groups.map((group) => [group.id, group]));
    // A group that is missing from the list is too new for it only if no list has shown it yet.
    const lagOf = (id: string): number =>
      listed.has(id) || this.#listed.has(id) ? EDIT_LAG_MS : MAX_READ_LAG_MS;
    this.#journal = this.#journal.filter(({ groupId, atMs }) => atMs + lagOf(groupId) > startedAtMs);
    this.#listed = listed;
    this.#listedAtMs = startedAtMs;
    this.#current = undefined;
    for (const id of this.#writers.keys()) if (!this.current().has(id)) this.#writers.delete(id);
  }
}

function edited(before: SecurityGroups, entries: readonly JournalEntry[]): SecurityGroups {
  const groups = new Map(before);
  for (const { groupId, edit } of entries) {
    const group = edit(groups.get(groupId));
    if (group) groups.set(groupId, group);
    else groups.delete(groupId);
  }
  return groups;
}
