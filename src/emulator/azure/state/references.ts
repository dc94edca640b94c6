import { keyOf } from "./ids.ts";

export interface ResourceReference {
  /** The id of what is used: a resource, a child, or a private address's slot. */
  readonly to: string;
  /** The id of the resource or child that uses it. */
  readonly from: string;
}

/** Who uses what: the source of every "in use" refusal and of the back-references in replies. */
export class References {
  readonly #byOwner = new Map<string, readonly ResourceReference[]>();
  readonly #users = new Map<string, Set<ResourceReference>>();

  /** Replaces all the links of one resource or instance. */
  set(ownerKey: string, links: readonly ResourceReference[]): void {
    for (const link of this.#byOwner.get(ownerKey) ?? []) {
      const key = keyOf(link.to);
      const users = this.#users.get(key);
      if (users?.delete(link) && users.size === 0) this.#users.delete(key);
    }
    if (links.length === 0) this.#byOwner.delete(ownerKey);
    else this.#byOwner.set(ownerKey, links);
    for (const link of links) {
      const key = keyOf(link.to);
      this.#users.set(key, (this.#users.get(key) ?? new Set<ResourceReference>()).add(link));
    }
  }

  isUsed(id: string): boolean {
    return this.#users.has(keyOf(id));
  }

  usersOf(id: string): string[] {
    const users = new Set<string>();
    for (const { from } of this.#users.get(keyOf(id)) ?? []) users.add(from);
    return [...users];
  }

  /** A user of `id` that is neither `ownerId` nor one of its children. */
  otherUser(id: string, ownerId: string): string | undefined {
    const owner = `${keyOf(ownerId)}/`;
    return this.usersOf(id).find((user) => !`${keyOf(user)}/`.startsWith(owner));
  }
}

export function linksTo(
  from: string,
  targets: readonly ({ readonly id?: string } | undefined)[],
): ResourceReference[] {
  return targets.flatMap((target) => (target?.id === undefined ? [] : [{ to: target.id, from }]));
}
