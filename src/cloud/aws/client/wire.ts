// Small conversions between the SDK's shapes and Weir's.
import type { StringMap } from "../../../model/objects.ts";

/** In one filter of an EC2 read. */
export const MAX_FILTER_VALUES = 200;

interface KeyValuePair {
  readonly Key?: string;
  readonly Value?: string;
}

/** Without it, EC2 leaves the instances of EKS Auto Mode and their interfaces out of every read by filter. */
export const WITH_MANAGED = { IncludeManagedResources: true } as const;

export function fromPairs(pairs: readonly KeyValuePair[] = []): StringMap {
  return Object.fromEntries(pairs.map(({ Key = "", Value = "" }) => [Key, Value]));
}

export function toPairs(values: StringMap): Required<KeyValuePair>[] {
  return Object.entries(values).map(([Key, Value]) => ({ Key, Value }));
}

export function inChunks<T>(items: readonly T[], size: number): T[][] {
  const count = Math.ceil(items.length / size);
  return Array.from({ length: count }, (_, index) => items.slice(index * size, (index + 1) * size));
}

/** All pages or nothing: a failed page throws. */
export async function allPages<Page extends { NextMarker?: string; NextToken?: string }, Item>(
  read: (token: string | undefined) => Promise<Page>,
  itemsOf: (page: Page) => readonly Item[] | undefined,
): Promise<Item[]> {
  const items: Item[] = [];
  let token: string | undefined;
  do {
    const page = await read(token);
    items.push(...(itemsOf(page) ?? []));
    token = page.NextMarker || page.NextToken || undefined;
  } while (token !== undefined);
  return items;
}
