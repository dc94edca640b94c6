import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import type { IpFamily } from "../../../model/objects.ts";

/** The addresses from `first` up to, and not including, `first + size`. */
export interface IpRange {
  readonly family: IpFamily;
  readonly first: bigint;
  readonly size: bigint;
}

const BITS: Readonly<Record<IpFamily, number>> = { IPv4: 32, IPv6: 128 };

export function familyOf(address: string): IpFamily {
  return address.includes(":") ? "IPv6" : "IPv4";
}

/** One spelling for each address. Text that is no address is left as it is. */
export function canonical(address: string): string {
  return address.includes(":") && isIP(address) ? ipaddr.IPv6.parse(address).toRFC5952String() : address;
}

export function isAddress(text: string): boolean {
  return isIP(text) !== 0 && !text.includes("%");
}

/** Whether it is of a range that virtual networks use, so that no public IP can have it. */
export function isPrivate(address: string): boolean {
  return ["private", "carrierGradeNat", "uniqueLocal"].includes(ipaddr.parse(address).range());
}

/** Host bits are dropped, as kube-proxy drops them. */
export function parseRange(cidr: string): IpRange | undefined {
  const [, address = "", length] = /^([^/]+)\/(\d{1,3})$/.exec(cidr) ?? [];
  const family = familyOf(address);
  if (!isAddress(address) || Number(length) > BITS[family]) return undefined;
  const size = 1n << BigInt(BITS[family] - Number(length));
  const value = BigInt(`0x${Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex")}`);
  return { family, first: value - (value % size), size };
}

/** The range of one address. */
export function rangeOf(address: string): IpRange | undefined {
  return parseRange(`${address}/${BITS[familyOf(address)]}`);
}

export function formatRange({ family, first, size }: IpRange): string {
  const bytes = Buffer.from(first.toString(16).padStart(BITS[family] / 4, "0"), "hex");
  const length = BITS[family] - (size.toString(2).length - 1);
  return `${canonical(ipaddr.fromByteArray([...bytes]).toString())}/${length}`;
}

export function isEverything({ family, size }: IpRange): boolean {
  return size === 1n << BigInt(BITS[family]);
}

export function contains(outer: IpRange, inner: IpRange): boolean {
  return (
    outer.family === inner.family &&
    outer.first <= inner.first &&
    inner.first + inner.size <= outer.first + outer.size
  );
}

/** The fewest ranges that cover the same addresses. Azure refuses a rule whose ranges overlap. */
export function aggregate(ranges: readonly IpRange[]): IpRange[] {
  const merged: IpRange[] = [];
  for (const range of ranges.toSorted(byPosition)) {
    let next = range;
    for (let last = merged.at(-1); last && joins(last, next); last = merged.at(-1)) {
      merged.pop();
      next = contains(last, next) ? last : { ...last, size: last.size * 2n };
    }
    merged.push(next);
  }
  return merged;
}

function joins(a: IpRange, b: IpRange): boolean {
  const halves = a.size === b.size && a.first % (a.size * 2n) === 0n && a.first + a.size === b.first;
  return contains(a, b) || (a.family === b.family && halves);
}

function byPosition(a: IpRange, b: IpRange): number {
  return BITS[a.family] - BITS[b.family] || Number(a.first - b.first) || Number(b.size - a.size);
}
