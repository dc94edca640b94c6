import type { Family } from "./addresses.ts";
import { parentOf } from "./ids.ts";
import type { SkuName } from "./schema.ts";

/** One IP configuration of a provisioned NIC, whether a plain one or a scale-set instance's. */
export interface Member {
  readonly id: string;
  /** The computer name; missing while the NIC is attached to nothing. */
  readonly machine: string | undefined;
  /** The key of its scale set or availability set, or else of its own machine or NIC. */
  readonly group: string;
  readonly address: string;
  readonly family: Family;
  readonly subnetKey: string;
  readonly securityGroupKey: string | undefined;
  readonly poolKeys: readonly string[];
  readonly publicIp: { readonly id: string; readonly sku: SkuName } | undefined;
}

const NO_MEMBERS: ReadonlySet<Member> = new Set();

class MemberIndex {
  readonly #sets = new Map<string, Set<Member>>();

  get(key: string): ReadonlySet<Member> {
    return this.#sets.get(key) ?? NO_MEMBERS;
  }

  setMember(key: string, member: Member, present: boolean): void {
    const set = this.#sets.get(key) ?? new Set();
    if (present) this.#sets.set(key, set.add(member));
    else if (set.delete(member) && set.size === 0) this.#sets.delete(key);
  }
}

/** Every IP configuration, indexed so that no question about one pool or machine has to scan them all. */
export class Members {
  readonly #byOwner = new Map<string, readonly Member[]>();
  readonly #byPool = new MemberIndex();
  readonly #byAddress = new MemberIndex();
  readonly #byMachine = new MemberIndex();
  /** For each balancer, how many pool memberships each group has on it. */
  readonly #places = new Map<string, Map<string, number>>();

  /** Replaces the members of one NIC or instance, and returns the pools that it joined or left. */
  set(ownerKey: string, members: readonly Member[]): string[] {
    const before = this.of(ownerKey);
    for (const member of before) this.#indexMember(member, false);
    for (const member of members) this.#indexMember(member, true);
    if (members.length === 0) this.#byOwner.delete(ownerKey);
    else this.#byOwner.set(ownerKey, members);
    const [was, is] = [poolKeysOf(before), poolKeysOf(members)];
    return [...was.filter((key) => !is.includes(key)), ...is.filter((key) => !was.includes(key))];
  }

  of(ownerKey: string): readonly Member[] {
    return this.#byOwner.get(ownerKey) ?? [];
  }

  inPool(poolKey: string): ReadonlySet<Member> {
    return this.#byPool.get(poolKey);
  }

  at(address: string): ReadonlySet<Member> {
    return this.#byAddress.get(address);
  }

  onMachine(name: string): Member[] {
    return [...this.#byMachine.get(name)];
  }

  groupsOn(balancerKey: string): string[] {
    return [...(this.#places.get(balancerKey)?.keys() ?? [])];
  }

  /** The balancers that a group is on, not counting the memberships of `except`. */
  balancersOf(group: string, except: readonly Member[] = []): string[] {
    const own = poolKeysOf(except).map(parentOf);
    return [...this.#places]
      .filter(([key, groups]) => (groups.get(group) ?? 0) > own.filter((each) => each === key).length)
      .map(([key]) => key);
  }

  #indexMember(member: Member, present: boolean): void {
    this.#byAddress.setMember(member.address, member, present);
    if (member.machine !== undefined) this.#byMachine.setMember(member.machine, member, present);
    for (const poolKey of member.poolKeys) {
      this.#byPool.setMember(poolKey, member, present);
      const groups = this.#places.get(parentOf(poolKey)) ?? new Map<string, number>();
      const count = (groups.get(member.group) ?? 0) + (present ? 1 : -1);
      if (count === 0) groups.delete(member.group);
      else groups.set(member.group, count);
      this.#places.set(parentOf(poolKey), groups);
    }
  }
}

export function poolKeysOf(members: readonly Pick<Member, "poolKeys">[]): string[] {
  return members.flatMap(({ poolKeys }) => poolKeys);
}
