/** A bound that a cloud puts on the size of one resource, or on how many there may be. */
export interface SizeLimit {
  /** For a quota, the default. */
  readonly max: number;
  /** What is counted, as a phrase to follow the number. */
  readonly unit: string;
  /** A quota, which the customer can have raised. */
  readonly adjustable?: true;
  /** The most that a quota can be raised to, where the vendor says. */
  readonly adjustableTo?: number;
  /** `max` comes from the configuration. Without that, an account's real quota may be above the default. */
  readonly isConfigured?: true;
  /** The vendor's page that states it. */
  readonly source: string;
}

export function limit(max: number, unit: string, source: string): SizeLimit {
  return { max, unit, source };
}

export function quota(max: number, unit: string, source: string, adjustableTo?: number): SizeLimit {
  return { max, unit, source, adjustable: true, ...(adjustableTo && { adjustableTo }) };
}

export type SizeLimits<Name extends string> = Readonly<Record<Name, SizeLimit>>;

/** The account's own values of some limits. */
export type Quotas<Name extends string> = Readonly<Partial<Record<Name, number>>>;

export function withQuotas<Name extends string>(
  limits: SizeLimits<Name>,
  quotas: Quotas<Name> | undefined,
): SizeLimits<Name> {
  const entries = Object.entries<SizeLimit>(limits).map(([name, limit]) => {
    const max = quotas?.[name as Name];
    return [name, max === undefined ? limit : { ...limit, max, isConfigured: true }];
  });
  return Object.fromEntries(entries);
}

/** How much of one limit one resource uses. */
export interface LimitUsage {
  /** The limit's key in its cloud's table. */
  readonly name: string;
  readonly limit: SizeLimit;
  /** Such as `load balancer my-group/kubernetes`. */
  readonly resource: string;
  readonly used: number;
}
