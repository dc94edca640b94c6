export const BALANCERS = "Microsoft.Network/loadBalancers";

/** One item of a resource provider's `usages` list. */
export interface QuotaUsage {
  readonly id?: string;
  readonly name?: { readonly value?: string };
  readonly currentValue?: number;
  readonly limit?: number;
}
