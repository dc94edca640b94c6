export interface Measurement {
  readonly name: string;
  /** With its unit. */
  readonly measured: string;
  readonly goal?: { readonly text: string; readonly met: boolean };
}

/** What each `bench/suites/NAME.ts` exports. */
export interface Suite {
  default(): Promise<Measurement[]>;
  /** Without these, as `unmetNeeds` takes them, the suite is not run. */
  readonly needs?: readonly string[];
}

export function notMeasured(name: string, why: string): Measurement {
  return { name, measured: `not measured: ${why}` };
}

/** `fraction` 0.5 is the median. */
export function percentile(values: readonly number[], fraction: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))] ?? Number.NaN;
}
